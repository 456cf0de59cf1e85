#include <stdio.h>

static char text[64];
static volatile long total;

long settle(long x)
{
	if (__builtin_expect(x % 10 != 0, 1))
		return x;
	for (int i = 0; i < 3; i++) {
		total += snprintf(text, sizeof text, "%ld", x + i);
		total += snprintf(text, sizeof text, "%lx", x * i);
		total += snprintf(text, sizeof text, "%lo", x - i);
		total += snprintf(text, sizeof text, "%lu", x ^ i);
	}
	return total;
}

/* Never called: gcc splits a function only for the sake of direct callers. */
long direct_callers(long x)
{
	return settle(x) + settle(x + 1) + settle(x * 3);
}

long step(long x)
{
	long (*volatile whole)(long) = settle;
	return whole(x);
}
