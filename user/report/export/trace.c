#include "report/export/trace.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/json.h"
#include "core/profile_json.h"
#include "core/text.h"
#include "report/view/caveats.h"
#include "report/view/figure.h"

#define MAX_REMEMBERED (1 << 16)
/* No thread has such an id. */
#define FIRST_COROUTINE_TRACK (1U << 22)
#define COROUTINE_TRACKS 1000000007U

/* To forget only makes an event come twice. */
static bool is_new(struct map *seen, struct key key)
{
	if (map_find(seen, key))
		return false;
	if (seen->count == MAX_REMEMBERED) {
		map_free(seen);
		*seen = (struct map){ 0 };
	}
	map_add(seen, key, sizeof(key));
	return true;
}

static void put_time(FILE *out, const char *key, uint64_t ns)
{
	json_count_field(out, key, ns / 1000);
	json_count(out, ".", ns / 100 % 10);
	json_count(out, "", ns / 10 % 10);
	json_count(out, "", ns % 10);
}

/* A coroutine's calls do not nest in those of its thread. */
static uint64_t track_of(const struct ended_call *ended)
{
	return ended->stack ? FIRST_COROUTINE_TRACK + ended->stack % COROUTINE_TRACKS
			    : (uint64_t)ended->call.tid;
}

static void open_event(struct trace *trace, FILE *out, const struct ended_call *ended,
		       const char *name, char phase)
{
	json_plain(out, trace->has_begun ? ",\n" : "{\"traceEvents\":[\n");
	trace->has_begun = true;
	json_plain(out, "{\"name\":");
	text_print_json(out, name);
	json_plain(out, ",\"ph\":\"");
	putc_unlocked(phase, out);
	json_count(out, "\",\"pid\":", (uint32_t)ended->pid);
	json_count_field(out, "tid", track_of(ended));
}

static void name_track(struct trace *trace, FILE *out, const struct ended_call *ended)
{
	const char *name = ended->stack ? "coroutine" : ended->call.thread_name;

	if (!name || !*name ||
	    !is_new(&trace->tracks, (struct key){ (uint64_t)ended->pid, track_of(ended) }))
		return;
	for (int is_process = 0; is_process <= (!ended->stack && ended->call.tid == ended->pid);
	     is_process++) {
		open_event(trace, out, ended, is_process ? "process_name" : "thread_name", 'M');
		fputs(",\"args\":", out);
		json_open(out, "name", name);
		fputs("}}", out);
	}
}

static void put_values(FILE *out, const struct profile_call *call)
{
	if (call->key)
		json_text_field(out, "key", call->key);
	for (size_t i = 0; i < call->value_count; i++) {
		fputc(',', out);
		text_print_json(out, call->values[i].expression);
		fputc(':', out);
		profile_write_value(out, &call->values[i]);
	}
}

static void put_figures(FILE *out, const struct profile *profile, const struct ended_call *ended)
{
	const struct profile_call *call = &ended->call;
	size_t known = ended->is_unwound ? UNWOUND_EVENTS : profile->event_count;

	for (size_t i = 0; call->counters && i < known && i < profile->event_count; i++) {
		if (profile->events[i].reason)
			continue;
		json_plain(out, ",");
		text_print_json(out, profile->events[i].name);
		json_count(out, ":", call->counters[i]);
	}
	if (ended->is_unwound) {
		fputs(",\"unwound\":true", out);
	} else if (call->has_split) {
		json_count_field(out, "queued-ns", call->run_queue_ns);
		json_count_field(out, "blocked-ns", call->blocked_ns);
	}
	if (call->is_incomplete)
		fputs(",\"incomplete\":true", out);
}

/* As a pair of events, so that the complete ones are exactly the calls. */
static void add_wait(struct trace *trace, FILE *out, const struct ended_call *ended,
		     const struct timed_wait *wait)
{
	if (!is_new(&trace->waits, (struct key){ track_of(ended), wait->started_ns }))
		return;
	open_event(trace, out, ended, wait->reason, 'B');
	put_time(out, "ts", wait->started_ns);
	fputs(",\"cat\":\"wait\",\"args\":{\"stack\":", out);
	json_texts(out, wait->stack.names, wait->stack.depth);
	fputs("}}", out);
	open_event(trace, out, ended, wait->reason, 'E');
	put_time(out, "ts", wait->started_ns + wait->ns);
	fputs(",\"cat\":\"wait\"}", out);
}

