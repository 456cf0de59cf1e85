#include <stdio.h>

#include "case.h"

int n[8] = { 1, 2, 3, 4, 5, 6 };

OPAQUE long scan(const unsigned char *p)
{
	for (;;) {
		unsigned c = *p++;
		if (c > 6)
			return 0;
		switch (c) {
		case 0:
			continue;
		case 1:
			return n[0];
		case 2:
			return n[1] * 3;
		case 3:
			return n[2] ^ 5;
		case 4:
			return n[3] - 7;
		case 5:
			return n[4] * n[1];
		case 6:
			return n[5] / 3;
		}
	}
}

int main(void)
{
	static const unsigned char text[] = { 0, 0, 0, 0, 1 };
	long sum = 0;
	for (int i = 0; i < 100; i++)
		sum += scan(text);
	printf("%ld\n", sum);
	return 0;
}
