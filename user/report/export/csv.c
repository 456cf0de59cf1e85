/* One row for each function of each dump, by RFC 4180. docs/format.md lists the columns. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/number.h"
#include "core/stats.h"
#include "core/text.h"
#include "profile/tree_flat.h"
#include "report/export/csv.h"

static const char *const figures[] = {
	"total", "self", "mean", "stddev", "min", "max", "p50", "p90", "p99", "in_noise",
};

void csv_write_text(FILE *out, const char *raw)
{
	char *text = text_escape(raw ? raw : "");
	char first = text[strspn(text, " ")];
	/* Spreadsheets in some locales split at semicolons. */
	bool quoted = strpbrk(text, "\",;") != NULL;

	fputs(quoted ? ",\"" : ",", out);
	/* A spreadsheet would run such a field as a formula, quoted or not. */
	if (first && strchr("=+-@", first))
		fputc('\'', out);
	for (const char *at = text; *at; at++) {
		if (*at == '"')
			fputc('"', out);
		fputc(*at, out);
	}
	if (quoted)
		fputc('"', out);
	free(text);
}

void csv_start_row(FILE *out, const struct profile *profile)
{
	fprintf(out, "%" PRIu64 ",%s", profile->elapsed_ns, profile->final ? "true" : "false");
}

void csv_write_title(FILE *out, const char *event, const char *figure)
{
	char *title = alloc_printf("%s.%s", event, figure);

	csv_write_text(out, title);
	free(title);
}

void csv_write_address(FILE *out, uint64_t vaddr)
{
	fputc(',', out);
	if (vaddr)
		fprintf(out, "0x%" PRIx64, vaddr);
}

void csv_write_id(FILE *out, int64_t id)
{
	fputc(',', out);
	if (id > 0)
		fprintf(out, "%" PRId64, id);
}

static void write_header(FILE *out, const struct profile *profile)
{
	fputs("elapsed_ns,final,name,module,file,line,address,tid,thread,"
	      "calls,returned,unwound,open,lost,incomplete,left_out",
	      out);
	for (size_t event = 0; event < profile->event_count; event++) {
		for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
			csv_write_title(out, profile->events[event].name, figures[i]);
	}
	fputs(",region,observed,estimated_calls,estimated_calls_low,estimated_calls_high,"
	      "samples.self,samples.total\r\n",
	      out);
}

static void write_stats(FILE *out, const struct stats *stats)
{
	if (!stats) {
		for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
			fputc(',', out);
		return;
	}
	fprintf(out, ",%" PRIu64 ",%" PRIu64 ",", stats->total, stats->self);
	number_print_double(out, number_round(stats_mean(stats)));
	fputc(',', out);
	number_print_double(out, number_round(stats_stddev(stats)));
	fprintf(out, ",%" PRIu64 ",%" PRIu64, stats->min, stats->max);
	for (enum percentile which = 0; which < PERCENTILE_COUNT; which++) {
		uint64_t value;

		fputc(',', out);
		if (stats_percentile(stats, which, &value))
			fprintf(out, "%" PRIu64, value);
	}
	fputs(stats_in_noise(stats) ? ",true" : ",false", out);
}

static void write_estimate(FILE *out, const struct profile_estimate *estimate)
{
	const double calls[] = { estimate->calls, estimate->calls_low, estimate->calls_high };

	fputc(',', out);
	number_print_double(out, 1 - estimate->unobserved);
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		fputc(',', out);
		if (estimate->unobserved > 0 && calls[i] > 0)
			number_print_double(out, number_round(calls[i]));
	}
}

static void write_row(FILE *out, const struct profile *profile,
		      const struct profile_function *function, const struct profile_thread *thread,
		      const struct flat_row *samples)
{
	const struct tally *tally = thread ? &thread->tally : &function->tally;

	csv_start_row(out, profile);
	csv_write_text(out, function->name);
	csv_write_text(out, function->module);
	csv_write_text(out, function->file);
	csv_write_id(out, function->line);
	csv_write_address(out, function->vaddr);
	csv_write_id(out, thread ? thread->tid : 0);
	csv_write_text(out, thread ? thread->name : NULL);
	fprintf(out,
		",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64,
		tally->calls, tally->returned, tally->unwound, tally->open, tally->lost,
		tally->incomplete, tally->left_out);
	for (size_t i = 0; i < profile->event_count; i++)
		write_stats(out, profile->events[i].reason ? NULL : tally_stats(tally, (int)i));
	fputs(function->is_region ? ",true" : ",false", out);
	write_estimate(
		out,
		thread ? &(struct profile_estimate){ .unobserved = function->estimate.unobserved }
		       : &function->estimate);
	if (samples)
		fprintf(out, ",%" PRIu64 ",%" PRIu64 "\r\n", samples->self, samples->total);
	else
		fputs(",,\r\n", out);
}

void csv_write(FILE *out, const struct profile *profile, const struct view_options *options)
{
	if (options->uses_tree) {
		csv_write_tree(out, profile, options);
		return;
	}

	struct flat_row *samples = tree_samples_of_functions(profile);

	if (!options->continues)
		write_header(out, profile);
	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];

		write_row(out, profile, function, NULL,
			  samples && !function->is_region ? &samples[i] : NULL);
		for (size_t j = 0; options->per_thread && j < function->thread_count; j++)
			write_row(out, profile, function, &function->threads[j], NULL);
	}
	free(samples);
}
