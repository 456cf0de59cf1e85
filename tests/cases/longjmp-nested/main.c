#include <setjmp.h>
#include <stdio.h>

#include "case.h"

static jmp_buf surface;

OPAQUE long sink(long depth, long jump)
{
	if (depth > 1)
		return kept(sink(depth - 1, jump)) + 1;
	if (jump)
		longjmp(surface, 1);
	return 1;
}

OPAQUE long shield(long jump)
{
	if (setjmp(surface))
		return 1000;
	return kept(sink(5, jump));
}

int main(void)
{
	long sum = 0;
	for (long i = 0; i < 100; i++)
		sum += shield(i & 1);
	printf("%ld\n", sum);
	return 0;
}
