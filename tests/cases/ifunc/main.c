#include <stdio.h>

#include "case.h"

OPAQUE_STATIC long chosen(long x)
{
	volatile long v = x;
	return v * 3 + 1;
}

__attribute__((used)) static long (*pick(void))(long)
{
	return chosen;
}

long step(long) __attribute__((ifunc("pick")));

int main(void)
{
	long sum = 0;
	for (long i = 0; i < 1000; i++)
		sum += step(i);
	printf("%ld\n", sum);
	return 0;
}
