#include <inttypes.h>
#include <stdlib.h>

#include "core/json.h"
#include "core/text.h"
#include "profile/compare_paths.h"
#include "report/diff/diff.h"
#include "report/diff/words.h"
#include "report/html/embed.h"
#include "report/html/words.h"

/* The page shortens a key to the room that it has. */
#define KEY_WIDTH 4096

EMBED(diff_body, ASSET("../diff/page.html"));
EMBED(diff_style, ASSET("../diff/page.css"));
EMBED(diff_script, ASSET("../diff/page.js"));

/* Opens the row's object. */
static void write_identity(FILE *out, const struct diff_row *row)
{
	const struct source_function *function = pair_latest(row->function->pair);
	const struct profile_function *first = function->rows[0];
	char *key = row->change == row->function ? NULL : diff_key(row->change, KEY_WIDTH);

	json_open(out, "name", key ? key : function->name);
	json_text_field(out, "module", first->module);
	json_text_field(out, "file", first->file);
	if (!key && first->vaddr)
		fprintf(out, ",\"address\":\"0x%" PRIx64 "\"", first->vaddr);
	fprintf(out, ",\"isKey\":%s,\"hasNamesake\":%s", json_boolean(key),
		json_boolean(row->function->has_namesake));
	free(key);
}

static void write_row(FILE *out, const struct comparison *comparison, const struct diff_row *row)
{
	const struct change *change = row->change;
	const struct finding *finding = &change->finding;

	write_identity(out, row);
	json_text_field(out, "verdict", verdict_names[change->verdict]);
	json_text_field(out, "obstacle", obstacle_reasons[change->obstacle]);
	json_double_field(out, "change", finding->share);
	json_double_field(out, "low", finding->low);
	json_double_field(out, "old", finding->figures[SIDE_OLD]);
	json_double_field(out, "new", finding->figures[SIDE_NEW]);
	json_double_field(out, "calls", change->costs[SIDE_NEW].calls);
	fputs(",\"cells\":[", out);
	for (enum diff_column column = 0; column < DIFF_COLUMN_COUNT; column++) {
		json_comma(out, column);
		text_print_json(out, diff_cell(comparison, change, column).text);
	}
	fputs("]}", out);
}

static void write_table(FILE *out, const struct comparison *comparison)
{
	size_t count;
	struct diff_row *rows = diff_rows(comparison, SIZE_MAX, &count);

	fputs(",\"headings\":[", out);
	for (enum diff_column column = 0; column < DIFF_COLUMN_COUNT; column++) {
		json_comma(out, column);
		text_print_json(out, diff_heading(comparison, column));
	}
	fputs("],\"rows\":[", out);
	for (size_t i = 0; i < count; i++) {
		json_comma(out, i);
		write_row(out, comparison, &rows[i]);
	}
	fputc(']', out);
	free(rows);
}

static void write_paths(FILE *out, const struct comparison *comparison)
{
	size_t count;
	struct path_change *paths = compare_paths(comparison, &count);

	fputs(",\"paths\":[", out);
	for (size_t i = 0; i < count; i++) {
		const struct path_change *path = &paths[i];

		json_comma(out, i);
		fprintf(out, "[%u,%u,%.9g,%.9g,%d]",
			path->parent == NO_PARENT ? 0 : path->parent + 1, path->change,
			path->figures[SIDE_OLD], path->figures[SIDE_NEW], (int)path->verdict);
	}
	fputs("],\"verdicts\":[", out);
	for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++) {
		json_comma(out, verdict);
		text_print_json(out, verdict_names[verdict]);
	}
	fputc(']', out);
	free(paths);
}

/* The reader has said these on standard error, before there was a comparison to hold them. */
static void write_cuts(FILE *out, const struct comparison_request *request)
{
	struct notes cuts = { 0 };

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		if (request->profiles[side]->cut_off)
			notes_add(&cuts, "%s %s", request->names[side],
				  request->profiles[side]->cut_off);
	}
	fputs(",\"cuts\":", out);
	json_texts(out, cuts.lines, cuts.count);
	notes_free(&cuts);
}

static void write_sentences(FILE *out, const struct comparison *comparison)
{
	char *outcome = diff_outcome(comparison);
	char *refusal = comparison_why_undecided(comparison);
	struct text_buffer subject, summary;

	diff_print_subject(text_buffer_open(&subject), comparison, text_print);
	diff_print_summary(text_buffer_open(&summary), comparison);
	json_text_field(out, "subject", text_buffer_close(&subject));
	json_text_field(out, "summary", text_buffer_close(&summary));
	json_text_field(out, "outcome", outcome);
	json_text_field(out, "refusal", refusal);
	fputs(",\"warnings\":", out);
	json_texts(out, comparison->warnings.lines, comparison->warnings.count);
	write_cuts(out, &comparison->request);
	free(subject.text);
	free(summary.text);
	free(outcome);
	free(refusal);
}

void diff_html_write(FILE *out, const struct comparison *comparison, size_t width)
{
	const struct html_page page = { diff_body, diff_style, diff_script };
	const struct basis *basis = &comparison->basis;
	struct text_buffer data;

	(void)width;
	fputs("{\"words\":", text_buffer_open(&data));
	html_write_words(data.stream, &(struct profile){ 0 }, &(struct view_options){ 0 });
	fputs(",\"diff\":", data.stream);
	json_open(data.stream, "event", basis->event);
	json_text_field(data.stream, "period",
			basis->measure == MEASURE_SHARE ? NULL : basis_period(basis));
	write_sentences(data.stream, comparison);
	write_table(data.stream, comparison);
	write_paths(data.stream, comparison);
	fputs("}}", data.stream);
	html_write_page(out, &page, text_buffer_close(&data));
	free(data.text);
}
