/* Calls step() 1,000 times, and prints the sum. */
#include <stdio.h>

long step(long x);

int main(void)
{
	long sum = 0;
	for (long i = 0; i < 1000; i++)
		sum += step(i);
	printf("%ld\n", sum);
	return 0;
}
