#include "report/text/annotation.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/text.h"
#include "report/view/annotation.h"
#include "report/view/figure.h"
#include "report/view/frames.h"

#define TAB_WIDTH 4
#define MODULE_WIDTH 24
#define PLACE_WIDTH 24
#define FIGURES_WIDTH 25
#define INSTRUCTION_WIDTH 40
#define TARGET_LEAST_WIDTH 12
#define STYLE_HOT "1;31"
#define MARK_HOT ">"
#define GAP "..."

struct layout {
	const struct printer *printer;
	const struct annotations *all;
	const struct annotation *annotation;
	bool shows_inlined; /* then inlined code is a callee, and no part of `self` */
	int number_width;
	size_t indent; /* that all its lines have */
};

/* Allocated and escaped. */
static char *expand_tabs(const char *text)
{
	struct text_buffer line;
	size_t column = 0;

	text_buffer_open(&line);
	for (; *text; text++) {
		size_t width = *text == '\t' ? TAB_WIDTH - column % TAB_WIDTH : 1;

		fprintf(line.stream, "%*c", (int)width, *text == '\t' ? ' ' : *text);
		column += width;
	}

	char *escaped = text_escape(text_buffer_close(&line));

	free(line.text);
	return escaped;
}

static struct figure number_of(const struct annotation_row *row)
{
	if (row->vaddr)
		return figure_printf("%" PRIx64, row->vaddr);
	return row->line ? figure_printf("%d", row->line) : (struct figure){ "?" };
}

static void measure(struct layout *layout)
{
	const struct annotation *annotation = layout->annotation;

	layout->indent = SIZE_MAX;
	for (size_t i = 0; i < annotation->row_count; i++) {
		char *text = expand_tabs(or_empty(annotation->rows[i].text));
		size_t indent = strspn(text, " ");

		if (text[indent])
			layout->indent = MIN(layout->indent, indent);
		layout->number_width = MAX(layout->number_width,
					   (int)strlen(number_of(&annotation->rows[i]).text));
		free(text);
	}
}

static struct figure share_of(const struct layout *layout, uint64_t value)
{
	return value ? figure_share(value, layout->all->wholes[0]) : (struct figure){ "" };
}

static uint64_t self_of(const struct layout *layout, const struct annotation_cost *cost)
{
	return layout->shows_inlined ? cost->direct : cost->self;
}

/* Takes over the line. */
static void print_fitted(const struct printer *printer, const char *style, char *line)
{
	size_t width = printer_width(printer), length = strlen(line);

	while (length && line[length - 1] == ' ')
		line[--length] = '\0';
	if (text_width(line) > width) {
		char *cut =
			alloc_printf("%.*s..", (int)text_head(line, width - strlen("..")), line);

		free(line);
		line = cut;
	}
	printer_line(printer, style, line);
	free(line);
}

/* Shortens the name in `call 1234 <name>`. */
static char *fit_instruction(const char *code, size_t columns)
{
	const char *open = strstr(code, " <"), *end = code + strlen(code);

	if (!open || end[-1] != '>')
		return alloc_string(code);

	const char *start = open + strlen(" <");
	size_t taken = (size_t)(start - code) + strlen(">");
	char *name = alloc_printf("%.*s", (int)(end - 1 - start), start);
	char *fitted = shorten_name(name, MAX(columns - MIN(taken, columns), TARGET_LEAST_WIDTH));
	char *text = alloc_printf("%.*s%s>", (int)(start - code), code, fitted);

	free(fitted);
	free(name);
	return text;
}

static char *describe_instruction(const struct layout *layout, const struct annotation_row *row,
				  const char *code)
{
	size_t room = printer_width(layout->printer) - FIGURES_WIDTH -
		      (size_t)layout->number_width - 1 - GAP_WIDTH;
	char *file = shorten_middle(basename(or_empty(row->file)), MIN(PLACE_WIDTH, room / 3));
	char *place = row->line ? alloc_printf("%s:%d", file, row->line) : alloc_string("");

	room -= MIN(room, text_width(place) + GAP_WIDTH);

	char *instruction = fit_instruction(code, room);
	char *text =
		alloc_printf("%-*s  %s", (int)MIN(room, INSTRUCTION_WIDTH), instruction, place);

	free(instruction);
	free(place);
	free(file);
	return text;
}

static char *describe_row(const struct layout *layout, const struct annotation_row *row)
{
	char *text = expand_tabs(or_empty(row->text));
	const char *code = text + MIN(layout->indent, strspn(text, " "));
	char *described = row->vaddr ? describe_instruction(layout, row, code)
				     : alloc_string(row->line ? code : "(code without a line)");

	free(text);
	return described;
}

