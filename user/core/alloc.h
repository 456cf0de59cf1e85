/* Allocation that cannot fail: out of memory, the process says so and exits with 125. */
#pragma once

#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/*
 * Appends a zeroed element to any array on the heap, or to NULL, and yields its address. The array
 * may move. It takes amortised constant time.
 */
#define ARRAY_APPEND(items, count)                                                                 \
	((items) = alloc_one_more((items), (count), sizeof(__typeof__(*(items)))),                 \
	 &(items)[(count)++])

_Noreturn void alloc_fail(void);

void *alloc_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *alloc_one_more(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
/* A copy of the text, or NULL for NULL. */
char *alloc_string(const char *text);
char *alloc_printf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
