#include "profile/comparable.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/events.h"
#include "core/log.h"
#include "core/lookup.h"
#include "core/text.h"

/* The steadiest first. Those after CPU time are for the library's profiles, which lack it. */
static const char *const default_events[] = {
	"instructions", "instructions:u", "cpu-ns", "cycles", "tsc", "wall-ns", "wall-tsc",
};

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
	} else if (event && (strcmp(event, "calls") == 0 || strcmp(event, "samples") == 0)) {
		log_error(
			EINVAL,
			"diff compares what one call costs, and always shows the number of calls; "
			"give --event one of: %s",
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

int comparable_event(const struct comparison_request *request, const char **event)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		if (request->profiles[side]->sampling.event &&
		    !request->profiles[side]->event_count)
			return log_error(EINVAL,
					 "%s holds samples, which do not tell what one call costs; "
					 "measure with --func or --hot, and --repeat 5",
					 request->names[side]);
	}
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

static bool have_same_arguments(const struct profile *old, const struct profile *new)
{
	bool is_same = old->command_count == new->command_count;

	for (size_t i = 1; is_same && i < old->command_count; i++)
		is_same = strcmp(old->command[i], new->command[i]) == 0;
	return is_same;
}

static void warn_of_profile(const char *name, const struct profile *profile,
			    const struct profile *other, struct notes *warnings)
{
	char *own_events = list_events(profile, other, false);

	if (*own_events)
		notes_add(warnings, "the events differ: only %s measured %s", name, own_events);
	free(own_events);
	if (profile->raw && !other->raw)
		notes_add(warnings, "only %s has the cost of measuring left in its figures", name);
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

void comparable_warn(const struct comparison_request *request, struct notes *warnings)
{
	const struct profile *old = request->profiles[SIDE_OLD], *new = request->profiles[SIDE_NEW];

	warn_of_machines(&old->machine, &new->machine, warnings);
	warn_if_different(warnings, "pmbpf's versions differ", old->pmbpf_version,
			  new->pmbpf_version);
	if (!have_same_arguments(old, new))
		notes_add(warnings, "the programs were given different arguments");
	warn_of_profile(request->names[SIDE_OLD], old, new, warnings);
	warn_of_profile(request->names[SIDE_NEW], new, old, warnings);
}
