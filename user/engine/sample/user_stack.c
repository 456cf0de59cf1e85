#include "engine/sample/user_stack.h"

/* A kernel thread has none, and neither has a process in the middle of exec or late in exit. */
static bool has_user_stack(struct tasks *tasks, struct sampled_process *process,
			   const struct sample *sample)
{
	if (process->is_in_exec &&
	    (!sample->is_in_kernel || tasks_place(tasks, process, sample->ip)))
		process->is_in_exec = false;
	return !sample->is_in_kernel || (sample->ip && !process->is_in_exec &&
					 (sample->user_chain.count || sample->stack.size));
}

void user_stack_unwind(struct tasks *tasks, const struct sample *sample, struct kernel_place kernel,
		       struct unwound *unwound)
{
	struct sampled_process *process = tasks_process(tasks, sample->pid);

	if (kernel.is_exec || !has_user_stack(tasks, process, sample)) {
		unwound->end = UNWOUND_WHOLE;
		unwound->depth = 0;
		unwound->is_in_probes = false;
		return;
	}
	unwinder_run(tasks, process, sample, kernel.is_probes, unwound);
	if (unwound->end == UNWOUND_NO_CODE && tasks_refresh(tasks, process))
		unwinder_run(tasks, process, sample, kernel.is_probes, unwound);
}
