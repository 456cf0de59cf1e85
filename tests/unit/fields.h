/* Profiles made at random from the field tables, so that a new row needs no change here. */
#pragma once

#include <inttypes.h>
#include <limits.h>

#include "bucket.h"
#include "core/profile_fields.h"
#include "report.h"

struct maker {
	unsigned short seed[3];
	struct profile *profile;
};

static inline uint64_t below(struct maker *maker, uint64_t bound)
{
	return (uint64_t)nrand48(maker->seed) % bound;
}

/* Small ones are as likely as large ones. */
static inline uint64_t any_count(struct maker *maker)
{
	uint64_t bits = 0;

	for (int i = 0; i < 4; i++)
		bits = bits << 16 | below(maker, 1 << 16);
	return bits >> below(maker, 64);
}

static inline char *any_text(struct maker *maker)
{
	static const char *const pieces[] = { "", "a", "\"", "\\", "\n", "]}", "関", "\x1b", ",=" };
	const char *first = pieces[below(maker, ARRAY_SIZE(pieces))];

	return alloc_printf("%s%s", first, pieces[below(maker, ARRAY_SIZE(pieces))]);
}

/* Whether JSON holds the member as its row says. report_lines.c has those with a layout of their
 * own. */
static inline bool is_saved(const struct field *field)
{
	bool is_inline = field->fields && field->shape == SHAPE_SINGLE;

	return field->size && !field->write &&
	       (field->name || is_inline || field->flags & BY_EVENT);
}

static inline void make_value(struct maker *maker, const struct field *field, void *item)
{
	uint64_t count = any_count(maker);

	if (field->type == FIELD_TEXT)
		*(char **)item = any_text(maker);
	else if (field->flags & COMPLEMENT)
		*(double *)item = (double)(count % 1025) / 1024;
	else if (field->type == FIELD_DOUBLE)
		*(double *)item = (double)count / 7 - (field->flags & SIGNED ? 1000 : 0);
	else if (field->type == FIELD_BOOL)
		*(bool *)item = count % 2;
	else if (field->type == FIELD_INT || field->type == FIELD_U32)
		*(int *)item = (int)(count % INT_MAX);
	else if (field->type == FIELD_U64)
		*(uint64_t *)item = field->flags & MICROSECONDS ? count / 1000 * 1000 : count;
	else if (field->type == FIELD_U128)
		*(unsigned __int128 *)item = (unsigned __int128)count * any_count(maker);
	for (count %= 4; field->type == FIELD_HISTOGRAM && count; count--)
		histogram_add(item, bucket_of(any_count(maker)), below(maker, 1000));
}

static inline void make_paths(struct maker *maker, struct profile_tree *tree, const char *counted)
{
	if (!tree->metric_count)
		*ARRAY_APPEND(tree->metrics, tree->metric_count) = NULL;
	free(tree->metrics[0]);
	tree->metrics[0] = alloc_string(counted);
	for (uint32_t i = 0; tree->frame_count && tree->task_count && i < 5; i++) {
		struct profile_path *path = ARRAY_APPEND(tree->paths, tree->path_count);

		path->parent = i && below(maker, 3) ? (uint32_t)below(maker, i) : NO_PARENT;
		path->frame = (uint32_t)below(maker, tree->frame_count);
		path->task = path->parent == NO_PARENT ? (uint32_t)below(maker, tree->task_count)
						       : tree->paths[path->parent].task;
		path->values = alloc_zeroed(tree->metric_count, sizeof(*path->values));
		for (size_t j = 0; j < tree->metric_count; j++)
			path->values[j] = any_count(maker) / 16;
	}
}

static inline void number_runs(struct maker *maker, struct profile_run *runs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		runs[i].index = (uint32_t)i;
	if (maker->profile->run_count < count)
		maker->profile->run_count = (uint32_t)count;
}

static inline void make_values(struct maker *maker, struct profile_call *call)
{
	for (size_t i = 0; i < call->value_count; i++) {
		struct profile_value *value = &call->values[i];
		uint64_t number = any_count(maker);

		value->expression = alloc_printf("str(\"%zu\")", i);
		if (!value->is_number)
			continue;
		free(value->text);
		value->text = below(maker, 2) ? alloc_printf("%" PRIu64, ~number)
					      : alloc_printf("%" PRId64, (int64_t)~number);
	}
}

/* What docs/format.md asks of a profile beyond the types of its fields. */
static inline void make_valid(struct maker *maker, const struct field *fields, void *item)
{
	struct profile_function *function = item;
	struct profile_key *key = item;

	if (fields == function_fields)
		number_runs(maker, function->runs, function->run_count);
	if (fields == key_fields)
		number_runs(maker, key->runs, key->run_count);
	if (fields == call_fields)
		make_values(maker, item);
	if (fields == function_fields &&
	    function->counted_from_ns <= maker->profile->counted_from_ns)
		function->counted_from_ns = 0;
	if (fields == tree_fields)
		make_paths(maker, item, item == &maker->profile->calls ? "calls" : "samples");
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tables */
static inline void make_fields(struct maker *maker, const struct field *fields, void *owner)
{
	size_t event_count = maker->profile->event_count;

	for (const struct field *field = fields; field->type; field++) {
		if (!is_saved(field) || field->fields == event_fields || field->type == FIELD_PATH)
			continue;
		if (field->flags & (NULLABLE | OPTIONAL) && !below(maker, 4))
			continue;
		if (field->shape == SHAPE_PER_EVENT)
			field_allocate(field, owner, event_count);
		for (uint64_t i = below(maker, 4); field->shape == SHAPE_ARRAY && i; i--)
			field_append(field, owner);
		for (size_t i = 0; i < field_length(field, owner, event_count); i++) {
			if (field->fields)
				make_fields(maker, field->fields, field_item(field, owner, i));
			else
				make_value(maker, field, field_item(field, owner, i));
		}
		if (field->set_type == FIELD_BOOL)
			*((bool *)owner + field->set_offset) = true;
	}
	make_valid(maker, fields, owner);
}

static inline struct profile make_random_profile(unsigned short seed)
{
	struct profile profile = make_profile("-cycles,a \"b\"");
	struct maker maker = { { 0x330e, seed, seed }, &profile };

	free(profile.command[--profile.command_count]);
	make_fields(&maker, profile_fields, &profile);
	return profile;
}
