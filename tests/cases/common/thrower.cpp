/* For C programs: a function that throws, and a loop that catches what a callback lets out. */
#include "case.h"

extern "C" OPAQUE long check(long x)
{
	if (x % 4 == 3)
		throw x;
	return x;
}

/* Calls back 100 times, handing over check(). An exception counts 1,000. */
extern "C" OPAQUE long guard(long (*callback)(long (*)(long), long))
{
	long sum = 0;
	for (long i = 0; i < 100; i++) {
		try {
			sum += callback(check, i);
		} catch (long) {
			sum += 1000;
		}
	}
	return sum;
}
