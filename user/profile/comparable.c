#include "profile/comparable.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/events.h"
#include "core/log.h"
#include "core/lookup.h"
#include "core/str.h"
#include "core/text.h"
#include "profile/sample_evidence.h"
#include "profile/tree.h"

#define SAMPLES "samples"

/* The steadiest first. Those after CPU time are for the library's profiles, which lack it. */
static const char *const default_events[] = {
	"instructions", "instructions:u", "cpu-ns", "cycles", "tsc", "wall-ns", "wall-tsc",
};

/* Likewise. Whoever sampled the waits too wants to know of them. */
static const char *const sampled_events[] = { "wall-ns", "cpu-ns", "cycles", OFF_CPU_METRIC };

static bool both_measured(const struct comparison_request *request, const char *event)
{
	return profile_find_measured(request->profiles[SIDE_OLD], event) >= 0 &&
	       profile_find_measured(request->profiles[SIDE_NEW], event) >= 0;
}

/* The events that `profile` measured and, with `is_shared`, `other` did too; else that it did not.
 */
static char *list_events(const struct profile *profile, const struct profile *other, bool is_shared)
{
	struct text_buffer list;
	FILE *out = text_buffer_open(&list);
	const char *separator = "";

	for (size_t i = 0; i < profile->event_count; i++) {
		const struct profile_event *event = &profile->events[i];

		if (event->reason || (profile_find_measured(other, event->name) >= 0) != is_shared)
			continue;
		fprintf(out, "%s%s", separator, event->name);
		separator = ", ";
	}
	return text_buffer_close(&list);
}

static const char *why_unmeasured(const struct profile *profile, const char *event)
{
	for (size_t i = 0; i < profile->event_count; i++) {
		if (strcmp(profile->events[i].name, event) == 0)
			return profile->events[i].reason;
	}
	return event_kind_find(event) ? "-e did not ask for it" : "it has no event of that name";
}

static int refuse_event(const struct comparison_request *request, const char *event)
{
	const struct profile *old = request->profiles[SIDE_OLD], *new = request->profiles[SIDE_NEW];
	char *shared = list_events(old, new, true);
	char *of_old = list_events(old, old, true), *of_new = list_events(new, new, true);

	if (!*shared) {
		log_error(EINVAL,
			  "%s measured %s and %s measured %s; different events are never compared, "
			  "so measure both in the same way",
			  request->names[SIDE_OLD], *of_old ? of_old : "nothing",
			  request->names[SIDE_NEW], *of_new ? of_new : "nothing");
	} else if (event && (strcmp(event, "calls") == 0 || strcmp(event, SAMPLES) == 0)) {
		log_error(EINVAL,
			  "without samples, diff compares what one call costs, or with --total all "
			  "calls, and always shows their number; give --event one of: %s",
			  shared);
	} else if (event) {
		enum side side = profile_find_measured(old, event) < 0 ? SIDE_OLD : SIDE_NEW;

		log_error(EINVAL, "%s did not measure '%s' (%s); give --event one of: %s",
			  request->names[side], event,
			  why_unmeasured(request->profiles[side], event), shared);
	} else {
		log_error(EINVAL,
			  "the profiles share no instructions or time; give --event one of: %s",
			  shared);
	}
	free(shared);
	free(of_old);
	free(of_new);
	return -EINVAL;
}

static int choose_exact_event(const struct comparison_request *request, const char **event)
{
	if (request->event) {
		const struct event_kind *kind = event_kind_find(request->event);

		*event = kind ? kind->name : request->event;
		return both_measured(request, *event) ? 0 : refuse_event(request, *event);
	}
	for (size_t i = 0; i < ARRAY_SIZE(default_events); i++) {
		*event = default_events[i];
		if (both_measured(request, *event))
			return 0;
	}
	return refuse_event(request, NULL);
}

static bool both_sampled(const struct comparison_request *request, const char *event)
{
	return samples_have_event(&request->profiles[SIDE_OLD]->sampling.tree, event) &&
	       samples_have_event(&request->profiles[SIDE_NEW]->sampling.tree, event);
}

static int refuse_sampled_event(const struct comparison_request *request, const char *event)
{
	bool old_has_it = samples_have_event(&request->profiles[SIDE_OLD]->sampling.tree, event);
	bool needs_waits = is_among(event, STRINGS("wall-ns", OFF_CPU_METRIC));
	struct text_buffer shared;

	fputs(SAMPLES, text_buffer_open(&shared));
	for (size_t i = 0; i < ARRAY_SIZE(sampled_events); i++) {
		if (both_sampled(request, sampled_events[i]))
			fprintf(shared.stream, ", %s", sampled_events[i]);
	}
	log_error(EINVAL, "the samples of %s hold no '%s'; %sgive --event one of: %s",
		  request->names[old_has_it ? SIDE_NEW : SIDE_OLD], event,
		  needs_waits ? "sample both with --off-cpu, or " : "", text_buffer_close(&shared));
	free(shared.text);
	return -EINVAL;
}

