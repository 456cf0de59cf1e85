/* Three tasks take turns, each suspended inside pause_with(): 150 calls, all of which return. */
#include <stdio.h>

#include "case.h"
#include "coroutines.h"

static char stacks[TASKS][128 * 1024] __attribute__((aligned(16)));
static int running;
static long sum;

OPAQUE long pause_with(int task, long x)
{
	task_switch(task, HUB);
	return x * (task + 1);
}

static void body(void)
{
	int task = running;
	for (long i = 0; i < 50; i++) {
		long value = pause_with(task, i);
		sum += value;
	}
	task_switch(task, HUB);
}

int main(void)
{
	for (int task = 0; task < TASKS; task++)
		task_create(task, stacks[task], sizeof stacks[task], body);
	for (int turn = 0; turn < 51 * TASKS; turn++) {
		running = turn % TASKS;
		task_switch(HUB, running);
	}
	printf("%ld\n", sum);
	return 0;
}
