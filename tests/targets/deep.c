/*
 * usage: deep direct|pointer DEPTH
 *
 * Recurses to that depth, and prints it.
 */
#include <stdio.h>
#include <stdlib.h>

#include "case.h"

long by_pointer(long depth);

static long (*volatile pointer)(long) = by_pointer;

OPAQUE long direct(long depth)
{
	return kept(depth > 1 ? direct(depth - 1) : 0) + 1;
}

OPAQUE long by_pointer(long depth)
{
	return kept(depth > 1 ? pointer(depth - 1) : 0) + 1;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	printf("%ld\n", (argv[1][0] == 'd' ? direct : by_pointer)(atol(argv[2])));
	return 0;
}
