/*
 * Interrupts work() 100 times with a handler whose stack lies above the thread's. With -DESCAPE,
 * every second handler jumps out of both.
 */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

#include "case.h"

enum {
	STACK_SIZE = 256 * 1024
};

static char stacks[2][STACK_SIZE] __attribute__((aligned(4096)));
static sigjmp_buf again;
static volatile long next, sum, handled;

OPAQUE void handle(int number)
{
	handled += number == SIGUSR1;
#ifdef ESCAPE
	if (handled & 1)
		siglongjmp(again, 1);
#endif
}

OPAQUE long work(long x)
{
	raise(SIGUSR1);
	return x;
}

static void *run(void *unused)
{
	sigaltstack(&(stack_t){ .ss_sp = stacks[1], .ss_size = STACK_SIZE }, NULL);
	sigsetjmp(again, 1);
	while (next < 100)
		sum += work(next++);
	return unused;
}

int main(void)
{
	struct sigaction action = { .sa_handler = handle, .sa_flags = SA_ONSTACK };
	pthread_attr_t attributes;
	pthread_t thread;

	sigaction(SIGUSR1, &action, NULL);
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stacks[0], STACK_SIZE);
	pthread_create(&thread, &attributes, run, NULL);
	pthread_join(thread, NULL);
	printf("%ld %ld\n", sum, handled);
	return 0;
}
