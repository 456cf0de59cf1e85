#include <stdio.h>

#include "case.h"

long there(long n);

OPAQUE long back(long n)
{
	return n ? kept(there(n - 1)) + 1 : 0;
}

OPAQUE long there(long n)
{
	return back(n) + 1;
}

OPAQUE long outer(long n)
{
	return there(n);
}

int main(void)
{
	long sum = 0;
	for (int i = 0; i < 100; i++)
		sum += outer(1);
	printf("%ld\n", sum);
	return 0;
}
