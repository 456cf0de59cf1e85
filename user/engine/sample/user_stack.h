/* The user's part of a sample or a wait, where the thread has one. */
#pragma once

#include "engine/sample/kernel_names.h"
#include "engine/stacks/unwinder.h"

/* `kernel` sums up the kernel's frames. Without a user stack, the result is whole and empty. */
void user_stack_unwind(struct tasks *tasks, const struct sample *sample, struct kernel_place kernel,
		       struct unwound *unwound);
