#include <stdio.h>

#include "case.h"

OPAQUE long descend(long n)
{
	volatile long below = n > 1 ? descend(n - 1) : 0;
	return below + n;
}

int main(void)
{
	long sum = 0;
	for (int i = 0; i < 100; i++)
		sum += descend(10);
	printf("%ld\n", sum);
	return 0;
}
