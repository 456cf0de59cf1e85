#include <cstdio>
#include <stdexcept>

#include "case.h"

OPAQUE int check(int x)
{
	if (x % 4 == 3)
		throw std::range_error("rejected");
	return x;
}

int main()
{
	int sum = 0, caught = 0;
	for (int i = 0; i < 100; i++) {
		try {
			sum += check(i);
		} catch (const std::range_error &) {
			caught++;
		}
	}
	std::printf("%d %d\n", sum, caught);
	return 0;
}
