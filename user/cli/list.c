#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "core/alloc.h"
#include "core/log.h"
#include "core/rights.h"
#include "core/text.h"
#include "engine/uprobe/kernel.h"
#include "report/view/shorten.h"
#include "run/selection.h"
#include "target/target.h"

#define LINE_WIDTH 100
#define NAME_COLUMN 44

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

		if (strchr(name, '/') || rights_access(name, F_OK) == 0)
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
		selection->options.is_traced = procfs_is_traced(&procfs);
		selection_mark_started(selection);
		procfs_close(&procfs);
	}
	target_close(&target);
	return error;
}

/* Goes on from column `used`, and ends the line. Further lines start under the names. */
static void print_wrapped(const char *text, size_t used)
{
	for (const char *gap = "  "; *text; gap = " ") {
		size_t length = strcspn(text, " ");

		if (used + strlen(gap) + length > LINE_WIDTH) {
			printf("\n%*s", NAME_COLUMN, "");
			used = NAME_COLUMN;
			gap = "  ";
		}
		used += (size_t)printf("%s%.*s", gap, (int)length, text);
		text += length + (text[length] == ' ');
	}
	putchar('\n');
}

/* In a pipe a name stays whole, since it is there to be searched for. Returns its width. */
static size_t print_name(const char *name, size_t columns)
{
	char *escaped = text_escape(name);
	char *shown =
		isatty(STDOUT_FILENO) ? shorten_name(escaped, columns) : alloc_string(escaped);
	size_t width = text_width(shown);

	fputs(shown, stdout);
	free(shown);
	free(escaped);
	return width;
}

/* Allocated; empty for the usual case, a plain function with a uretprobe. */
static char *remark_on(const struct selected *selected, const struct plan_function *function)
{
	if (function->region && !function->refusal && selected->file) {
		char *file = text_escape(basename(selected->file));
		char *remark = alloc_printf("[%s:%d]", file, selected->line);

		free(file);
		return remark;
	}

	const char *parts[] = {
		function->is_ifunc ? "IFUNC" : NULL,
		function->refusal || function->uses_uretprobe ? function->refusal
							      : function->reason,
		function->caveat,
	};
	struct text_buffer remark;
	size_t count = 0;

	text_buffer_open(&remark);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (parts[i])
			fprintf(remark.stream, "%s%s", count++ ? "; " : "(", parts[i]);
	}
	fputs(count ? ")" : "", remark.stream);
	return text_buffer_close(&remark);
}

static void print_function(const struct selected *selected, const struct plan_function *function)
{
	int steps =
		(function->entry_kind == PROBE_STEPPED) + (function->exit_kind == PROBE_STEPPED);
	const char *exit_kind = function->uses_uretprobe ? "uretprobe" : "ret";
	char *remark = remark_on(selected, function);
	int used = printf("0x%-8" PRIx64 "  ", function->vaddr);

	if (function->refusal)
		used += printf("%-12s  %-9s  %5s  ", "-", "-", "-");
	else
		used += printf("+%-2u %-8s  %-9s  %5s  ", function->entry_offset,
			       function->entry_kind == PROBE_STEPPED ? "stepped" : "emulated",
			       function->region ? "region" : exit_kind, costs[steps]);
	print_wrapped(remark, used + print_name(selected->match.name, LINE_WIDTH - used));
	free(remark);
}

static void print_functions(const struct selection *selection)
{
	for (size_t id = 0; id < selection->count; id++) {
		const struct selected *selected = &selection->selected[id];

		if (!id || selected->module != selected[-1].module) {
			fputs(id ? "\n" : "", stdout);
			text_print(stdout, image_info(selected->module->code->image)->path);
			printf("\n%-10s  %-12s  %-9s  %5s  %s\n", "address", "entry site", "exit",
			       "cost", "function  (why no uretprobe)");
		}
		print_function(selected, &selection->functions[id]);
	}
	if (selection->count)
		puts("\nCost: each call's, against the cheapest probes. `pmbpf doctor` gives it in "
		     "ns.");
}

static void print_names(const struct selection *selection)
{
	for (size_t id = 0; id < selection->count; id++) {
		text_print(stdout, selection->selected[id].match.name);
		putchar('\n');
	}
}

static int list(const struct options *options, struct selection *selection)
{
	bool lists_all = !specs_count(selection->specs) && !options->run.regions.count;
	char every[] = "*";
	const struct notes all_regions = { &(char *){ every }, 1 };
	struct notes unmatched = { 0 };
	struct plan plan;
	int error = lists_all ? specs_add(selection->specs, "*") : 0;

	if (!error)
		error = find_modules(options, selection);
	selection->regions = lists_all ? &all_regions : &options->run.regions;
	if (!error && selection->modules.count)
		error = selection_match(selection, lists_all ? selection->modules.items[0] : NULL);
	/* It is no fault in a file to have no regions. */
	selection->regions = &options->run.regions;
	if (error)
		return error;
	if (lists_all && !selection->count)
		return log_error(ENOENT,
				 "no function was found: the file has neither symbols nor unwind "
				 "tables, or is damaged");
	if (options->lists_names) {
		print_names(selection);
	} else {
		selection_plan(selection, &plan);
		free(plan.sites);
		print_functions(selection);
	}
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
			     .is_forced = options->run.force,
			     .cannot_decline_uretprobe = !kernel_check_privileges() &&
							 !kernel_features().uprobe_session,
			     .shadow_stack_kills_uretprobes =
				     kernel_shadow_stack_kills_uretprobes(),
			     .seccomp_kills_uretprobes = kernel_seccomp_kills_uretprobes() },
	};
	int error = list(options, &selection);
	selection_free(&selection);
	return error ? EXIT_PMBPF_ERROR : 0;
}
