#include <execinfo.h>
#include <signal.h>
#include <unistd.h>

#include "case.h"

static void *volatile expected;

static void on_crash(int number)
{
	void *frames[32];
	int count = backtrace(frames, 32);

	while (count--) {
		if (number == SIGSEGV && frames[count] == expected)
			_exit(write(1, "whole\n", 6) != 6);
	}
	_exit(1);
}

OPAQUE long load(const volatile long *where)
{
	return where == (const long *)1 ? 0 : *where + 1;
}

OPAQUE long start(const volatile long *where)
{
	expected = __builtin_return_address(0);
	return kept(load(where)) + 1;
}

int main(void)
{
	signal(SIGSEGV, on_crash);
	return (int)kept(start(NULL)) + 2;
}
