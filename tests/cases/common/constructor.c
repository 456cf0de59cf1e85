/* Calls step() 1,000 times as soon as it is loaded, and prints the sum. */
#include <stdio.h>

long step(long x);

__attribute__((constructor)) static void start(void)
{
	long sum = 0;
	for (long i = 0; i < 1000; i++)
		sum += step(i);
	printf("%ld\n", sum);
}