static int refuse_unsampled(const struct comparison_request *request, enum side side)
{
	if (request->profiles[side]->sampling.event)
		return log_error(EINVAL,
				 "%s has no stacks to compare, or its runs were not all sampled in "
				 "the same way; sample each with the same options",
				 request->names[side]);
	return log_error(
		EINVAL,
		"%s holds no samples, so it cannot be compared with those of %s; make both "
		"with `pmbpf sample`, or both with --func and --repeat 5",
		request->names[side], request->names[!side]);
}

static int choose_sampled_event(const struct comparison_request *request, struct basis *basis)
{
	const struct profile_sampling *old = &request->profiles[SIDE_OLD]->sampling;
	const struct profile_sampling *new = &request->profiles[SIDE_NEW]->sampling;

	if (!old->tree.metric_count || !new->tree.metric_count)
		return refuse_unsampled(request, old->tree.metric_count ? SIDE_NEW : SIDE_OLD);
	basis->event = request->event;
	for (size_t i = 0; !basis->event && i < ARRAY_SIZE(sampled_events); i++)
		basis->event = both_sampled(request, sampled_events[i]) ? sampled_events[i] : NULL;
	if (!basis->event)
		basis->event = SAMPLES;
	if (!both_sampled(request, basis->event))
		return refuse_sampled_event(request, basis->event);
	basis->has_unlike_rates =
		strcmp(basis->event, SAMPLES) == 0 &&
		(old->frequency_hz != new->frequency_hz || strcmp(old->event, new->event) != 0);
	if (basis->has_unlike_rates && request->compares_totals)
		return log_error(
			EINVAL,
			"%s and %s were sampled by different events or at different rates, "
			"so their numbers of samples say nothing; sample both in the same "
			"way, or leave out --total",
			request->names[SIDE_OLD], request->names[SIDE_NEW]);
	return 0;
}

/* Exact calls say more, so samples are compared only if they are asked for, or are all there is. */
static bool compares_samples(const struct comparison_request *request)
{
	bool has_any = false, lacks_calls = false;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct profile *profile = request->profiles[side];

		has_any |= profile->sampling.event != NULL;
		lacks_calls |= profile->sampling.event && !profile->event_count;
	}
	return lacks_calls || (has_any && is_among(request->event, STRINGS(SAMPLES)));
}

bool comparable_is_from_library(const struct profile *profile)
{
	return profile->raw && profile_find_measured(profile, "cpu-ns") < 0;
}

/* Whether it counted from a program's start to its end. */
static bool holds_whole_runs(const struct profile *profile)
{
	return (profile->has_exit_status || comparable_is_from_library(profile)) &&
	       !profile->interval && !profile->resets;
}

static bool have_same_arguments(const struct profile *old, const struct profile *new)
{
	bool is_same = old->command_count == new->command_count;

	for (size_t i = 1; is_same && i < old->command_count; i++)
		is_same = strcmp(old->command[i], new->command[i]) == 0;
	return is_same;
}

int comparable_basis(const struct comparison_request *request, struct basis *basis)
{
	const struct profile *old = request->profiles[SIDE_OLD], *new = request->profiles[SIDE_NEW];

	*basis = (struct basis){
		.is_sampled = compares_samples(request),
		.is_per_second = !(holds_whole_runs(old) && holds_whole_runs(new)) &&
				 profile_counted_ns(old) && profile_counted_ns(new),
	};
	basis->does_same_work = !basis->is_per_second && have_same_arguments(old, new);
	if (request->compares_totals)
		basis->measure = MEASURE_TOTAL;
	else
		basis->measure = basis->is_sampled ? MEASURE_SHARE : MEASURE_CALL;

	int error = basis->is_sampled ? choose_sampled_event(request, basis)
				      : choose_exact_event(request, &basis->event);

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct profile *profile = request->profiles[side];

		basis->scales[side] = basis->is_per_second
					      ? 1e9 / (double)profile_counted_ns(profile)
					      : 1.0 / MAX(profile->run_count, 1);
		if (basis->has_unlike_rates)
			basis->scales[side] /= (double)MAX(profile->sampling.frequency_hz, 1);
	}
	return error;
}

const char *basis_period(const struct basis *basis)
{
	return basis->is_per_second ? "second" : "run";
}

