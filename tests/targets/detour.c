/* serve() leaves once through close_down() and release(), which main() also calls 64,000 times. */
#include <signal.h>

#include "case.h"

#define FOUR(x) x x x x

OPAQUE long release(long x)
{
	return kept(x) + 1;
}

OPAQUE long close_down(long x)
{
	return release(kept(x) + 1);
}

OPAQUE long serve(long x)
{
	return kept(x) ? 1 : close_down(x);
}

int main(void)
{
	stack_t signal_stack; /* which rules uretprobes out */
	long sum = sigaltstack(NULL, &signal_stack) + serve(0) + serve(1);

	for (int i = 0; i < 1000; i++) {
		FOUR(FOUR(FOUR(sum = release(sum);)))
	}
	return sum != 64003;
}
