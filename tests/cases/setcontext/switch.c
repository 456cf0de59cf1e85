#include <stdbool.h>
#include <ucontext.h>

#include "coroutines.h"

static ucontext_t contexts[TASKS + 1];

void task_create(int task, char *stack, size_t size, void (*body)(void))
{
	getcontext(&contexts[task]);
	contexts[task].uc_stack = (stack_t){ .ss_sp = stack, .ss_size = size };
	makecontext(&contexts[task], body, 0);
}

void task_switch(int from, int to)
{
	volatile bool resumed = false;
	getcontext(&contexts[from]);
	if (!resumed) {
		resumed = true;
		setcontext(&contexts[to]);
	}
}
