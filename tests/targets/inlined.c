/* folded() exists only inside its two callers; halfway() is inlined in one, and called 10 times. */
#include "case.h"

static volatile long sink;

static inline __attribute__((always_inline)) void folded(long x)
{
	sink += x * 3;
}

static inline __attribute__((always_inline)) void halfway(long x)
{
	sink ^= x + 5;
}

OPAQUE void first_host(long x)
{
	folded(x);
	halfway(x);
}

OPAQUE void second_host(long x)
{
	folded(x + 1);
}

int main(void)
{
	void (*volatile whole)(long) = halfway;
	for (long i = 0; i < 10; i++) {
		first_host(i);
		second_host(i);
		whole(i);
	}
	return 0;
}
