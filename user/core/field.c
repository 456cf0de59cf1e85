#include "core/field.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/stats.h"

/* The profile is the largest struct, and a counter the most strictly aligned. */
static const _Alignas(struct stats) struct profile zeroes;
const void *const field_zeroes = &zeroes;

static void *at(const void *owner, size_t offset)
{
	return (char *)owner + offset;
}

static void **pointer_of(const struct field *field, const void *owner)
{
	return at(owner, field->offset);
}

static size_t *count_of(const struct field *field, const void *owner)
{
	return at(owner, field->count_offset);
}

static size_t fixed_length(const struct field *field, size_t event_count)
{
	return field->shape == SHAPE_PER_EVENT ? event_count : PERCENTILE_COUNT;
}

size_t field_length(const struct field *field, const void *owner, size_t event_count)
{
	if (field->shape == SHAPE_SINGLE)
		return field->size > 0;
	if (field->shape == SHAPE_ARRAY)
		return *count_of(field, owner);
	return *pointer_of(field, owner) ? fixed_length(field, event_count) : 0;
}

void *field_item(const struct field *field, const void *owner, size_t index)
{
	if (field->shape == SHAPE_SINGLE)
		return at(owner, field->offset);

	void *items = *pointer_of(field, owner);

	return items ? at(items, index * field->size) : (void *)field_zeroes;
}

unsigned __int128 field_load(enum field_type type, const void *item)
{
	if (type == FIELD_BOOL)
		return *(const bool *)item;
	if (type == FIELD_INT || type == FIELD_U32)
		return *(const uint32_t *)item;
	return type == FIELD_U64 ? *(const uint64_t *)item : *(const unsigned __int128 *)item;
}

void field_store(enum field_type type, void *item, unsigned __int128 value)
{
	if (type == FIELD_BOOL)
		*(bool *)item = value;
	else if (type == FIELD_INT || type == FIELD_U32)
		*(uint32_t *)item = (uint32_t)value;
	else if (type == FIELD_U64)
		*(uint64_t *)item = (uint64_t)value;
	else
		*(unsigned __int128 *)item = value;
}

static bool is_set(enum field_type type, const void *item)
{
	if (type == FIELD_INT)
		return *(const int *)item > 0;
	if (type == FIELD_DOUBLE)
		return *(const double *)item > 0;
	if (type == FIELD_TEXT)
		return *(char *const *)item;
	return type > FIELD_TEXT || field_load(type, item);
}

const void *field_value(const struct field *field, const void *owner, const void *item,
			union field_value *computed)
{
	if (field->shape == SHAPE_ARRAY)
		return item;
	if (field->set_type &&
	    !is_set(field->set_type, at(field->fields ? item : owner, field->set_offset)))
		return NULL;
	if (field->compute)
		return field->compute(owner, computed) ? computed : NULL;
	if (field->set_type || !(field->flags & (NULLABLE | OPTIONAL)))
		return item;
	return is_set(field->type, item) ? item : NULL;
}

bool field_array_is_set(const struct field *field, const void *owner)
{
	return *count_of(field, owner) ||
	       (field->set_type && is_set(field->set_type, at(owner, field->set_offset)));
}

void *field_append(const struct field *field, void *owner)
{
	void **items = pointer_of(field, owner);
	size_t index = (*count_of(field, owner))++;

	*items = alloc_one_more(*items, index, field->size);
	return at(*items, index * field->size);
}

void field_allocate(const struct field *field, void *owner, size_t event_count)
{
	*pointer_of(field, owner) = alloc_zeroed(fixed_length(field, event_count), field->size);
}

void field_clear(const struct field *field, void *owner)
{
	memset(at(owner, field->offset), 0,
	       field->shape == SHAPE_SINGLE ? field->size : sizeof(void *));
	if (field->shape == SHAPE_ARRAY)
		*count_of(field, owner) = 0;
}

static int compare_items(enum field_type type, size_t size, const void *left, const void *right)
{
	if (type != FIELD_TEXT)
		return memcmp(left, right, size);

	const char *a = *(char *const *)left, *b = *(char *const *)right;

	return strcmp(a ? a : "", b ? b : "");
}

struct matching {
	const struct field *array;
	size_t event_count;
};

/* Any order will do that brings equal keys together. */
static int compare_keys(const struct matching *matching, const void *a, const void *b)
{
	const struct field *array = matching->array;
	int order = array->fields ? 0 : compare_items(array->type, array->size, a, b);

	for (const struct field *key = array->fields; key && key->type && !order; key++) {
		if (!(key->flags & KEY))
			continue;

		size_t length = field_length(key, a, matching->event_count);
		size_t other = field_length(key, b, matching->event_count);

		order = (length > other) - (length < other);
		for (size_t i = 0; i < length && !order; i++)
			order = compare_items(key->type, key->size, field_item(key, a, i),
					      field_item(key, b, i));
	}
	return order;
}

static int compare_keys_and_places(const void *left, const void *right, void *matching)
{
	const char *a = *(void *const *)left, *b = *(void *const *)right;
	int order = compare_keys(matching, a, b);

	return order ? order : (a > b) - (a < b);
}

