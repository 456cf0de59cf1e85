#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "core/alloc.h"
#include "core/log.h"
#include "core/rights.h"
#include "core/shorten.h"
#include "core/text.h"
#include "engine/names.h"
#include "report/text/printer.h"
#include "run/measurement.h"
#include "symbols/elf/usdt.h"
#include "symbols/names/expression.h"
#include "symbols/values/usdt_argument.h"

#define NAME_COLUMN 44
#define PATCH_NAME_COLUMN 20

/* By the number of probes that are stepped. What a step costs differs much between machines. */
static const char *const costs[] = { "1x", "2-8x", "3-15x" };

/* Goes on from column `used`, and ends the line. Further lines start under the names. */
static void print_wrapped(const char *text, size_t used, size_t width)
{
	for (const char *gap = "  "; *text; gap = " ") {
		size_t length = strcspn(text, " ");

		if (used + strlen(gap) + length > width) {
			printf("\n%*s", NAME_COLUMN, "");
			used = NAME_COLUMN;
			gap = "  ";
		}
		used += (size_t)printf("%s%.*s", gap, (int)length, text);
		text += length + (text[length] == ' ');
	}
	putchar('\n');
}

/* In a pipe a name stays whole, since it is there to be searched for. */
static char **fit_names(const struct selection *selection, size_t columns)
{
	char **names = alloc_zeroed(selection->count, sizeof(*names));

	for (size_t id = 0; id < selection->count; id++)
		names[id] = text_escape(selection->selected[id].match.name);
	if (isatty(STDOUT_FILENO))
		shorten_names(names, selection->count, columns);
	return names;
}

