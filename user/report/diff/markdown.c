#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/text.h"
#include "report/diff/diff.h"
#include "report/diff/words.h"

/* A comment on a pull request may take 65,536 characters. */
#define MAX_ROWS 50
#define NAME_WIDTH 100

/* As code, because there no link, mention or markup takes effect. The text is escaped already. */
static void print_code(FILE *out, const char *text)
{
	if (*text && !strpbrk(text, "`|")) {
		fprintf(out, "`%s`", text);
		return;
	}
	fputs("<code>", out);
	for (; *text; text++) {
		if (ispunct((unsigned char)*text))
			fprintf(out, "&#%d;", *text);
		else
			fputc(*text, out);
	}
	fputs("</code>", out);
}

static void print_users_text(FILE *out, const char *text)
{
	char *escaped = text_escape(text);

	print_code(out, escaped);
	free(escaped);
}

static void print_row(FILE *out, const struct comparison *comparison, const struct change *change)
{
	char *name = diff_name(change, NAME_WIDTH);

	fputs("| ", out);
	print_code(out, name);
	free(name);
	for (enum diff_column column = 0; column < DIFF_COLUMN_COUNT; column++) {
		char *cell = diff_cell(comparison, change, column);
		const char *stress = change->fails && column <= DIFF_CHANGE ? "**" : "";

		fprintf(out, " | %s%s%s", stress, cell, stress);
		free(cell);
	}
	fputs(" |\n", out);
}

static void print_rows(FILE *out, const struct comparison *comparison)
{
	/* The inconclusive ones give way to those that came or went. */
	size_t others = comparison->change_count - comparison->verdict_counts[VERDICT_INCONCLUSIVE];
	size_t spare = MAX_ROWS - MIN(others, MAX_ROWS), shown = 0;

	fputs("\n| function", out);
	for (enum diff_column column = 0; column < DIFF_COLUMN_COUNT; column++)
		fprintf(out, " | %s", diff_headings[column]);
	fputs(" |\n|:--|:--|--:|--:|--:|--:|--:|\n", out);
	for (size_t i = 0; i < comparison->change_count && shown < MAX_ROWS; i++) {
		const struct change *change = &comparison->changes[i];

		if (change->verdict == VERDICT_INCONCLUSIVE && !spare)
			continue;
		spare -= change->verdict == VERDICT_INCONCLUSIVE;
		print_row(out, comparison, change);
		shown++;
	}
	if (shown < comparison->change_count)
		fprintf(out, "\nAnd %zu more, which the table and JSON formats list.\n",
			comparison->change_count - shown);
}

/* No line can end the fence, since each starts with a word. */
static void print_warnings(FILE *out, const struct notes *warnings)
{
	fputs("\n```text\n", out);
	for (size_t i = 0; i < warnings->count; i++) {
		fputs("warning: ", out);
		text_print(out, warnings->lines[i]);
		fputc('\n', out);
	}
	fputs("```\n", out);
}

void diff_markdown_write(FILE *out, const struct comparison *comparison)
{
	const struct comparison_request *request = &comparison->request;
	char *summary = diff_summary(comparison), *outcome = diff_outcome(comparison);

	if (outcome)
		fprintf(out, "**%s**\n\n", outcome);
	print_users_text(out, comparison->event);
	fputs(" per call", out);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		char *runs = diff_runs(request->profiles[side]);

		fputs(side == SIDE_OLD ? ", from " : " to ", out);
		print_users_text(out, request->names[side]);
		fprintf(out, " (%s)", runs);
		free(runs);
	}
	fprintf(out, ". %s\n", summary);
	if (comparison->change_count)
		print_rows(out, comparison);
	if (comparison->warnings.count)
		print_warnings(out, &comparison->warnings);
	free(summary);
	free(outcome);
}
