#include <stdio.h>

#include "case.h"

long first(long n);

OPAQUE long third(long n)
{
	return kept(n > 1 ? first(n - 1) : 0);
}

OPAQUE long second(long n)
{
	return kept(third(n));
}

OPAQUE long first(long n)
{
	return kept(second(n)) + n;
}

int main(void)
{
	printf("%ld\n", first(1000));
	return 0;
}
