/* Has exceptions pass through relay() in 25 of its 100 calls. */
#include <stdio.h>

long guard(long (*callback)(long (*)(long), long));
long relay(long (*next)(long), long x);

int main(void)
{
	printf("%ld\n", guard(relay));
	return 0;
}
