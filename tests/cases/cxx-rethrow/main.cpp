#include <cstdio>

#include "case.h"

static int tidied;

OPAQUE void tidy()
{
	tidied++;
}

struct Tidier {
	~Tidier()
	{
		tidy();
	}
};

OPAQUE int fail(int x)
{
	Tidier tidier;
	if (x & 1)
		throw x;
	return x;
}

OPAQUE int pass_on(int x)
{
	try {
		return fail(x);
	} catch (...) {
		throw;
	}
}

OPAQUE int absorb(int x)
{
	try {
		return pass_on(x);
	} catch (int) {
		return 1000;
	}
}

int main()
{
	int sum = 0;
	for (int i = 0; i < 100; i++)
		sum += absorb(i);
	std::printf("%d %d\n", sum, tidied);
}
