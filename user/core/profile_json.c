#include "core/profile_json.h"

#include <inttypes.h>

#include "bucket.h"
#include "core/json.h"
#include "core/number.h"
#include "core/stats.h"
#include "core/text.h"

static void write_event_key(FILE *out, const struct profile *profile, size_t event)
{
	json_comma(out, event);
	text_print_json(out, profile->events[event].name);
	fputc(':', out);
}

static void write_histogram(FILE *out, const struct histogram *histogram)
{
	fputs(",\"histogram\":[", out);
	for (size_t i = 0; i < histogram->count; i++) {
		const struct histogram_bucket *bucket = &histogram->buckets[i];

		json_count_after(out, i ? "],[" : "[", bucket_low(bucket->index));
		json_count_after(out, ",", histogram_bucket_high(bucket->index));
		json_count_after(out, ",", bucket->count);
	}
	fputs(histogram->count ? "]]" : "]", out);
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
	json_double_field(out, "mean", number_round(stats_mean(stats)));
	json_double_field(out, "stddev", number_round(stats_stddev(stats)));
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
	json_double_field(out, "noise", stats->noise);
	fprintf(out, ",\"in_noise\":%s", json_boolean(stats_in_noise(stats)));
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

		json_comma(out, i);
		fprintf(out, "{\"tid\":%d", thread->tid);
		if (thread->pid)
			json_int_field(out, "pid", thread->pid, true);
		json_text_field(out, "name", thread->name);
		write_tally(out, profile, &thread->tally);
		fputc('}', out);
	}
	fputc(']', out);
}

static void write_call(FILE *out, const struct profile *profile, const struct profile_call *call)
{
	fprintf(out, "{\"tid\":%d", call->tid);
	json_text_field(out, "thread", call->thread_name);
	json_text_field(out, "caller", call->caller);
	/* Nanoseconds since 1970 do not fit into the doubles of jq and JavaScript. */
	json_count_field(out, "started_unix_us", call->started_unix_ns / 1000,
			 call->started_unix_ns);
	for (size_t i = 0; i < profile->event_count; i++) {
		fputc(',', out);
		text_print_json(out, profile->events[i].name);
		if (profile->events[i].reason)
			fputs(":null", out);
		else
			fprintf(out, ":%" PRIu64, call->counters[i]);
	}
	json_count_field(out, "queued-ns", call->queued_ns, call->has_split);
	json_count_field(out, "blocked-ns", call->blocked_ns, call->has_split);
	fputs(call->is_incomplete ? ",\"incomplete\":true}" : "}", out);
}

static void write_run(FILE *out, const struct profile *profile, const struct profile_run *run)
{
	fprintf(out, "{\"run\":%" PRIu32 ",\"calls\":%" PRIu64, run->index, run->calls);
	json_double_field(out, "observed", number_round(1 - run->unobserved));
	fputs(",\"counters\":{", out);
	for (size_t i = 0; i < profile->event_count; i++) {
		const struct run_stats *stats = &run->counters[i];

		write_event_key(out, profile, i);
		if (!stats->samples) {
			fputs("null", out);
			continue;
		}
		fprintf(out, "{\"samples\":%" PRIu64 ",\"sum\":%" PRIu64, stats->samples,
			stats->sum);
		json_double_field(out, "mean",
				  number_round((double)stats->sum / (double)stats->samples));
		json_count_field(out, "subtracted", stats->subtracted, true);
		json_double_field(out, "noise", stats->noise);
		fputc('}', out);
	}
	fputs("}}", out);
}

static void write_estimate(FILE *out, const struct profile_estimate *estimate)
{
	json_double_field(out, "observed", number_round(1 - estimate->unobserved));
	if (estimate->unobserved <= 0)
		return;
	fputs(",\"estimate\":{\"calls_low\":", out);
	number_print_double(out, estimate->calls_low);
	json_positive_field(out, "calls", estimate->calls);
	json_positive_field(out, "calls_high", estimate->calls_high);
	fputc('}', out);
}

