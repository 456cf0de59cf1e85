#include <stdio.h>
#include <unistd.h>

#include "case.h"

extern char __executable_start[], etext[];

OPAQUE char *caller(void)
{
	return __builtin_return_address(0);
}

OPAQUE char *caller_after_work(void)
{
	volatile long pad[8] = { getpid() };
	return pad[0] ? __builtin_return_address(0) : NULL;
}

static int is_ours(const char *address)
{
	return address >= __executable_start && address < etext;
}

int main(void)
{
	int sum = 0;
	for (int i = 0; i < 100; i++)
		sum += is_ours(caller()) + is_ours(caller_after_work());
	printf("%d\n", sum);
	return 0;
}
