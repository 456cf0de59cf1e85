#include "cli/commands.h"
#include "core/log.h"

int command_measure(struct options *options)
{
	struct run_options *run = &options->run;

	if (!specs_count(run->specs))
		return usage_error("name a function to measure, before the program: pmbpf --func "
				   "NAME PROGRAM\n"
				   "`pmbpf list PROGRAM` shows its functions, and `pmbpf --help` "
				   "has examples");
	if (run->pid && options->operand_count)
		return usage_error("give a program to launch or -p PID, not both");
	if (!run->pid && !options->operand_count)
		return usage_error("give a program to launch, or -p PID for one that is running");
	if (!options->events.count && event_list_add(&options->events, NULL))
		return EXIT_PMBPF_ERROR;
	run->command = run->pid ? NULL : options->operands;
	run->output.fallback = run->pid ? stdout : stderr;
	return run_measurement(run);
}
