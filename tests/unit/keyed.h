/* Profiles with keys, and with slow calls that --why has explained. */
#pragma once

#include "core/str.h"
#include "report.h"
#include "report/view/figure.h"

/* Its one function is foo. */
static inline struct profile keyed_profile(const char *keyed_by)
{
	struct profile profile = make_profile("");

	add_function(&profile, "foo")->keyed_by = alloc_string(keyed_by);
	return profile;
}

/* A further key of the last function, whose calls all took `ns` on a CPU. */
static inline void add_keyed(struct profile *profile, const char *text, uint64_t calls, uint64_t ns)
{
	struct profile_function *function = &profile->functions[profile->function_count - 1];
	struct profile_key *key = ARRAY_APPEND(function->keys, function->key_count);

	key->key = alloc_string(text);
	key->tally.counters = alloc_zeroed(profile->event_count, sizeof(struct stats));
	while (calls--) {
		ADD_CALL(profile, &key->tally, ns, ns);
		ADD_CALL(profile, &function->tally, ns, ns);
	}
}

/* The names are parted by spaces. */
static inline struct profile_stack stack_of(const char *names)
{
	struct profile_stack stack = { 0 };
	char *copy = alloc_string(names), *rest;

	for (char *name = strtok_r(copy, " ", &rest); name; name = strtok_r(NULL, " ", &rest))
		*ARRAY_APPEND(stack.names, stack.depth) = alloc_string(name);
	free(copy);
	return stack;
}

/* A slow call of foo's, with the key 7, from serve and main. */
static inline struct profile_call *add_explained(struct profile *profile, uint64_t wall_ns)
{
	struct profile_function *function = profile->functions;
	struct profile_call *call = ARRAY_APPEND(function->slowest, function->slowest_count);

	ADD_CALL(profile, &function->tally, wall_ns);
	call->counters = alloc_zeroed(profile->event_count, sizeof(*call->counters));
	call->counters[WALL] = wall_ns;
	call->key = alloc_string("7");
	*ARRAY_APPEND(call->values, call->value_count) =
		(struct profile_value){ alloc_string("str(arg0)"), alloc_string("SELECT\n1"),
					false };
	call->why = (struct profile_why){ .is_known = true, .stack = stack_of("foo serve main") };
	return call;
}

static inline void add_wait(struct profile_call *call, uint64_t ns, const char *reason,
			    uint64_t count, const char *names)
{
	*ARRAY_APPEND(call->why.waits, call->why.wait_count) =
		(struct profile_wait){ ns, alloc_string(reason), stack_of(names), count };
}

static inline void add_running(struct profile_call *call, uint64_t ns, const char *names)
{
	*ARRAY_APPEND(call->why.running, call->why.running_count) =
		(struct profile_running){ 1, ns, stack_of(names) };
}