void trace_add_call(struct trace *trace, FILE *out, const struct profile *profile,
		    const struct ended_call *ended)
{
	name_track(trace, out, ended);
	open_event(trace, out, ended, ended->name, 'X');
	put_time(out, "ts", ended->started_ns);
	put_time(out, "dur", ended->ended_ns - ended->started_ns);
	json_plain(out, ended->is_span ? ",\"cat\":\"span\"" : ",\"cat\":\"call\"");
	json_count(out, ",\"args\":{\"thread\":", (uint32_t)ended->call.tid);
	put_values(out, &ended->call);
	put_figures(out, profile, ended);
	fputs("}}", out);
	for (size_t i = 0; i < ended->wait_count; i++)
		add_wait(trace, out, ended, &ended->waits[i]);
	trace->drawn++;
}

static uint64_t count_calls(const struct profile *profile)
{
	uint64_t calls = 0;

	for (size_t i = 0; i < profile->function_count; i++)
		calls += profile->functions[i].tally.calls;
	return calls;
}

void trace_warn(const struct trace *trace, const struct profile *profile, struct notes *warnings)
{
	uint64_t calls = count_calls(profile), seen = trace->drawn + trace->dropped;
	size_t throttled = caveats_count_throttled(profile);

	if (trace->dropped)
		notes_add(warnings,
			  "the timeline lacks %" PRIu64 " call%s that came faster than it could be "
			  "written; give --slower-than, or measure fewer functions",
			  trace->dropped, plural(trace->dropped));
	if (throttled)
		notes_add(warnings,
			  "the timeline has gaps: %zu function%s throttled, and had no probes for "
			  "part of the time",
			  throttled, throttled == 1 ? " was" : "s were");
	if (profile->stopped_ns)
		notes_add(warnings, "the timeline has gaps: counting was stopped for %s",
			  figure_duration((double)profile->stopped_ns).text);
	if (calls > seen && !profile->slower_than_ns && !profile->resets)
		notes_add(warnings,
			  "the timeline lacks %" PRIu64
			  " call%s whose end was not seen or not timed",
			  calls - seen, plural(calls - seen));
}

void trace_end(struct trace *trace, FILE *out, const struct profile *profile)
{
	fputs(trace->has_begun ? "" : "{\"traceEvents\":[", out);
	fputs("\n],\"displayTimeUnit\":\"ns\",\"otherData\":", out);
	json_open(out, "pmbpf_version", profile->pmbpf_version);
	json_count_field(out, "calls", count_calls(profile));
	json_count_field(out, "drawn", trace->drawn);
	json_count_field(out, "dropped", trace->dropped);
	json_count_field(out, "slower_than_ns", profile->slower_than_ns);
	fputs(",\"warnings\":", out);
	json_texts(out, profile->warnings.lines, profile->warnings.count);
	fputs("}}\n", out);
}

void trace_free(struct trace *trace)
{
	map_free(&trace->tracks);
	map_free(&trace->waits);
}

static uint64_t first_start_ns(const struct profile *profile)
{
	uint64_t first_ns = UINT64_MAX;

	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];

		for (size_t j = 0; j < function->slowest_count; j++) {
			if (function->slowest[j].started_unix_ns < first_ns)
				first_ns = function->slowest[j].started_unix_ns;
		}
	}
	return first_ns;
}

void trace_write(FILE *out, const struct profile *profile, const struct view_options *options)
{
	int wall = profile_find_measured(profile, "wall-ns");
	uint64_t first_ns = first_start_ns(profile);
	struct trace trace = { 0 };

	for (size_t i = 0; wall >= 0 && i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];

		for (size_t j = 0; j < function->slowest_count; j++) {
			const struct profile_call *call = &function->slowest[j];
			uint64_t started_ns = call->started_unix_ns - first_ns;

			if (options->slowest && j == options->slowest)
				break;
			trace_add_call(&trace, out, profile,
				       &(struct ended_call){
					       .name = function->name,
					       .pid = profile->pid,
					       .started_ns = started_ns,
					       .ended_ns = started_ns + call->counters[wall],
					       .is_span = function->is_span,
					       .call = *call,
				       });
		}
	}
	trace_end(&trace, out, profile);
	trace_free(&trace);
}
