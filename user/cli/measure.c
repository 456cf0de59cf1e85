#include <string.h>

#include "cli/commands.h"
#include "core/log.h"

int command_measure(struct options *options)
{
	struct run_options *run = &options->run;

	if (!specs_count(run->specs) && options->operand_count &&
	    (strcmp(options->operands[0], "sample") == 0 ||
	     strcmp(options->operands[0], "diff") == 0))
		return usage_error(
			"this release has no such command; it has list, report and doctor");
	if (!specs_count(run->specs) && !run->regions.count)
		return usage_error("name a function to measure, before the program: pmbpf --func "
				   "NAME PROGRAM\n"
				   "`pmbpf list PROGRAM` shows its functions, and `pmbpf --help` "
				   "has examples;\n"
				   "the commands list, report and doctor go first on the line");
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
