/* A caller that does next to nothing but make calls, so that calibration's error exceeds its work.
 */
#include "case.h"

OPAQUE long leaf(long x)
{
	volatile long sum = x;

	for (int i = 0; i < 1000; i++)
		sum += i;
	return sum;
}

OPAQUE long caller(long x)
{
	volatile long sum = leaf(x);

	return sum;
}

int main(void)
{
	for (long i = 0; i < 20000; i++)
		caller(i);
	return 0;
}
