#include <stdio.h>

#include "case.h"

OPAQUE void bump(long *counter)
{
	__atomic_fetch_add(counter, 1000, __ATOMIC_SEQ_CST);
}

int main(void)
{
	long counter = 0;
	for (int i = 0; i < 1000; i++)
		bump(&counter);
	printf("%ld\n", counter / 1000);
	return 0;
}
