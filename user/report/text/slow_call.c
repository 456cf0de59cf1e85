#include "report/text/slow_call.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/text.h"
#include "report/text/grid.h"
#include "report/view/keys.h"
#include "report/view/why.h"

#define EXPRESSION_WIDTH 32
#define MOST_PARTS 8
#define SHARE_WIDTH 7
#define TIME_WIDTH 8
/* What usually stands on a line beside a name: a share, a time, a reason and an arrow. */
#define BESIDE_NAME_WIDTH 40

static void print_value(const struct printer *printer, const char *expression, const char *text)
{
	char *name = shorten_middle(expression, EXPRESSION_WIDTH), *value = key_label(text);
	char *lead = alloc_printf(BELOW_INDENT "%s = ", name);

	printer_hanging(printer, NULL, lead, value);
	free(lead);
	free(value);
	free(name);
}

/* As printer_hanging(), but a line ends after a separator where it can, so names stay whole. */
static void print_list(const struct printer *printer, const char *style, const char *lead,
		       const char *text, const char *separator)
{
	size_t used = text_width(lead),
	       room = printer_width(printer) - MIN(used, printer_width(printer));
	char *indent = alloc_printf("%*s", (int)used, "");

	do {
		size_t length = text_head(text, room);
		const char *end = strstr(text, separator), *next;

		while (end && (next = strstr(end + 1, separator)) &&
		       next + strlen(separator) - 1 <= text + length)
			end = next;
		length = end && text[length] ? (size_t)(end - text) + strlen(separator) - 1
					     : strlen(text);

		char *line = alloc_printf("%.*s", (int)length, text);

		printer_hanging(printer, style, lead, line);
		free(line);
		text += length + (text[length] == ' ');
		lead = indent;
	} while (*text);
	free(indent);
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
		char *lead = alloc_printf(BELOW_INDENT "%*s%*s%s  %s%*s  ", SHARE_WIDTH,
					  part->share.text, padding(time.text, TIME_WIDTH), "",
					  time.text, part->what, padding(part->what, width), "");

		print_list(printer, NULL, lead, part->where, CALLED_BY);
		free(lead);
	}
}

static void print_why(const struct printer *printer, const struct profile_call *call,
		      bool is_in_full)
{
	size_t room = printer_width(printer) - BESIDE_NAME_WIDTH;
	struct why_text why;

	why_describe(call, MOST_PARTS, MIN(room, MAX(BRIEF_NAME_WIDTH, room / 2)), &why);
	print_list(printer, STYLE_BOLD,
		   BELOW_INDENT "why: ", is_in_full ? why.causes : why.causes_alone, CALLED_BY);
	if (is_in_full)
		print_parts(printer, &why);
	if (is_in_full && why.callees)
		print_list(printer, NULL, BELOW_INDENT "callees: ", why.callees, ", ");
	if (is_in_full && why.stack)
		print_list(printer, STYLE_DIM, BELOW_INDENT "stack: ", why.stack, CALLED_BY);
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
