#include <cstdio>

#include "case.h"

extern "C" OPAQUE int apply(int operation, int a, int b)
{
	switch (operation) {
	case 0:
		return a + b;
	case 1:
		return a - b;
	case 2:
		return a * b;
	case 3:
		return a << b;
	case 4:
		return a ^ b;
	case 5:
		throw 5;
	default:
		return a / b;
	}
}

int main()
{
	int returned = 0, caught = 0;
	for (int i = 0; i < 600; i++) {
		try {
			returned += apply(i % 6, i, 1) >= 0;
		} catch (int) {
			caught++;
		}
	}
	std::printf("%d %d\n", returned, caught);
	return 0;
}
