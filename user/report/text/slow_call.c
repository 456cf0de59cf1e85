#include "report/text/slow_call.h"

#include <stdlib.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/text.h"
#include "report/view/keys.h"
#include "report/view/why.h"

#define INDENT "    "
#define EXPRESSION_WIDTH 32
#define MOST_PARTS 8
#define SHARE_WIDTH 7
#define TIME_WIDTH 8

static void print_value(const struct printer *printer, const char *expression, const char *text)
{
	char *name = shorten_middle(expression, EXPRESSION_WIDTH), *value = key_label(text);
	char *lead = alloc_printf(INDENT "%s = ", name);

	printer_hanging(printer, NULL, lead, value);
	free(lead);
	free(value);
	free(name);
}

static int padding(const char *text, size_t width)
{
	return (int)(width - MIN(text_width(text), width));
}

static void print_parts(const struct printer *printer, const struct why_text *why)
{
	size_t width = 0;

	for (size_t i = 0; i < why->part_count; i++)
		width = MAX(width, text_width(why->parts[i].what));
	for (size_t i = 0; i < why->part_count; i++) {
		const struct why_part *part = &why->parts[i];
		struct figure time = figure_duration((double)part->ns);
		char *lead = alloc_printf(INDENT "%*s%*s%s  %s%*s  ", SHARE_WIDTH, part->share.text,
					  padding(time.text, TIME_WIDTH), "", time.text, part->what,
					  padding(part->what, width), "");

		printer_hanging(printer, NULL, lead, part->where);
		free(lead);
	}
}

static void print_why(const struct printer *printer, const struct profile_call *call,
		      bool is_in_full)
{
	struct why_text why;

	why_describe(call, MOST_PARTS, &why);
	printer_hanging(printer, STYLE_BOLD,
			INDENT "why: ", is_in_full ? why.causes : why.causes_alone);
	if (is_in_full)
		print_parts(printer, &why);
	if (is_in_full && why.callees)
		printer_hanging(printer, NULL, INDENT "callees: ", why.callees);
	if (is_in_full && why.stack)
		printer_hanging(printer, STYLE_DIM, INDENT "stack: ", why.stack);
	why_text_free(&why);
}

char *slow_call_lines(const struct printer *printer, const struct profile_function *function,
		      const struct profile_call *call, bool is_in_full)
{
	struct text_buffer lines;
	const struct printer into = { text_buffer_open(&lines), printer->width, printer->colour };
	size_t count;
	struct named_value *values = values_of_call(function->keyed_by, call, &count);

	for (size_t i = 0; i < count; i++)
		print_value(&into, values[i].name, values[i].text);
	free(values);
	if (call->why.is_known)
		print_why(&into, call, is_in_full);
	return text_buffer_close(&lines);
}
