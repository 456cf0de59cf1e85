/* A way to switch stacks, which each case supplies to coroutines.c. */
#pragma once

#include <stddef.h>

enum {
	TASKS = 3,
	HUB = TASKS
};

/* Prepares a task, so that the first switch to it calls `body`, which never returns. */
void task_create(int task, char *stack, size_t size, void (*body)(void));
void task_switch(int from, int to);
