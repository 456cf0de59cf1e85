/* Two coroutines that take turns inside one function. */
#include <ucontext.h>

#include "case.h"

static ucontext_t scheduler, coroutines[2];

OPAQUE long yields(long which)
{
	swapcontext(&coroutines[which], &scheduler);
	return kept(which + 10);
}

static void coroutine(int which)
{
	for (int i = 0; i <= which; i++)
		yields(which);
}

int main(void)
{
	static char stacks[2][1 << 16];
	const int order[] = { 0, 1, 0, 1, 1 };

	for (int i = 0; i < 2; i++) {
		getcontext(&coroutines[i]);
		coroutines[i].uc_stack =
			(stack_t){ .ss_sp = stacks[i], .ss_size = sizeof(*stacks) };
		coroutines[i].uc_link = &scheduler;
		makecontext(&coroutines[i], (void (*)(void))coroutine, 1, i);
	}
	for (int i = 0; i < 5; i++)
		swapcontext(&scheduler, &coroutines[order[i]]);
}
