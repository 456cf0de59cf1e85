#include "report/view/key_rows.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "report/view/keys.h"

struct adding {
	const struct profile *profile;
	const char *event;
	size_t most;
	struct rows *rows;
};

/* Takes over the name. Without a key, it is the row for the rest. */
static void add_row(struct rows *rows, const struct profile_function *function,
		    const struct profile_key *key, const struct tally *tally, char *name)
{
	struct row *row = rows_add_part(rows, function, tally, name);

	row->key = key;
	row->tally = key ? tally : NULL;
	if (!key) {
		/* Its name changes as keys come. */
		char *id = alloc_printf("rest%s", strchr(row->id, '\n'));

		free(row->id);
		row->id = id;
	}
	free(name);
}

static void add_rest(const struct adding *adding, const struct profile_function *function,
		     const struct profile_key **keys, size_t count)
{
	struct tally sum = { 0 };

	for (size_t i = 0; i < count; i++)
		tally_merge(&sum, &keys[i]->tally, adding->profile->event_count);
	add_row(adding->rows, function, NULL, &sum, alloc_printf("(%zu more keys)", count));
	tally_free(&sum, adding->profile->event_count);
}

static void add_keys(const struct adding *adding, const struct profile_function *function)
{
	const struct profile_key **keys =
		keys_by_cost(function, rows_sort_event(&adding->rows->columns));
	size_t count = 0, values = 0;

	/* In an interval, most keys may have had no call. */
	for (size_t i = 0; i < function->key_count; i++) {
		if (!rows_show_tally(&keys[i]->tally))
			continue;
		values += !key_is_other(keys[i]);
		keys[count++] = keys[i];
	}

	/* A row for the rest would save nothing on one key. */
	bool is_whole = values - 1 <= adding->most || !values || keys_are_powers(function);
	size_t shown = is_whole ? values : adding->most;

	if (is_whole && !adding->event && keys_form_a_scale(function))
		keys_sort_by_number(keys, values);
	for (size_t i = 0; i < count; i++) {
		if (i < shown || i >= values)
			add_row(adding->rows, function, keys[i], &keys[i]->tally,
				key_label(keys[i]->key));
		else if (i == shown)
			add_rest(adding, function, keys + shown, values - shown);
	}
	free(keys);
}

void key_rows_add(const struct profile *profile, const char *event, size_t most, struct rows *rows)
{
	struct rows before = *rows;
	const struct adding adding = { profile, event, most, rows };

	*rows = (struct rows){ .columns = before.columns };
	for (size_t i = 0; i < before.count; i++) {
		*ARRAY_APPEND(rows->items, rows->count) = before.items[i];
		if (!before.items[i].is_part && before.items[i].function->key_count)
			add_keys(&adding, before.items[i].function);
	}
	free(before.items);
}

void key_rows_add_all(struct rows *rows, const struct profile_function *function)
{
	add_keys(&(struct adding){ rows->columns.profile, NULL, SIZE_MAX, rows }, function);
}