static void print_row(const struct layout *layout, const struct annotation_row *row)
{
	const struct annotation_cost *cost = &row->costs[0];
	bool is_hot = annotation_is_hot(layout->annotation, row);
	struct figure total = cost->total ? figure_of_metric(layout->all->metrics[0], cost->total)
					  : (struct figure){ "" };
	char *text = describe_row(layout, row);

	if (row->follows_gap)
		print_fitted(layout->printer, STYLE_DIM,
			     alloc_printf("%*s %*s", FIGURES_WIDTH, "", layout->number_width, GAP));
	print_fitted(layout->printer,
		     is_hot        ? STYLE_HOT
		     : cost->total ? NULL
				   : STYLE_DIM,
		     alloc_printf("%6s  %6s  %*s%s %1s %*s  %s",
				  share_of(layout, self_of(layout, cost)).text,
				  share_of(layout, cost->total).text,
				  7 - (int)MIN(text_width(total.text), 7), "", total.text,
				  is_hot ? MARK_HOT : "", layout->number_width, number_of(row).text,
				  text));
	free(text);
}

/* What follows the name in the heading. */
static char *describe_function(const struct layout *layout)
{
	const struct annotation *annotation = layout->annotation;
	const struct annotation_cost *cost = &annotation->costs[0];
	const struct profile_frame frame = { .module = (char *)annotation->module };
	char *module = shorten_file(frame_module_name(&frame), MODULE_WIDTH);
	const char *mark = !annotation->is_inlined ? ""
			   : annotation->is_called ? " (called and inlined)"
						   : MARK_INLINED;
	char *rest = alloc_printf("%s in %s: %s self, %s total", mark, module,
				  figure_share(self_of(layout, cost), layout->all->wholes[0]).text,
				  figure_share(cost->total, layout->all->wholes[0]).text);

	free(module);
	return rest;
}

/* Functions that one SPEC matches tend to have like names, so these are shortened together. */
static char **make_headings(struct layout layout)
{
	size_t count = layout.all->count, width = printer_width(layout.printer), taken = 0;
	char **headings = alloc_zeroed(count, sizeof(*headings));
	char **rests = alloc_zeroed(count, sizeof(*rests));

	for (size_t i = 0; i < count; i++) {
		layout.annotation = &layout.all->items[i];
		headings[i] = alloc_string(or_empty(layout.annotation->name));
		rests[i] = describe_function(&layout);
		taken = MAX(taken, text_width(rests[i]));
	}
	shorten_names(headings, count, MAX(width - MIN(taken, width), width / 4));
	for (size_t i = 0; i < count; i++) {
		char *name = headings[i];

		headings[i] = alloc_printf("%s%s", name, rests[i]);
		free(name);
		free(rests[i]);
	}
	free(rests);
	return headings;
}

static void print_annotation(struct layout layout)
{
	const struct printer *printer = layout.printer;
	const struct annotation *annotation = layout.annotation;
	bool has_addresses = annotation->row_count && annotation->rows[0].vaddr;
	const char *number = has_addresses ? "address" : "line", *file = "";
	const char *text = annotation->has_source         ? "source"
			   : annotation->has_instructions ? "instruction"
							  : "";

	layout.number_width = (int)strlen(number);
	measure(&layout);
	print_fitted(printer, STYLE_BOLD,
		     alloc_printf(" self%%  total%%    total   %*s  %s", layout.number_width,
				  number, text));
	for (size_t i = 0; i < annotation->row_count; i++) {
		const struct annotation_row *row = &annotation->rows[i];

		if (row->file && !row->vaddr && strcmp(row->file, file) != 0) {
			file = row->file;
			print_fitted(printer, NULL, shorten_middle(file, printer_width(printer)));
		}
		print_row(&layout, row);
	}
	if (annotation->omitted)
		printer_note(printer, "%zu more ha%s too few samples for a row.",
			     annotation->omitted, annotation->omitted == 1 ? "s" : "ve");
	if (annotation_lack(annotation))
		printer_note(printer, "%s", annotation_lack(annotation));
	fputc('\n', printer->out);
}

void annotations_print(const struct printer *printer, const struct view_options *options)
{
	const struct annotations *all = options->annotations;

	if (!all->count) {
		printer_note(printer, "No function that matches '%s' has any %s.",
			     brief_name(options->annotated).text, all->metrics[0]);
		return;
	}

	struct layout layout = { .printer = printer,
				 .all = all,
				 .shows_inlined = options->shows_inlined };
	char **headings = make_headings(layout);

	for (size_t i = 0; i < all->count; i++) {
		layout.annotation = &all->items[i];
		print_fitted(printer, STYLE_BOLD, headings[i]);
		print_annotation(layout);
	}
	free(headings);
	if (all->omitted)
		printer_note(printer,
			     "%zu more function%s, with fewer samples; name one to see it.",
			     all->omitted, all->omitted == 1 ? " matches" : "s match");
	printer_note(printer, "100%% is %s%s %s%s%s. A line's total has its %s.",
		     figure_of_metric(all->metrics[0], all->wholes[0]).text,
		     metric_counts_things(all->metrics[0]) ? "" : " of", all->metrics[0],
		     options->filters ? ", after " : "", or_empty(options->filters),
		     options->shows_inlined ? "inlined code and its callees"
					    : "callees, and its self what is inlined there");
}
