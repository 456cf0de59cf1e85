/*
 * Spends about half its time in long calls of heavy(), and half in tiny(), which batch() calls far
 * too often to probe. It goes on until the file that it is given exists, or else stops after one
 * call of each. It prints how often it called heavy() and batch().
 */
#include <stdio.h>

#include "work.h"

OPAQUE long heavy(long x)
{
	for (long i = 0; i < 1000000; i++)
		x = kept(x * 3 + i);
	return x;
}

OPAQUE long tiny(long x)
{
	for (long i = 0; i < 100; i++)
		x = kept(x * 3 + i);
	return x;
}

OPAQUE long batch(long x)
{
	for (long i = 0; i < 10000; i++)
		x = tiny(x);
	return kept(x);
}

int main(int argc, char **argv)
{
	long calls = 0;

	do
		calls += heavy(calls) == batch(calls) ? 2 : 1;
	while (argc > 1 && access(argv[1], F_OK));
	printf("%ld\n", calls);
	return 0;
}
