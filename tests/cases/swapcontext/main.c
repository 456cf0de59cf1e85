#include <stdio.h>
#include <ucontext.h>

#include "case.h"

static ucontext_t hub, task[2];
static char stacks[2][128 * 1024];
static long sum;

OPAQUE long pause_with(int id, long x)
{
	swapcontext(&task[id], &hub);
	return x * (id + 1);
}

static void body(int id)
{
	for (long i = 0; i < 50; i++) {
		long v = pause_with(id, i);
		sum += v;
	}
}

int main(void)
{
	for (int id = 0; id < 2; id++) {
		getcontext(&task[id]);
		task[id].uc_stack.ss_sp = stacks[id];
		task[id].uc_stack.ss_size = sizeof stacks[id];
		task[id].uc_link = &hub;
		makecontext(&task[id], (void (*)(void))body, 1, id);
	}
	for (int turn = 0; turn < 102; turn++)
		swapcontext(&hub, &task[turn % 2]);
	printf("%ld\n", sum);
	return 0;
}
