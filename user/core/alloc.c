#include "core/alloc.h"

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

void *alloc_one_more(void *items, size_t count, size_t size)
{
	/* The capacity is implied: the count, rounded up to a power of two. */
	if ((count & (count - 1)) == 0)
		items = checked(reallocarray(items, count ? 2 * count : 1, size));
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
