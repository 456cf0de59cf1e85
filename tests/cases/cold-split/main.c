#include <stdio.h>

#include "case.h"

static int notes;

OPAQUE __attribute__((cold)) void note(volatile long *p)
{
	notes++;
	*p += 1;
}

OPAQUE long sift(long x)
{
	volatile long slot[2] = { x, x };
	if (x % 10 == 0) {
		note(slot);
		return slot[0];
	}
	return slot[0] + slot[1];
}

int main(void)
{
	long sum = 0;
	for (long i = 0; i < 1000; i++)
		sum += sift(i);
	printf("%ld %d\n", sum, notes);
	return 0;
}
