/* The values of --key and --show, as every view orders and spells them. */
#pragma once

#include "core/profile.h"

/* In place of an event's index. */
#define SORT_BY_CALLS (-2)

/* What rows are sorted by: the event's total, or 0 without one. */
uint64_t tally_cost(const struct tally *tally, int event);

bool function_is_keyed(const struct profile_function *function);
bool key_is_other(const struct profile_key *key);
/* Never empty, since CSV and Prometheus take an empty key for none. */
const char *key_text(const char *key);
/* The same, escaped and allocated, and in quotes where a space at its end would not show. */
char *key_label(const char *key);

struct named_value {
	const char *name, *text;
};

/* A slow call's key, unless --show has it too, and its values. The caller frees the list. */
struct named_value *values_of_call(const char *keyed_by, const struct profile_call *call,
				   size_t *count);

/* The greatest total of that event first, but `[other]` last. The caller frees the list. */
const struct profile_key **keys_by_cost(const struct profile_function *function, int event);
/* Of two, as log2() gives them. */
bool keys_are_powers(const struct profile_function *function);
/* Whether the keys are sizes or codes, which read best in the order of their numbers. */
bool keys_form_a_scale(const struct profile_function *function);
/* What is no number comes last. */
void keys_sort_by_number(const struct profile_key **keys, size_t count);