/* Allocated; empty for the usual case, a plain function with a uretprobe. */
static char *remark_on(const struct selected *selected, const struct plan_function *function,
		       bool patches)
{
	if (function->region && !function->refusal && selected->file) {
		char *file = text_escape(basename(selected->file));
		char *remark = alloc_printf("[%s:%d]", file, selected->line);

		free(file);
		return remark;
	}

	const char *parts[] = {
		function->is_ifunc ? "IFUNC" : NULL,
		!selected->folding.others.count ? NULL
		: selected->folding.is_certain  ? "folded"
						: "folded?",
		function->patch_refusal == function->refusal ? NULL : function->patch_refusal,
		function->refusal || function->uses_uretprobe || patches ? function->refusal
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

static void print_function(const struct selected *selected, const struct plan_function *function,
			   bool patches, const char *name, size_t width)
{
	int steps =
		(function->entry_kind == PROBE_STEPPED) + (function->exit_kind == PROBE_STEPPED);
	char *remark = remark_on(selected, function, patches);
	int used = printf("0x%-8" PRIx64 "  ", function->vaddr);

	if (patches)
		used += printf("%-6s  ", function->refusal      ? "-"
					 : function->is_patched ? "patch"
								: "uprobe");
	else if (function->refusal)
		used += printf("%-12s  %-9s  %5s  ", "-", "-", "-");
	else
		used += printf("+%-2u %-8s  %-9s  %5s  ", function->entry_offset,
			       function->entry_kind == PROBE_STEPPED ? "stepped" : "emulated",
			       function->region ? "region"
			       : selected->span ? "span"
						: plan_exit_name(function),
			       costs[steps]);
	fputs(name, stdout);
	print_wrapped(remark, (size_t)used + text_width(name), width);
	free(remark);
}

static void print_functions(const struct printer *printer, const struct selection *selection,
			    bool patches)
{
	char **names =
		fit_names(selection, printer->width - (patches ? PATCH_NAME_COLUMN : NAME_COLUMN));
	size_t patched = 0, distinct = 0;

	for (size_t id = 0; id < selection->count; id++) {
		const struct selected *selected = &selection->selected[id];

		if (!id || selected->module != selected[-1].module) {
			fputs(id ? "\n" : "", stdout);
			text_print(stdout, image_info(selected->module->code->image)->path);
			putchar('\n');
			print_wrapped(patches ? "(why no patch)" : "(why no uretprobe)",
				      (size_t)printf("%-10s  %s  function", "address",
						     patches ? "engine"
							     : "entry site    exit        cost"),
				      printer->width);
		}
		print_function(selected, &selection->functions[id], patches, names[id],
			       printer->width);
		free(names[id]);
		patched += selection->functions[id].is_patched;
		distinct += !selection->functions[id].is_alias;
	}
	free(names);
	fputs(patches || selection->count ? "\n" : "", stdout);
	if (patches)
		printer_note(printer, "%zu of %zu can be patched%s.%s", patched, distinct,
			     distinct < selection->count ? ", where shared code counts once" : "",
			     patched < distinct && geteuid() ? " Uprobes need root." : "");
	else if (selection->count)
		printer_note(printer, "Cost: each call's, against the cheapest probes. `pmbpf "
				      "doctor` gives it in "
				      "ns.");
}

static void print_names(const struct selection *selection)
{
	for (size_t id = 0; id < selection->count; id++) {
		text_print(stdout, selection->selected[id].match.name);
		putchar('\n');
	}
}

static int compare_probes(const void *left, const void *right)
{
	const struct usdt_probe *a = left, *b = right;
	int order = strcmp(a->provider, b->provider);

	if (!order)
		order = strcmp(a->name, b->name);
	return order ? order : (a->vaddr > b->vaddr) - (a->vaddr < b->vaddr);
}

static void print_arguments(struct image *image, const char *arguments)
{
	struct usdt_argument argument;
	struct value_path path;

	for (int i = 0; usdt_next_argument(&arguments, &argument); i++) {
		char *text = alloc_printf("%.*s", argument.length, argument.text);

		printf("  arg%d=", i);
		text_print(stdout, text);
		if (i >= ARGUMENT_COUNT || !usdt_argument_path(image, &argument, &path))
			fputs(" (unreadable)", stdout);
		free(text);
	}
}

/* Returns how many that is. Markers of regions are listed as those. */
static size_t print_probes_of(struct image *image, bool only_names)
{
	size_t count, printed = 0;
	struct usdt_probe *probes = usdt_probes(image, &count);

	if (count)
		qsort(probes, count, sizeof(*probes), compare_probes);
	for (size_t i = 0; i < count; i++) {
		const struct usdt_probe *probe = &probes[i];

		if (strcmp(probe->provider, REGION_PROVIDER) == 0 ||
		    (only_names && i && strcmp(probe->provider, probe[-1].provider) == 0 &&
		     strcmp(probe->name, probe[-1].name) == 0))
			continue;
		if (!printed++ && !only_names) {
			putchar('\n');
			text_print(stdout, image_info(image)->path);
			printf("\n%-10s  %s\n", "address", "USDT probe, and its arguments");
		}
		if (!only_names)
			printf("0x%-8" PRIx64 "  ", probe->vaddr);

		char *name = alloc_printf("usdt:%s:%s", probe->provider, probe->name);

		text_print(stdout, name);
		if (!only_names)
			print_arguments(image, probe->arguments);
		putchar('\n');
		free(name);
	}
	free(probes);
	return printed;
}

/* A process's libraries count too: an interpreter often has its probes in one. */
static void print_probes(const struct printer *printer, const struct options *options,
			 const struct modules *modules)
{
	size_t count = 0;

	for (size_t i = 0; i < modules->count && (!i || !options->operand_count); i++) {
		if (modules->items[i]->is_present)
			count += print_probes_of(modules->items[i]->code->image,
						 options->lists_names);
	}
	if (!count || options->lists_names)
		return;
	putchar('\n');
	printer_note(printer,
		     "--span START,END measures from one probe to another. An argument reads "
		     "BYTES@PLACE, with a minus if it has a sign.");
}

static int list(const struct options *options, struct measurement *measurement, bool lists_all)
{
	const struct printer printer = { .out = stdout, .width = width_of_output(STDOUT_FILENO) };
	struct selection *selection = &measurement->selection;
	struct notes unmatched = { 0 };
	int error = 0;

	if (lists_all && !selection->count)
		return log_error(
			ENOENT,
			"no function was found: the file has neither symbols nor unwind "
			"tables, or is damaged; if its symbols are elsewhere, add --symbols FILE");
	if (names_check_values(selection, false))
		return -EINVAL;
	if (options->lists_names) {
		print_names(selection);
	} else {
		measurement_assess(measurement, engine_table, &measurement->options->engine);
		print_functions(&printer, selection, options->run.engine.patch);
	}
	if (lists_all && !options->lists_names &&
	    image_is_stripped(selection->modules->items[0]->code->image)) {
		putchar('\n');
		printer_note(
			&printer,
			"The file is stripped. If its symbols are elsewhere, --symbols FILE gives "
			"the names.");
	}
	if (lists_all)
		print_probes(&printer, options, selection->modules);
	fflush(stdout);

	if (selection->binder)
		binder_explain(selection->binder, selection->warnings);
	for (size_t i = 0; i < selection->warnings->count; i++)
		log_warning("%s", selection->warnings->lines[i]);
	/* It is no fault in a file to have no regions. */
	selection->regions = &options->run.regions;
	names_explain(selection, false, &unmatched);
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

	struct run_options run = options->run;
	const char *name = options->operand_count ? options->operands[0] : NULL;
	char every[] = "*", *lines[] = { every }, *path = NULL;
	struct measurement measurement;
	int status;

	run.is_dry_run = run.engine.probe = true;
	run.skips_libraries =
		!specs_count(run.specs) && !specs_span_count(run.specs) && !run.regions.count;
	run.scope.pid_count = !name;
	if (run.skips_libraries)
		run.regions = (struct notes){ lines, 1 };
	if ((run.skips_libraries && specs_add(run.specs, every)) ||
	    (name && !strchr(name, '/') && rights_access(name, F_OK) &&
	     target_find_program(name, &path, &status)))
		return EXIT_PMBPF_ERROR;
	run.scope.file = path ? path : name;
	int error = measurement_open(&run, &measurement);

	if (!error)
		error = list(options, &measurement, run.skips_libraries);
	measurement_close(&measurement);
	free(path);
	return error ? EXIT_PMBPF_ERROR : 0;
}
