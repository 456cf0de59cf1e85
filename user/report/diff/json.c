#include <math.h>

#include "core/json.h"
#include "report/diff/diff.h"

#define DIFF_VERSION 1

static const char *const side_names[SIDE_COUNT] = { "old", "new" };
static const char *const gate_results[] = {
	[GATE_PASSED] = "passed",
	[GATE_FAILED] = "failed",
	[GATE_UNDECIDED] = "undecided",
};

static const char *const measures[] = {
	[MEASURE_CALL] = "call",
	[MEASURE_TOTAL] = "total",
	[MEASURE_SHARE] = "share",
};

static void write_share(FILE *out, const char *key, double share)
{
	/* Adding zero drops the sign of a negative one. */
	json_double_field(out, key, round(share * 1e9) / 1e9 + 0.0);
}

static void write_side(FILE *out, const struct basis *basis, const struct change *change,
		       enum side side)
{
	const struct source_function *function = &change->pair->sides[side];
	const struct cost *cost = &change->costs[side];

	fprintf(out, ",\"%s\":", side_names[side]);
	if (!function->row_count) {
		fputs("null", out);
		return;
	}
	json_open(out, "module", function->rows[0]->module);
	json_text_field(out, "file", function->rows[0]->file);
	if (basis->is_sampled) {
		write_share(out, "self", change->self.figures[side]);
		write_share(out, "total", change->total.figures[side]);
		fputc('}', out);
		return;
	}
	json_count_field(out, "runs", cost->runs);
	if (basis->measure == MEASURE_TOTAL)
		json_double_field(out, "total", change->finding.figures[side]);
	json_double_field(out, "per_call", cost->per_call);
	json_double_field(out, "calls", cost->calls);
	if (cost->is_lower_bound)
		fputs(",\"calls_at_least\":true", out);
	fprintf(out, ",\"calls_estimated\":%s}", json_boolean(cost->is_estimate));
}

static void write_interval(FILE *out, const struct finding *finding)
{
	write_share(out, "change", finding->share);
	write_share(out, "low", finding->low);
	write_share(out, "high", finding->high);
}

static void write_part(FILE *out, const char *key, const struct finding *finding)
{
	fprintf(out, ",\"%s\":", key);
	json_open(out, "verdict", verdict_names[finding->verdict]);
	write_interval(out, finding);
	fputc('}', out);
}

/* Leaves the object open. */
static void write_change(FILE *out, const struct basis *basis, const char *title,
			 const struct change *change)
{
	json_open(out, title, pair_latest(change->pair)->name);
	json_text_field(out, "verdict", verdict_names[change->verdict]);
	fprintf(out, ",\"fails\":%s", json_boolean(change->fails));
	write_interval(out, &change->finding);
	json_text_field(out, "reason", obstacle_reasons[change->obstacle]);
	if (basis->is_sampled) {
		json_text_field(out, "part", change->is_with_callees ? "total" : "self");
		write_part(out, "self", &change->self);
		write_part(out, "total", &change->total);
	} else {
		write_share(out, "calls_change",
			    change->costs[SIDE_NEW].calls / change->costs[SIDE_OLD].calls - 1);
		write_share(out, "total_change", change->total_share);
		fprintf(out, ",\"more_calls\":%s", json_boolean(change->has_more_calls));
	}
	for (enum side side = 0; side < SIDE_COUNT; side++)
		write_side(out, basis, change, side);
}

static void write_function(FILE *out, const struct basis *basis, const struct change *change)
{
	write_change(out, basis, "name", change);
	if (change->key_count) {
		json_text_field(out, "keyed_by", pair_latest(change->pair)->rows[0]->keyed_by);
		fputs(",\"keys\":[", out);
		for (size_t i = 0; i < change->key_count; i++) {
			json_comma(out, i);
			write_change(out, basis, "key", &change->keys[i]);
			fputc('}', out);
		}
		fputc(']', out);
	}
	fputc('}', out);
}

void diff_json_write(FILE *out, const struct comparison *comparison, size_t width)
{
	const struct comparison_request *request = &comparison->request;
	const struct basis *basis = &comparison->basis;

	(void)width;
	json_open(out, "format", "pmbpf-diff");
	json_count_field(out, "version", DIFF_VERSION);
	json_text_field(out, "event", basis->event);
	json_text_field(out, "data", basis->is_sampled ? "sampled" : "exact");
	json_text_field(out, "measure", measures[basis->measure]);
	if (basis->measure == MEASURE_TOTAL)
		json_text_field(out, "per", basis_period(basis));
	json_double_field(out, "confidence", comparison->confidence);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		uint32_t runs = request->profiles[side]->run_count;

		fprintf(out, ",\"%s\":", side_names[side]);
		json_open(out, "path", request->names[side]);
		json_count_field(out, "runs", runs ? runs : 1);
		if (basis->is_sampled)
			json_count_field(out, "samples", comparison->samples.sets[side].samples);
		fputc('}', out);
	}
	json_text_field(out, "gate", gate_results[comparison->gate]);
	write_share(out, "fail_above", request->has_gate ? request->fail_above : NAN);
	fputs(",\"functions\":[", out);
	for (size_t i = 0; i < comparison->change_count; i++) {
		json_comma(out, i);
		write_function(out, basis, &comparison->changes[i]);
	}
	fputs("],\"warnings\":", out);
	json_texts(out, comparison->warnings.lines, comparison->warnings.count);
	fputs("}\n", out);
}