static void write_function(FILE *out, const struct profile *profile,
			   const struct profile_function *function)
{
	json_open(out, "name", function->name);
	if (function->symbol)
		json_text_field(out, "symbol", function->symbol);
	json_text_field(out, "module", function->module);
	json_text_field(out, "file", function->file);
	json_int_field(out, "line", function->line, function->line > 0);
	json_address_field(out, function->vaddr);
	if (function->is_region)
		fputs(",\"region\":true", out);
	json_text_field(out, "exit", function->exit);
	write_tally(out, profile, &function->tally);
	write_estimate(out, &function->estimate);
	if (function->thread_count)
		write_threads(out, profile, function);
	fputs(",\"slowest\":[", out);
	for (size_t i = 0; i < function->slowest_count; i++) {
		json_comma(out, i);
		write_call(out, profile, &function->slowest[i]);
	}
	fputc(']', out);
	for (size_t i = 0; i < function->run_count; i++) {
		fputs(i ? "," : ",\"runs\":[", out);
		write_run(out, profile, &function->runs[i]);
	}
	if (function->run_count)
		fputc(']', out);
	fputc('}', out);
}

static void write_events(FILE *out, const struct profile *profile)
{
	fputs(",\"events\":{", out);
	for (size_t i = 0; i < profile->event_count; i++) {
		const char *reason = profile->events[i].reason;

		write_event_key(out, profile, i);
		fprintf(out, "{\"measured\":%s", json_boolean(!reason));
		if (reason)
			json_text_field(out, "reason", reason);
		fputc('}', out);
	}
	fputc('}', out);
}

static void write_probe_cost(FILE *out, const struct profile *profile,
			     const struct profile_probe_cost *probe)
{
	json_open(out, "kind", probe->kind);
	fputs(",\"counters\":{", out);
	for (size_t i = 0; i < profile->event_count; i++) {
		write_event_key(out, profile, i);
		if (profile->events[i].reason) {
			fputs("null", out);
			continue;
		}
		fputs("{\"cost\":", out);
		number_print_double(out, probe->cost[i]);
		json_double_field(out, "noise", probe->noise[i]);
		fputc('}', out);
	}
	fputs("}}", out);
}

static void write_path(FILE *out, const struct profile_path *path, size_t metric_count)
{
	if (path->parent == NO_PARENT)
		fputs("[null", out);
	else
		json_count_after(out, "[", path->parent);
	json_count_after(out, ",", path->frame);
	json_count_after(out, ",", path->task);
	for (size_t i = 0; i < metric_count; i++)
		json_count_after(out, ",", path->values[i]);
	fputc(']', out);
}

static void write_tree(FILE *out, const char *key, const struct profile_tree *tree)
{
	if (!tree->metric_count)
		return;
	fprintf(out, ",\"%s\":{\"metrics\":", key);
	json_texts(out, tree->metrics, tree->metric_count);
	fputs(",\"frames\":[", out);
	for (size_t i = 0; i < tree->frame_count; i++) {
		json_comma(out, i);
		json_open(out, "name", tree->frames[i].name);
		json_text_field(out, "module", tree->frames[i].module);
		json_address_field(out, tree->frames[i].vaddr);
		fputc('}', out);
	}
	fputs("],\"tasks\":[", out);
	for (size_t i = 0; i < tree->task_count; i++) {
		const struct profile_task *task = &tree->tasks[i];

		json_comma(out, i);
		json_open(out, "process", task->process_name);
		json_text_field(out, "thread", task->thread_name);
		json_int_field(out, "pid", task->pid, task->pid > 0);
		json_int_field(out, "tid", task->tid, task->tid > 0);
		fputc('}', out);
	}
	fputs("],\"paths\":[", out);
	for (size_t i = 0; i < tree->path_count; i++) {
		json_comma(out, i);
		write_path(out, &tree->paths[i], tree->metric_count);
	}
	fputs("]}", out);
}

static void write_sampling(FILE *out, const struct profile_sampling *sampling)
{
	if (!sampling->event)
		return;
	fputs(",\"sampling\":", out);
	json_open(out, "event", sampling->event);
	fprintf(out, ",\"frequency_hz\":%" PRIu64 ",\"lost\":%" PRIu64 ",\"cut\":%" PRIu64,
		sampling->frequency_hz, sampling->lost, sampling->cut);
	write_tree(out, "tree", &sampling->tree);
	fputc('}', out);
}

