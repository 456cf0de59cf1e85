#include <cstdio>

#include "case.h"

static volatile int noted;

OPAQUE void note(int amount)
{
	noted = noted + amount;
}

OPAQUE void parse(int x)
{
	if (x % 2)
		throw 1;
	note(1);
}

int main()
{
	for (int i = 0; i < 100; i++) {
		try {
			parse(i);
		} catch (int) {
			note(1);
		}
	}
	std::printf("%d\n", noted);
	return 0;
}
