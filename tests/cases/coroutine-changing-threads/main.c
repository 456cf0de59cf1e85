#include <pthread.h>
#include <stdio.h>
#include <ucontext.h>

#include "case.h"

static ucontext_t hub, task;
static char stack[128 * 1024];
static long sum;

OPAQUE long pause_with(long x)
{
	swapcontext(&task, &hub);
	return x;
}

static void body(void)
{
	for (long i = 0; i < 20; i++)
		sum += pause_with(i);
}

static void *resume(void *unused)
{
	swapcontext(&hub, &task);
	return unused;
}

int main(void)
{
	getcontext(&task);
	task.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
	task.uc_link = &hub;
	makecontext(&task, body, 0);
	for (int turn = 0; turn < 21; turn++) {
		pthread_t thread;
		if (turn & 1) {
			pthread_create(&thread, NULL, resume, NULL);
			pthread_join(thread, NULL);
		} else {
			resume(NULL);
		}
	}
	printf("%ld\n", sum);
	return 0;
}
