#ifndef __clang__
#pragma GCC optimize("ipa-cp-clone")
#endif

static volatile long seen;

__attribute__((noinline)) static long mix(long x, long divisor)
{
	for (long i = 0; i < divisor; i++)
		seen += x / divisor;
	return x % divisor;
}

long step(long x)
{
	return mix(x, 3) + mix(x, 7) + mix(x, 1 + (x & 3));
}
