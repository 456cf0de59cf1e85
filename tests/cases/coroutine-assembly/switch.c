#include "coroutines.h"

/* What swap_stacks() keeps on a suspended stack, in words. */
#ifdef __x86_64__
enum {
	FRAME_WORDS = 8,
	RETURN_WORD = 6
};
#else
enum {
	FRAME_WORDS = 12,
	RETURN_WORD = 1
};
#endif

void swap_stacks(void **save, void *load);

static void *stack_pointers[TASKS + 1];

void task_create(int task, char *stack, size_t size, void (*body)(void))
{
	void **frame = (void **)(stack + size) - FRAME_WORDS;
	frame[RETURN_WORD] = body;
	stack_pointers[task] = frame;
}

void task_switch(int from, int to)
{
	swap_stacks(&stack_pointers[from], stack_pointers[to]);
}
