#include <setjmp.h>
#include <signal.h>

#include "coroutines.h"

static jmp_buf places[TASKS + 1];
static void (*volatile start)(void);
static volatile int creating;

static void mark_place(int number)
{
	(void)number;
	if (setjmp(places[creating]))
		start();
}

void task_create(int task, char *stack, size_t size, void (*body)(void))
{
	struct sigaction action = { .sa_handler = mark_place, .sa_flags = SA_ONSTACK };

	start = body;
	creating = task;
	sigaction(SIGUSR1, &action, NULL);
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = size }, NULL);
	raise(SIGUSR1);
	sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
}

void task_switch(int from, int to)
{
	if (!setjmp(places[from]))
		longjmp(places[to], 1);
}
