/*
 * Calls of several shapes whose cost is exact on any machine, since it is counted in page faults.
 *
 * usage: pages SHAPE
 */
#include <setjmp.h>
#include <string.h>

#include "work.h"

static jmp_buf surface;

OPAQUE long leaf(long pages)
{
	touch_pages(pages);
	return pages;
}

static long (*volatile leaf_pointer)(long) = leaf;

/* 100 pages of its own, and 400 in two calls. */
OPAQUE long nest(void)
{
	touch_pages(100);
	return leaf(200) + leaf(200);
}

/* 100 pages at each level. */
OPAQUE long recurse(long depth)
{
	touch_pages(100);
	return kept(depth > 1 ? recurse(depth - 1) : 0);
}

/* 100 pages of its own, and 200 after the jump. */
OPAQUE long tail(void)
{
	touch_pages(100);
	return leaf(200);
}

OPAQUE long tail_by_pointer(void)
{
	touch_pages(100);
	return leaf_pointer(200);
}

/* 100 pages when it returns, and 1,000 when it jumps out. */
OPAQUE long escape(long jump)
{
	touch_pages(jump ? 1000 : 100);
	if (jump)
		longjmp(surface, 1);
	return 0;
}

static void call(const char *shape, long round)
{
	if (!strcmp(shape, "ramp")) {
		for (long i = 1; i <= 10; i++)
			leaf((round * 10 + i) * 10);
	} else if (!strcmp(shape, "nest")) {
		nest();
	} else if (!strcmp(shape, "recurse")) {
		recurse(5);
	} else if (!strcmp(shape, "tail")) {
		tail();
	} else if (!strcmp(shape, "tail-by-pointer")) {
		tail_by_pointer();
	} else if (!strcmp(shape, "escape")) {
		if (!setjmp(surface))
			escape(round % 2);
	} else {
		exit(2);
	}
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	touch_pages(1);
	for (long round = 0; round < 10; round++)
		call(argv[1], round);
	return 0;
}