static void write_target(FILE *out, const struct profile *profile)
{
	fputs(",\"target\":{\"command\":", out);
	json_texts(out, profile->command, profile->command_count);
	json_int_field(out, "pid", profile->pid, profile->pid > 0);
	json_int_field(out, "exit_status", profile->exit_status, profile->has_exit_status);
	for (size_t i = 0; i < profile->pid_count; i++)
		fprintf(out, "%s%d", i ? "," : ",\"pids\":[", profile->pids[i]);
	if (profile->pid_count)
		fputc(']', out);
	if (profile->cgroup)
		json_text_field(out, "cgroup", profile->cgroup);
	fputc('}', out);
}

static void write_origin(FILE *out, const struct profile *profile)
{
	const struct profile_machine *machine = &profile->machine;

	json_text_field(out, "pmbpf_version", profile->pmbpf_version);
	fputs(",\"machine\":", out);
	json_open(out, "kernel", machine->kernel);
	json_text_field(out, "architecture", machine->architecture);
	json_text_field(out, "cpu", machine->cpu);
	json_int_field(out, "cpus", machine->cpu_count, machine->cpu_count > 0);
	fputs("},\"modules\":[", out);
	for (size_t i = 0; i < profile->module_count; i++) {
		json_comma(out, i);
		json_open(out, "path", profile->modules[i].path);
		json_text_field(out, "build_id", profile->modules[i].build_id);
		fputc('}', out);
	}
	fputc(']', out);
}

static void write_overhead(FILE *out, const struct profile_overhead *overhead)
{
	fputs(",\"overhead\":{\"slowdown\":", out);
	if (overhead->is_known)
		number_print_double(out, overhead->slowdown);
	else
		fputs("null", out);
	json_count_field(out, "probes_ns", overhead->probes_ns,
			 overhead->is_known || overhead->probes_ns);
	json_positive_field(out, "budget", overhead->budget);
	fputc('}', out);
}

static void write_skipped(FILE *out, const struct profile *profile)
{
	fputs(",\"skipped\":[", out);
	for (size_t i = 0; i < profile->skipped_count; i++) {
		json_comma(out, i);
		json_open(out, "name", profile->skipped[i].name);
		json_text_field(out, "module", profile->skipped[i].module);
		json_text_field(out, "reason", profile->skipped[i].reason);
		fputc('}', out);
	}
	fputc(']', out);
}

void profile_write_json(FILE *out, const struct profile *profile)
{
	fprintf(out, "{\"format\":\"pmbpf\",\"version\":%d,\"final\":%s,\"elapsed_ns\":%" PRIu64,
		PROFILE_VERSION, json_boolean(profile->final), profile->elapsed_ns);
	fprintf(out, ",\"raw\":%s,\"stopped\":%s", json_boolean(profile->raw),
		json_boolean(profile->is_stopped));
	fprintf(out, ",\"resets\":%" PRIu64 ",\"counted_from_ns\":%" PRIu64, profile->resets,
		profile->counted_from_ns);
	json_count_field(out, "stopped_ns", profile->stopped_ns, true);
	if (profile->run_count)
		json_count_field(out, "runs", profile->run_count, true);
	write_target(out, profile);
	write_origin(out, profile);
	write_events(out, profile);
	write_overhead(out, &profile->overhead);
	fputs(",\"probe_costs\":[", out);
	for (size_t i = 0; i < profile->probe_cost_count; i++) {
		json_comma(out, i);
		write_probe_cost(out, profile, &profile->probe_costs[i]);
	}
	fputs("],\"functions\":[", out);
	for (size_t i = 0; i < profile->function_count; i++) {
		json_comma(out, i);
		write_function(out, profile, &profile->functions[i]);
	}
	fputc(']', out);
	write_skipped(out, profile);
	write_tree(out, "call_tree", &profile->calls);
	write_sampling(out, &profile->sampling);
	fputs(",\"warnings\":", out);
	json_texts(out, profile->warnings.lines, profile->warnings.count);
	fputs("}\n", out);
}
