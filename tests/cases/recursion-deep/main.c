#include <stdio.h>

#include "case.h"

OPAQUE long descend(long n)
{
	return kept(n > 1 ? descend(n - 1) : 0) + n;
}

int main(void)
{
	printf("%ld\n", descend(1000) + descend(1000) + descend(1000));
	return 0;
}
