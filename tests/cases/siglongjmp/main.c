#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

#include "case.h"

static sigjmp_buf again;
static volatile long next, sum, faults;

OPAQUE void on_fault(int number)
{
	siglongjmp(again, number);
}

OPAQUE long peek(volatile long *where)
{
	return *where;
}

int main(void)
{
	signal(SIGSEGV, on_fault);
	if (sigsetjmp(again, 1))
		faults++;
	while (next < 100)
		sum += peek(next++ & 1 ? NULL : &next);
	printf("%ld %ld\n", sum, faults);
	return 0;
}
