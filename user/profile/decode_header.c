#include <json-c/json_object_iterator.h>
#include <math.h>
#include <string.h>

#include "profile/fields.h"

static void decode_event(struct decoder *decoder, const char *name, json_object *object)
{
	struct profile *profile = decoder->profile;

	for (size_t i = 0; i < profile->event_count; i++) {
		if (strcmp(profile->events[i].name, name) == 0)
			return;
	}

	struct profile_event *event = ARRAY_APPEND(profile->events, profile->event_count);
	const char *reason = get_text(decoder, object, "reason");

	require(decoder, object, "measured");
	event->name = alloc_string(name);
	if (!get_bool(decoder, object, "measured"))
		event->reason = alloc_string(reason ? reason : "the profile gives no reason");
}

static void decode_events(struct decoder *decoder, json_object *root)
{
	static const char *const first[] = { "wall-ns", "cpu-ns", "off-cpu-ns" };
	json_object *events = typed_field(decoder, root, "events", json_type_object);

	if (!events || json_object_object_length(events) > DECODE_MAX_EVENTS) {
		reject(decoder, "events");
		return;
	}
	/* A pretty-printer may have sorted the keys. */
	for (size_t i = 0; i < ARRAY_SIZE(first); i++) {
		if (field(events, first[i]))
			decode_event(decoder, first[i], field(events, first[i]));
	}

	struct json_object_iterator end = json_object_iter_end(events);

	for (struct json_object_iterator at = json_object_iter_begin(events);
	     !json_object_iter_equal(&at, &end); json_object_iter_next(&at))
		decode_event(decoder, json_object_iter_peek_name(&at),
			     json_object_iter_peek_value(&at));
}

static void decode_probe_cost(struct decoder *decoder, json_object *object)
{
	struct profile *profile = decoder->profile;
	json_object *counters = typed_field(decoder, object, "counters", json_type_object);
	struct profile_probe_cost *probe =
		ARRAY_APPEND(profile->probe_costs, profile->probe_cost_count);

	require(decoder, object, "kind");
	probe->kind = alloc_string(get_text(decoder, object, "kind"));
	probe->cost = alloc_zeroed(profile->event_count, sizeof(*probe->cost));
	probe->noise = alloc_zeroed(profile->event_count, sizeof(*probe->noise));
	for (size_t i = 0; i < profile->event_count; i++) {
		json_object *counter = field(counters, profile->events[i].name);

		probe->cost[i] =
			field(counter, "cost") ? get_double(decoder, counter, "cost") : NAN;
		probe->noise[i] =
			field(counter, "noise") ? get_double(decoder, counter, "noise") : NAN;
	}
}

static void decode_module(struct decoder *decoder, json_object *object)
{
	struct profile *profile = decoder->profile;

	require(decoder, object, "path");
	*ARRAY_APPEND(profile->modules, profile->module_count) = (struct profile_module){
		.path = alloc_string(get_text(decoder, object, "path")),
		.build_id = alloc_string(get_text(decoder, object, "build_id")),
	};
}

static void decode_skipped(struct decoder *decoder, json_object *object)
{
	struct profile *profile = decoder->profile;

	require(decoder, object, "name");
	require(decoder, object, "reason");
	*ARRAY_APPEND(profile->skipped, profile->skipped_count) = (struct profile_skipped){
		.name = alloc_string(get_text(decoder, object, "name")),
		.module = alloc_string(get_text(decoder, object, "module")),
		.reason = alloc_string(get_text(decoder, object, "reason")),
	};
}

static void decode_pid(struct decoder *decoder, json_object *value)
{
	uint64_t pid = to_count(decoder, value, "pids");

	if (pid > INT_MAX)
		reject(decoder, "pids");
	*ARRAY_APPEND(decoder->profile->pids, decoder->profile->pid_count) = (int)pid;
}

static void decode_target(struct decoder *decoder, json_object *target)
{
	struct profile *profile = decoder->profile;

	get_strings(decoder, target, "command", &profile->command, &profile->command_count);
	profile->pid = get_int(decoder, target, "pid");
	profile->has_exit_status = field(target, "exit_status") != NULL;
	profile->exit_status = get_int(decoder, target, "exit_status");
	decode_each(decoder, target, "pids", decode_pid);
	profile->cgroup = alloc_string(get_text(decoder, target, "cgroup"));
}

void decode_header(struct decoder *decoder, json_object *root)
{
	struct profile *profile = decoder->profile;
	json_object *machine = typed_field(decoder, root, "machine", json_type_object);
	json_object *overhead = typed_field(decoder, root, "overhead", json_type_object);
	json_object *sampling = typed_field(decoder, root, "sampling", json_type_object);
	json_object *probe_costs = typed_field(decoder, root, "probe_costs", json_type_array);

	profile->final = get_bool(decoder, root, "final");
	profile->raw = get_bool(decoder, root, "raw");
	profile->elapsed_ns = get_count(decoder, root, "elapsed_ns");
	profile->is_stopped = get_bool(decoder, root, "stopped");
	profile->resets = get_count(decoder, root, "resets");
	profile->counted_from_ns = get_count(decoder, root, "counted_from_ns");
	profile->stopped_ns = get_count(decoder, root, "stopped_ns");
	profile->run_count = (uint32_t)get_int(decoder, root, "runs");
	profile->pmbpf_version = alloc_string(get_text(decoder, root, "pmbpf_version"));
	profile->machine = (struct profile_machine){
		.kernel = alloc_string(get_text(decoder, machine, "kernel")),
		.architecture = alloc_string(get_text(decoder, machine, "architecture")),
		.cpu = alloc_string(get_text(decoder, machine, "cpu")),
		.cpu_count = get_int(decoder, machine, "cpus"),
	};
	profile->overhead = (struct profile_overhead){
		.is_known = field(overhead, "slowdown") != NULL,
		.probes_ns = get_count(decoder, overhead, "probes_ns"),
		.slowdown = get_amount(decoder, overhead, "slowdown"),
		.budget = get_amount(decoder, overhead, "budget"),
	};
	decode_target(decoder, typed_field(decoder, root, "target", json_type_object));
	decode_each(decoder, root, "modules", decode_module);
	decode_each(decoder, root, "skipped", decode_skipped);
	get_strings(decoder, root, "warnings", &profile->warnings.lines, &profile->warnings.count);
	decode_events(decoder, root);
	for (size_t i = 0; i < length_of(probe_costs) && spend_counters(decoder); i++)
		decode_probe_cost(decoder, json_object_array_get_idx(probe_costs, i));
	decode_tree(decoder, root, "call_tree", "calls", &profile->calls);
	if (!sampling)
		return;
	require(decoder, sampling, "event");
	profile->sampling = (struct profile_sampling){
		.event = alloc_string(get_text(decoder, sampling, "event")),
		.frequency_hz = get_count(decoder, sampling, "frequency_hz"),
		.lost = get_count(decoder, sampling, "lost"),
		.cut = get_count(decoder, sampling, "cut"),
	};
	decode_tree(decoder, sampling, "tree", "samples", &profile->sampling.tree);
}
