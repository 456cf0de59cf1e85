#include "core/alloc.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *memory)
{
	if (!memory)
		alloc_fail();
	return memory;
}

void *alloc_zeroed(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size));
}

/*
 * Only the allocator knows the capacity. Its answer includes padding, which glibc does not support
 * writing to: a few words, or up to a memory page of a large block. So the last fifth and the last
 * 64 bytes never count as room, and a short array is resized every time.
 *
 * Not inlined, so that _FORTIFY_SOURCE=3 holds the result to no size that it saw earlier.
 */
__attribute__((noinline)) void *alloc_one_more(void *items, size_t count, size_t size)
{
	size_t needed = (count + 1) * size;

	if (malloc_usable_size(items) < needed + needed / 4 + 64)
		items = checked(reallocarray(items, 2 * count + 1, size));
	memset((char *)items + count * size, 0, size);
	return items;
}

char *alloc_string(const char *text)
{
	return text ? checked(strdup(text)) : NULL;
}

char *alloc_printf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	return checked(length < 0 ? NULL : text);
}