static void **sorted_items(struct matching *matching, const void *owner)
{
	size_t count = *count_of(matching->array, owner);
	void **items = alloc_zeroed(count, sizeof(*items));

	for (size_t i = 0; i < count; i++)
		items[i] = field_item(matching->array, owner, i);
	qsort_r(items, count, sizeof(*items), compare_keys_and_places, matching);
	return items;
}

void **field_match(const struct field *field, const void *from, const void *in, size_t event_count)
{
	struct matching matching = { field, event_count };
	size_t count = *count_of(field, from), offered_count = *count_of(field, in);
	void **found = alloc_zeroed(count, sizeof(*found));
	void **wanted = sorted_items(&matching, from), **offered = sorted_items(&matching, in);
	const char *first = field_item(field, from, 0);

	for (size_t i = 0, next = 0; i < count && next < offered_count;) {
		int order = compare_keys(&matching, wanted[i], offered[next]);

		if (order == 0)
			found[(size_t)((char *)wanted[i] - first) / field->size] = offered[next];
		i += order <= 0;
		next += order >= 0;
	}
	free(wanted);
	free(offered);
	return found;
}

static void *copy_of(const void *items, size_t count, size_t size)
{
	return items ? memcpy(alloc_zeroed(count, size), items, count * size) : NULL;
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables, which hold no cycle */
void field_unshare_item(const struct field *field, void *item, size_t event_count)
{
	struct histogram *histogram = item;

	if (field->type == FIELD_TEXT)
		*(char **)item = alloc_string(*(char **)item);
	if (field->type == FIELD_HISTOGRAM)
		histogram->buckets =
			copy_of(histogram->buckets, histogram->count, sizeof(*histogram->buckets));
	for (const struct field *inner = field->fields; inner && inner->type; inner++)
		field_unshare(inner, item, event_count);
}

void field_unshare(const struct field *field, void *owner, size_t event_count)
{
	size_t length = field_length(field, owner, event_count);

	if (field->shape != SHAPE_SINGLE)
		*pointer_of(field, owner) = copy_of(*pointer_of(field, owner), length, field->size);
	for (size_t i = 0; field->type >= FIELD_TEXT && i < length; i++) {
		struct profile_path *path = field_item(field, owner, i);

		if (field->type == FIELD_PATH)
			path->values =
				copy_of(path->values, ((struct profile_tree *)owner)->metric_count,
					sizeof(*path->values));
		else
			field_unshare_item(field, field_item(field, owner, i), event_count);
	}
}

static void free_item(const struct field *field, void *item, size_t event_count)
{
	if (field->type == FIELD_TEXT)
		free(*(char **)item);
	else if (field->type == FIELD_HISTOGRAM)
		free(((struct histogram *)item)->buckets);
	else if (field->type == FIELD_PATH)
		free(((struct profile_path *)item)->values);
	else if (field->fields)
		fields_free(field->fields, item, event_count);
}

void fields_free(const struct field *fields, void *owner, size_t event_count)
{
	for (const struct field *field = fields; field->type; field++) {
		size_t length =
			field->type < FIELD_TEXT ? 0 : field_length(field, owner, event_count);

		for (size_t i = 0; i < length; i++)
			free_item(field, field_item(field, owner, i), event_count);
		if (field->shape != SHAPE_SINGLE)
			free(*pointer_of(field, owner));
	}
}

static void merge_item(const struct field *field, void *whole, const void *part, size_t event_count)
{
	if (field->before_merge)
		field->before_merge(whole, part);
	if (field->merge == KEEP_LAST) {
		free_item(field, whole, event_count);
		field_unshare_item(field, memcpy(whole, part, field->size), event_count);
	} else if (field->fields) {
		fields_merge(field->fields, whole, part, event_count);
	} else if (field->type == FIELD_HISTOGRAM) {
		histogram_merge(whole, part);
	} else if (field->type == FIELD_DOUBLE) {
		*(double *)whole += *(const double *)part;
	} else if (field->type <= FIELD_U128) {
		field_store(field->type, whole,
			    field_load(field->type, whole) + field_load(field->type, part));
	}
}

static void merge_array(const struct field *field, void *whole, const void *part,
			size_t event_count)
{
	size_t length = *count_of(field, part);
	void **same = field->merge == ADD ? field_match(field, part, whole, event_count) : NULL;

	for (size_t i = 0; same && i < length; i++) {
		if (same[i])
			merge_item(field, same[i], field_item(field, part, i), event_count);
	}
	/* Only now, since the array moves as it grows. */
	for (size_t i = 0; i < length; i++) {
		if (same && same[i])
			continue;

		void *item = field_append(field, whole);

		memcpy(item, field_item(field, part, i), field->size);
		field_unshare_item(field, item, event_count);
	}
	free(same);
}

void fields_merge(const struct field *fields, void *whole, const void *part, size_t event_count)
{
	for (const struct field *field = fields; field->type; field++) {
		size_t length = field->merge ? field_length(field, part, event_count) : 0;

		if (length && field->shape == SHAPE_ARRAY) {
			merge_array(field, whole, part, event_count);
			continue;
		}
		if (length && !field_length(field, whole, event_count))
			field_allocate(field, whole, event_count);
		for (size_t i = 0; i < length; i++)
			merge_item(field, field_item(field, whole, i), field_item(field, part, i),
				   event_count);
	}
}
/* NOLINTEND(misc-no-recursion) */