/* In any order. */
static bool have_same_conditions(const struct profile_function *a, const struct profile_function *b)
{
	struct name_index known = { 0 };
	bool is_same = a->conditions.count == b->conditions.count;

	for (size_t i = 0; is_same && i < a->conditions.count; i++)
		name_index_add(&known, a->conditions.lines[i]);
	for (size_t i = 0; is_same && i < b->conditions.count; i++)
		is_same = name_index_find(&known, b->conditions.lines[i]) != LOOKUP_NONE;
	name_index_free(&known);
	return is_same;
}

static bool have_same_key(const struct profile_function *a, const struct profile_function *b)
{
	return a->keyed_by && b->keyed_by ? strcmp(a->keyed_by, b->keyed_by) == 0
					  : a->keyed_by == b->keyed_by;
}

static bool all_rows(const struct pair *pair, bool (*agree)(const struct profile_function *,
							    const struct profile_function *))
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (size_t i = 0; i < pair->sides[side].row_count; i++) {
			if (!agree(pair->sides[side].rows[i], pair_latest(pair)->rows[0]))
				return false;
		}
	}
	return true;
}

bool comparable_conditions(const struct pair *pair)
{
	return all_rows(pair, have_same_conditions);
}

bool comparable_keys(const struct pair *pair)
{
	return all_rows(pair, have_same_key);
}

static void warn_if_different(struct notes *warnings, const char *what, const char *old,
			      const char *new)
{
	if (old && new &&strcmp(old, new) != 0)
		notes_add(warnings, "%s: %s before, %s now", what, old, new);
}

static void warn_of_machines(const struct profile_machine *old, const struct profile_machine *new,
			     struct notes *warnings)
{
	warn_if_different(warnings, "the machines differ in their architecture", old->architecture,
			  new->architecture);
	warn_if_different(warnings, "the machines differ in their CPU", old->cpu, new->cpu);
	warn_if_different(warnings, "the machines differ in their kernel", old->kernel,
			  new->kernel);
	if (old->cpu_count && new->cpu_count && old->cpu_count != new->cpu_count)
		notes_add(warnings,
			  "the machines differ in their number of CPUs: %d before, %d now",
			  old->cpu_count, new->cpu_count);
}

static void warn_of_calls(const char *name, const struct profile *profile,
			  const struct profile *other, struct notes *warnings)
{
	char *own_events = list_events(profile, other, false);

	if (*own_events)
		notes_add(warnings, "the events differ: only %s measured %s", name, own_events);
	free(own_events);
	if (profile->raw && !other->raw)
		notes_add(warnings, "only %s has the cost of measuring left in its figures", name);
}

static void warn_of_profile(const char *name, const struct profile *profile,
			    const struct profile *other, struct notes *warnings)
{
	if (!profile->machine.kernel && other->machine.kernel)
		notes_add(warnings, "%s does not say which machine it is from", name);
	if (!profile->final)
		notes_add(warnings, "%s is of a run that had not ended", name);
	if (profile->has_exit_status && profile->exit_status)
		notes_add(warnings, "the program in %s ended with status %d", name,
			  profile->exit_status);
	if (profile->warnings.count)
		notes_add(warnings, "%s has warnings of its own, which `pmbpf report` shows", name);
}

void comparable_warn(const struct comparison_request *request, const struct basis *basis,
		     struct notes *warnings)
{
	const struct profile *old = request->profiles[SIDE_OLD], *new = request->profiles[SIDE_NEW];

	warn_of_machines(&old->machine, &new->machine, warnings);
	warn_if_different(warnings, "pmbpf's versions differ", old->pmbpf_version,
			  new->pmbpf_version);
	if (!have_same_arguments(old, new))
		notes_add(warnings, "the programs were given different arguments");
	if (basis->is_sampled)
		warn_if_different(warnings, "the sampled events differ", old->sampling.event,
				  new->sampling.event);
	if (basis->is_sampled && !request->event &&
	    (tree_find_metric(&old->sampling.tree, OFF_CPU_METRIC) < 0) !=
		    (tree_find_metric(&new->sampling.tree, OFF_CPU_METRIC) < 0))
		notes_add(warnings,
			  "only one profile was made with --off-cpu, so waits are not compared");
	if (basis->is_per_second && basis->measure == MEASURE_TOTAL)
		notes_add(warnings,
			  "totals are for one second, since a profile does not hold a program's "
			  "whole run; they compare well only under the same load");
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct profile *own = request->profiles[side],
				     *other = request->profiles[!side];

		if (!basis->is_sampled)
			warn_of_calls(request->names[side], own, other, warnings);
		warn_of_profile(request->names[side], own, other, warnings);
	}
}
