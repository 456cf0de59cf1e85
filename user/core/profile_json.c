#include "core/profile_json.h"

#include <inttypes.h>

#include "bucket.h"
#include "core/number.h"
#include "core/stats.h"
#include "core/text.h"

static const char *boolean(bool value)
{
	return value ? "true" : "false";
}

static void write_comma(FILE *out, size_t index)
{
	if (index)
		fputc(',', out);
}

static void write_string_field(FILE *out, const char *key, const char *text)
{
	fprintf(out, ",\"%s\":", key);
	text_print_json(out, text);
}

static void write_double_field(FILE *out, const char *key, double value)
{
	fprintf(out, ",\"%s\":", key);
	number_print_double(out, value);
}

static void write_int_field(FILE *out, const char *key, int value, bool known)
{
	if (known)
		fprintf(out, ",\"%s\":%d", key, value);
	else
		fprintf(out, ",\"%s\":null", key);
}

static void write_strings(FILE *out, char *const *texts, size_t count)
{
	fputc('[', out);
	for (size_t i = 0; i < count; i++) {
		write_comma(out, i);
		text_print_json(out, texts[i]);
	}
	fputc(']', out);
}

static void write_event_key(FILE *out, const struct profile *profile, size_t event)
{
	write_comma(out, event);
	text_print_json(out, profile->events[event].name);
	fputc(':', out);
}

static void write_histogram(FILE *out, const struct histogram *histogram)
{
	fputs(",\"histogram\":[", out);
	for (size_t i = 0; i < histogram->count; i++) {
		const struct histogram_bucket *bucket = &histogram->buckets[i];

		write_comma(out, i);
		fprintf(out, "[%llu,%" PRIu64 ",%" PRIu64 "]", bucket_low(bucket->index),
			histogram_bucket_high(bucket->index), bucket->count);
	}
	fputc(']', out);
}

static void write_stats(FILE *out, const struct stats *stats)
{
	if (!stats) {
		fputs("{\"total\":null,\"self\":null,\"mean\":null,\"stddev\":null,\"min\":null,"
		      "\"max\":null,\"p50\":null,\"p90\":null,\"p99\":null,\"samples\":0}",
		      out);
		return;
	}
	fprintf(out, "{\"total\":%" PRIu64 ",\"self\":%" PRIu64, stats->total, stats->self);
	write_double_field(out, "mean", number_round(stats_mean(stats)));
	write_double_field(out, "stddev", number_round(stats_stddev(stats)));
	fprintf(out, ",\"min\":%" PRIu64 ",\"max\":%" PRIu64, stats->min, stats->max);
	for (enum percentile which = 0; which < PERCENTILE_COUNT; which++) {
		uint64_t value;

		if (stats_percentile(stats, which, &value))
			fprintf(out, ",\"%s\":%" PRIu64, percentile_names[which], value);
		else
			fprintf(out, ",\"%s\":null", percentile_names[which]);
	}
	/* A string, because few JSON readers keep an integer of 128 bits. */
	fprintf(out, ",\"samples\":%" PRIu64 ",\"sum\":%" PRIu64 ",\"sum_of_squares\":\"",
		stats->samples, stats->sum);
	number_print_u128(out, stats->sum_of_squares);
	fprintf(out, "\",\"subtracted\":%" PRIu64, stats->subtracted);
	write_double_field(out, "noise", stats->noise);
	fprintf(out, ",\"in_noise\":%s", boolean(stats_in_noise(stats)));
	write_histogram(out, &stats->histogram);
	fputc('}', out);
}

static void write_tally(FILE *out, const struct profile *profile, const struct tally *tally)
{
	fprintf(out,
		",\"calls\":%" PRIu64 ",\"returned\":%" PRIu64 ",\"unwound\":%" PRIu64
		",\"open\":%" PRIu64 ",\"lost\":%" PRIu64,
		tally->calls, tally->returned, tally->unwound, tally->open, tally->lost);
	if (tally->incomplete)
		fprintf(out, ",\"incomplete\":%" PRIu64, tally->incomplete);
	if (tally->left_out)
		fprintf(out, ",\"left_out\":%" PRIu64, tally->left_out);
	fputs(",\"counters\":{", out);
	for (size_t i = 0; i < profile->event_count; i++) {
		write_event_key(out, profile, i);
		if (profile->events[i].reason)
			fputs("null", out);
		else
			write_stats(out, tally_stats(tally, (int)i));
	}
	fputc('}', out);
}

