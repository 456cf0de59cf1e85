#include <stdio.h>

#include "case.h"

long ping(long n, long acc);

OPAQUE long pong(long n, long acc)
{
	return n ? ping(n, acc) : acc;
}

OPAQUE long ping(long n, long acc)
{
	return pong(n - 1, acc + n);
}

int main(void)
{
	long sum = 0;
	for (int i = 0; i < ROUNDS; i++)
		sum += ping(JUMPS, 0);
	printf("%ld\n", sum);
	return 0;
}
