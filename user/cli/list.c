#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "collect/kernel.h"
#include "core/alloc.h"
#include "core/log.h"
#include "core/text.h"
#include "run/selection.h"
#include "target/target.h"

/* By the number of probes that are stepped. What a step costs differs much between machines. */
static const char *const costs[] = { "1x", "2-8x", "3-15x" };

static int find_modules(const struct options *options, struct selection *selection)
{
	struct target target;
	struct procfs procfs;
	char *path = NULL;
	int error, status;

	if (!options->run.scope.pid_count) {
		const char *name = options->operands[0];

		if (strchr(name, '/') || access(name, F_OK) == 0)
			return modules_predict(&selection->modules, name);
		error = target_find_program(name, &path, &status);
		if (!error)
			error = modules_predict(&selection->modules, path);
		free(path);
		return error;
	}
	error = target_attach(options->run.scope.pids[0], &target);
	if (!error && !procfs_open(target.pid, &procfs)) {
		modules_scan(&selection->modules, &procfs, true, &selection->warnings);
		selection->options.is_under_seccomp = procfs_is_under_seccomp(&procfs);
		procfs_close(&procfs);
	}
	target_close(&target);
	return error;
}

static void print_function(const struct selected *selected, const struct plan_function *function)
{
	int steps =
		(function->entry_kind == PROBE_STEPPED) + (function->exit_kind == PROBE_STEPPED);

	printf("0x%-8" PRIx64 "  ", function->vaddr);
	if (function->refusal)
		printf("%-12s  %-9s  %5s  ", "-", "-", "-");
	else
		printf("+%-2u %-8s  %-9s  %5s  ", function->entry_offset,
		       function->entry_kind == PROBE_STEPPED ? "stepped" : "emulated",
		       function->uses_uretprobe ? "uretprobe" : "ret", costs[steps]);
	text_print(stdout, selected->match.name);
	printf("  (%s%s%s%s)\n", function->is_ifunc ? "IFUNC; " : "",
	       function->refusal ? function->refusal : function->reason,
	       function->caveat ? "; " : "", function->caveat ? function->caveat : "");
}

static void print_functions(const struct selection *selection)
{
	for (size_t id = 0; id < selection->count; id++) {
		const struct selected *selected = &selection->selected[id];

		if (!id || selected->module != selected[-1].module) {
			fputs(id ? "\n" : "", stdout);
			text_print(stdout, image_info(selected->module->code->image)->path);
			printf("\n%-10s  %-12s  %-9s  %5s  %s\n", "address", "entry site", "exit",
			       "cost", "function  (why that exit)");
		}
		print_function(selected, &selection->functions[id]);
	}
	if (selection->count)
		puts("\nCost: each call's, against the cheapest probes. `pmbpf doctor` gives it in "
		     "ns.");
}

static int list(const struct options *options, struct selection *selection)
{
	bool lists_all = !specs_count(selection->specs);
	struct notes unmatched = { 0 };
	struct plan plan;
	int error = lists_all ? specs_add(selection->specs, "*") : 0;

	if (!error)
		error = find_modules(options, selection);
	if (!error && selection->modules.count)
		error = selection_match(selection, lists_all ? selection->modules.items[0] : NULL);
	if (error)
		return error;
	if (lists_all && !selection->count)
		return log_error(ENOENT,
				 "no function was found: the file has neither symbols nor unwind "
				 "tables, or is damaged");
	selection_plan(selection, &plan);
	free(plan.sites);
	print_functions(selection);
	fflush(stdout);

	for (size_t i = 0; i < selection->warnings.count; i++)
		log_warning("%s", selection->warnings.lines[i]);
	selection_explain_unmatched(selection, false, &unmatched);
	for (size_t i = 0; i < unmatched.count; i++)
		error = log_error(ENOENT, "%s", unmatched.lines[i]);
	notes_free(&unmatched);
	return error;
}

int command_list(struct options *options)
{
	if (options->lists_events)
		return command_list_events();
	if (options->operand_count != (options->run.scope.pid_count ? 0 : 1))
		return usage_error("give one file, or -p PID: pmbpf list ./binary");

	struct selection selection = {
		.specs = options->run.specs,
		.options = { .exit = options->run.exit,
			     .no_slide = options->run.no_slide,
			     .seccomp_kills_uretprobes = kernel_seccomp_kills_uretprobes() },
	};
	int error = list(options, &selection);
	selection_free(&selection);
	return error ? EXIT_PMBPF_ERROR : 0;
}
