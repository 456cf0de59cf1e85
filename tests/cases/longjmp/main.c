#include <setjmp.h>
#include <stdio.h>

#include "case.h"

static jmp_buf again;
static int next, sum, jumps;

OPAQUE int attempt(int x)
{
	if (x & 1)
		longjmp(again, 1);
	return x;
}

int main(void)
{
	if (setjmp(again))
		jumps++;
	while (next < 400)
		sum += attempt(next++);
	printf("%d %d\n", sum, jumps);
	return 0;
}
