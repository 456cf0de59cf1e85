#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/text.h"
#include "report/diff/diff.h"
#include "report/diff/words.h"

/* A comment on a pull request may take 65,536 characters. */
#define MAX_ROWS 50
#define MAX_KEYS 10
#define NAME_WIDTH 100

/* As code, because there no link, mention or markup takes effect. */
static void print_code(FILE *out, const char *raw)
{
	char *text = text_escape(raw);
	bool is_plain = *text && !strpbrk(text, "`|");

	fputs(is_plain ? "`" : "<code>", out);
	for (const char *next = text; *next; next++) {
		if (!is_plain && ispunct((unsigned char)*next))
			fprintf(out, "&#%d;", *next);
		else
			fputc(*next, out);
	}
	fputs(is_plain ? "`" : "</code>", out);
	free(text);
}

static void print_row(FILE *out, const struct comparison *comparison, const struct diff_row *row,
		      const char *name)
{
	const struct change *change = row->change;

	fputs("| ", out);
	print_code(out, name);
	if (change != row->function) {
		char *key = diff_key(change, NAME_WIDTH);

		fputs(", key ", out);
		print_code(out, key);
		free(key);
	}
	for (enum diff_column column = 0; column < DIFF_COLUMN_COUNT; column++) {
		const char *stress = change->fails && column <= DIFF_CHANGE ? "**" : "";

		fprintf(out, " | %s%s%s", stress, diff_cell(comparison, change, column).text,
			stress);
	}
	fputs(" |\n", out);
}

static void print_rows(FILE *out, const struct comparison *comparison)
{
	size_t count, others = 0, all = diff_count_all(comparison);
	struct diff_row *rows = diff_rows(comparison, MAX_KEYS, &count);
	char **names = diff_names(rows, count, NAME_WIDTH);

	/* The inconclusive ones give way to those that came or went. */
	for (size_t i = 0; i < count; i++)
		others += rows[i].change->verdict != VERDICT_INCONCLUSIVE;

	size_t spare = MAX_ROWS - MIN(others, MAX_ROWS), shown = 0;

	fputs("\n| function", out);
	for (enum diff_column column = 0; column < DIFF_COLUMN_COUNT; column++)
		fprintf(out, " | %s", diff_heading(comparison, column));
	fputs(" |\n|:--|:--|--:|--:|--:|--:|--:|\n", out);
	for (size_t i = 0; i < count && shown < MAX_ROWS; i++) {
		const struct change *change = rows[i].change;

		if (change->verdict == VERDICT_INCONCLUSIVE && !spare)
			continue;
		spare -= change->verdict == VERDICT_INCONCLUSIVE;
		print_row(out, comparison, &rows[i], names[i]);
		shown++;
	}
	if (shown < all)
		fprintf(out, "\nAnd %zu more, which the %s.\n", all - shown,
			all > comparison->change_count || comparison->basis.is_sampled
				? "JSON format lists"
				: "table and JSON formats list");
	for (size_t i = 0; i < count; i++)
		free(names[i]);
	free(names);
	free(rows);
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

void diff_markdown_write(FILE *out, const struct comparison *comparison, size_t width)
{
	char *outcome = diff_outcome(comparison);

	(void)width;
	if (outcome)
		fprintf(out, "**%s**\n\n", outcome);
	diff_print_subject(out, comparison, print_code);
	fputs(". ", out);
	diff_print_summary(out, comparison);
	if (comparison->change_count)
		print_rows(out, comparison);
	if (comparison->warnings.count)
		print_warnings(out, &comparison->warnings);
	free(outcome);
}
