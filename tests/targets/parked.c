/* Two coroutines make 10 calls of park(), and are suspended in the middle of each. */
#include <string.h>
#include <ucontext.h>

#include "work.h"

static ucontext_t hub, tasks[2];
static char stacks[2][64 * 1024];

/* 100 pages of its own, while its thread touches thousands. */
OPAQUE void park(int task)
{
	touch_pages(50);
	swapcontext(&tasks[task], &hub);
	touch_pages(50);
}

static void run_task(int task)
{
	for (int i = 0; i < 5; i++)
		park(task);
}

int main(void)
{
	memset(stacks, 0, sizeof stacks);
	for (int task = 0; task < 2; task++) {
		getcontext(&tasks[task]);
		tasks[task].uc_stack =
			(stack_t){ .ss_sp = stacks[task], .ss_size = sizeof *stacks };
		tasks[task].uc_link = &hub;
		makecontext(&tasks[task], (void (*)(void))run_task, 1, task);
	}
	for (int turn = 0; turn < 12; turn++) {
		swapcontext(&hub, &tasks[turn % 2]);
		touch_pages(1000);
	}
	return 0;
}
