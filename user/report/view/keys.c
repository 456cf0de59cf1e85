#include "report/view/keys.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/number.h"
#include "core/str.h"
#include "core/text.h"

/* Larger numbers are mostly ids and addresses, whose order tells nothing. */
#define LARGEST_CODE 9999

bool function_is_keyed(const struct profile_function *function)
{
	return function->keyed_by || function->key_count;
}

bool key_is_other(const struct profile_key *key)
{
	return strcmp(key->key, KEY_OTHER) == 0;
}

const char *key_text(const char *key)
{
	return *key ? key : "\"\"";
}

char *key_label(const char *key)
{
	char *text = text_escape(key_text(key));

	if (text[0] != ' ' && text[strlen(text) - 1] != ' ')
		return text;

	char *quoted = alloc_printf("\"%s\"", text);

	free(text);
	return quoted;
}

struct named_value *values_of_call(const char *keyed_by, const struct profile_call *call,
				   size_t *count)
{
	struct named_value *values = alloc_zeroed(call->value_count + 1, sizeof(*values));
	bool needs_key = call->key;

	keyed_by = keyed_by ? keyed_by : "key";
	*count = 0;
	for (size_t i = 0; i < call->value_count; i++)
		needs_key &= strcmp(call->values[i].expression, keyed_by) != 0;
	if (needs_key)
		values[(*count)++] = (struct named_value){ keyed_by, call->key };
	for (size_t i = 0; i < call->value_count; i++)
		values[(*count)++] =
			(struct named_value){ call->values[i].expression, call->values[i].text };
	return values;
}

uint64_t tally_cost(const struct tally *tally, int event)
{
	const struct stats *stats = tally_stats(tally, event);

	return event == SORT_BY_CALLS ? tally->calls : stats ? stats->total : 0;
}

static int compare_costs(const void *left, const void *right, void *event)
{
	const struct profile_key *a = *(void *const *)left, *b = *(void *const *)right;
	uint64_t of_a = tally_cost(&a->tally, *(int *)event),
		 of_b = tally_cost(&b->tally, *(int *)event);

	if (key_is_other(a) != key_is_other(b))
		return key_is_other(a) - key_is_other(b);
	if (of_a != of_b)
		return of_a < of_b ? 1 : -1;
	if (a->tally.calls != b->tally.calls)
		return a->tally.calls < b->tally.calls ? 1 : -1;
	return strcmp(a->key, b->key);
}

const struct profile_key **keys_by_cost(const struct profile_function *function, int event)
{
	const struct profile_key **keys = alloc_zeroed(function->key_count, sizeof(void *));

	for (size_t i = 0; i < function->key_count; i++)
		keys[i] = &function->keys[i];
	qsort_r(keys, function->key_count, sizeof(void *), compare_costs, &event);
	return keys;
}

static double number_of(const struct profile_key *key)
{
	return number_is_integer(key->key) ? strtod(key->key, NULL) : INFINITY;
}

bool keys_are_powers(const struct profile_function *function)
{
	return function->keyed_by && starts_with(function->keyed_by, "log2(");
}

bool keys_form_a_scale(const struct profile_function *function)
{
	bool is_scale = true;

	if (keys_are_powers(function))
		return true;
	for (const struct profile_key *key = function->keys;
	     is_scale && key < function->keys + function->key_count; key++)
		is_scale = fabs(number_of(key)) <= LARGEST_CODE ||
			   is_among(key->key, STRINGS(KEY_UNREADABLE, KEY_NULL, KEY_NO_RETURN));
	return is_scale;
}

static int compare_numbers(const void *left, const void *right)
{
	const struct profile_key *a = *(void *const *)left, *b = *(void *const *)right;

	if (number_of(a) != number_of(b))
		return number_of(a) < number_of(b) ? -1 : 1;
	return strcmp(a->key, b->key);
}

void keys_sort_by_number(const struct profile_key **keys, size_t count)
{
	qsort(keys, count, sizeof(void *), compare_numbers);
}