static void write_threads(FILE *out, const struct profile *profile,
			  const struct profile_function *function)
{
	fputs(",\"threads\":[", out);
	for (size_t i = 0; i < function->thread_count; i++) {
		const struct profile_thread *thread = &function->threads[i];

		write_comma(out, i);
		fprintf(out, "{\"tid\":%d", thread->tid);
		write_string_field(out, "name", thread->name);
		write_tally(out, profile, &thread->tally);
		fputc('}', out);
	}
	fputc(']', out);
}

static void write_function(FILE *out, const struct profile *profile,
			   const struct profile_function *function)
{
	fputs("{\"name\":", out);
	text_print_json(out, function->name);
	if (function->symbol)
		write_string_field(out, "symbol", function->symbol);
	write_string_field(out, "module", function->module);
	write_string_field(out, "file", function->file);
	write_int_field(out, "line", function->line, function->line > 0);
	if (function->vaddr)
		fprintf(out, ",\"address\":\"0x%" PRIx64 "\"", function->vaddr);
	else
		fputs(",\"address\":null", out);
	write_string_field(out, "exit", function->exit);
	write_tally(out, profile, &function->tally);
	if (function->thread_count)
		write_threads(out, profile, function);
	fputc('}', out);
}

static void write_events(FILE *out, const struct profile *profile)
{
	fputs(",\"events\":{", out);
	for (size_t i = 0; i < profile->event_count; i++) {
		const char *reason = profile->events[i].reason;

		write_event_key(out, profile, i);
		fprintf(out, "{\"measured\":%s", boolean(!reason));
		if (reason)
			write_string_field(out, "reason", reason);
		fputc('}', out);
	}
	fputc('}', out);
}

static void write_probe_cost(FILE *out, const struct profile *profile,
			     const struct profile_probe_cost *probe)
{
	fputs("{\"kind\":", out);
	text_print_json(out, probe->kind);
	fputs(",\"counters\":{", out);
	for (size_t i = 0; i < profile->event_count; i++) {
		write_event_key(out, profile, i);
		if (profile->events[i].reason) {
			fputs("null", out);
			continue;
		}
		fputs("{\"cost\":", out);
		number_print_double(out, probe->cost[i]);
		write_double_field(out, "noise", probe->noise[i]);
		fputc('}', out);
	}
	fputs("}}", out);
}

void profile_write_json(FILE *out, const struct profile *profile)
{
	fprintf(out, "{\"format\":\"pmbpf\",\"version\":%d,\"final\":%s,\"elapsed_ns\":%" PRIu64,
		PROFILE_VERSION, boolean(profile->final), profile->elapsed_ns);
	fprintf(out, ",\"raw\":%s,\"target\":{\"command\":", boolean(profile->raw));
	write_strings(out, profile->command, profile->command_count);
	write_int_field(out, "pid", profile->pid, profile->pid > 0);
	write_int_field(out, "exit_status", profile->exit_status, profile->has_exit_status);
	fputc('}', out);
	write_events(out, profile);
	fputs(",\"probe_costs\":[", out);
	for (size_t i = 0; i < profile->probe_cost_count; i++) {
		write_comma(out, i);
		write_probe_cost(out, profile, &profile->probe_costs[i]);
	}
	fputs("],\"functions\":[", out);
	for (size_t i = 0; i < profile->function_count; i++) {
		write_comma(out, i);
		write_function(out, profile, &profile->functions[i]);
	}
	fputs("],\"warnings\":", out);
	write_strings(out, profile->warnings.lines, profile->warnings.count);
	fputs("}\n", out);
}
