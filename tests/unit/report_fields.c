#include <json-c/json.h>

#include "core/events.h"
#include "fields.h"
#include "profile/interval.h"
#include "profile/read.h"

#define SEEDS 150

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables */
static void each_row(const struct field *fields, void (*visit)(const struct field *field))
{
	for (const struct field *field = fields; field && field->type; field++) {
		visit(field);
		each_row(field->fields, visit);
	}
}

static void expect(bool holds, const struct field *field, const char *complaint)
{
	if (!holds)
		fail_msg("\"%s\" %s", field->name ? field->name : "(no name)", complaint);
}

static json_object *schema;

static json_object *get(json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static bool lists(json_object *array, const char *text)
{
	for (size_t i = 0; array && i < json_object_array_length(array); i++) {
		const char *item = json_object_get_string(json_object_array_get_idx(array, i));

		if (item && text ? strcmp(item, text) == 0 : item == text)
			return true;
	}
	return false;
}

/* The schema of the values other than null. */
static json_object *resolve(json_object *node, bool *allows_null)
{
	json_object *type = get(node, "type"), *choices = get(node, "anyOf");

	if (get(node, "$ref"))
		return resolve(get(get(schema, "$defs"),
				   basename(json_object_get_string(get(node, "$ref")))),
			       allows_null);
	if (choices) {
		assert_string_equal(
			json_object_get_string(get(json_object_array_get_idx(choices, 1), "type")),
			"null");
		*allows_null = true;
		return resolve(json_object_array_get_idx(choices, 0), allows_null);
	}
	*allows_null |= lists(get(node, "enum"), NULL) ||
			(json_object_is_type(type, json_type_array) && lists(type, "null"));
	return node;
}

static json_object *check_type(const struct field *field, json_object *node, const char *wanted,
			       bool is_nullable)
{
	bool allows_null = false;

	expect(node, field, "is not in the schema");
	node = resolve(node, &allows_null);

	json_object *type = get(node, "type");

	if (json_object_is_type(type, json_type_array))
		type = json_object_array_get_idx(type, 0);

	const char *name = get(node, "enum") ? "string" : json_object_get_string(type);

	expect(name && strcmp(name, wanted) == 0, field, "has another type in the schema");
	expect(allows_null == is_nullable, field, "may be null in only one of row and schema");
	return node;
}

static void check_object(const struct field *fields, json_object *node);

static void check_item(const struct field *field, json_object *node, bool is_nullable)
{
	static const char *const types[] = {
		[FIELD_BOOL] = "boolean",  [FIELD_INT] = "integer",     [FIELD_U32] = "integer",
		[FIELD_U64] = "integer",   [FIELD_U128] = "string",     [FIELD_DOUBLE] = "number",
		[FIELD_TEXT] = "string",   [FIELD_HISTOGRAM] = "array", [FIELD_PATH] = "array",
		[FIELD_STRUCT] = "object",
	};

	if (field->flags & NUMBER_OR_TEXT) {
		expect(lists(get(node, "type"), "integer") && lists(get(node, "type"), "string"),
		       field, "has other types in the schema");
		return;
	}
	node = check_type(field, node, field->flags & HEXADECIMAL ? "string" : types[field->type],
			  is_nullable);
	if (field->fields)
		check_object(field->fields, node);
}

/* Takes each property that has a row out of `left`. */
static void check_rows(const struct field *fields, json_object *node, json_object *left)
{
	for (const struct field *field = fields; field->type; field++) {
		if (!field->name) {
			if (field->fields && field->shape == SHAPE_SINGLE)
				check_rows(field->fields, node, left);
			json_object_object_foreach(left, name, unused)
			{
				(void)unused;
				if (field->flags & BY_EVENT && event_kind_find(name))
					json_object_object_del(left, name);
			}
			continue;
		}

		json_object *property = get(left, field->name);
		bool is_required = lists(get(node, "required"), field->name);

		if (field->write)
			expect(property, field, "is not in the schema");
		else if (field->flags & (BY_EVENT | BY_NAME))
			check_item(field,
				   get(check_type(field, property, "object", false),
				       "additionalProperties"),
				   field->flags & BY_EVENT);
		else if (field->shape == SHAPE_ARRAY)
			check_item(field, get(check_type(field, property, "array", false), "items"),
				   false);
		else
			check_item(field, property, field->flags & (NULLABLE | SIGNED));
		expect(!(is_required && field->flags & OPTIONAL), field,
		       "may be left out, but the schema requires it");
		expect(is_required || !(field->flags & REQUIRED), field,
		       "is required, but not by the schema");
		json_object_object_del(left, field->name);
	}
}

static void check_object(const struct field *fields, json_object *node)
{
	json_object *left = NULL;

	assert_int_equal(json_object_deep_copy(get(node, "properties"), &left, NULL), 0);
	check_rows(fields, node, left);
	json_object_object_foreach(left, name, property)
	{
		if (!get(property, "const"))
			fail_msg("\"%s\" is in the schema, but has no row", name);
	}
	json_object_put(left);
}

static void the_schema_and_the_tables_have_the_same_fields_types_and_nulls(void **state)
{
	(void)state;
	schema = json_object_from_file("docs/profile.schema.json");
	assert_non_null(schema);
	check_object(profile_fields, schema);
	json_object_put(schema);
}

static void the_manual_lists_the_columns_of_csv_in_their_order(void **state)
{
	struct profile_event event = { .name = (char *)"EVENT" };
	char *written = render("csv", &(struct profile){ .events = &event, .event_count = 1 });
	char *manual = read_file("docs/format.md"), *line = strstr(manual, "\n## CSV\n");
	struct text_buffer listed;

	(void)state;
	assert_non_null(line);
	text_buffer_open(&listed);
	while ((line = strstr(line, "\n| `"))) {
		char *cell = line + 2, *rest;

		line = strchr(cell, '|');
		*line++ = '\0';
		for (char *title; (title = strtok_r(cell, " `,", &rest)); cell = NULL)
			fprintf(listed.stream, ",%s%s", *title == '.' ? "EVENT" : "", title);
	}
	fputs("\r\n", listed.stream);
	assert_string_equal(written, text_buffer_close(&listed) + 1);
	free(listed.text);
	free(manual);
	free(written);
}

static void check_rules(const struct field *field)
{
	bool is_array = field->shape == SHAPE_ARRAY, has_key = field->type == FIELD_TEXT;
	bool is_sum =
		field->type != FIELD_BOOL && field->type != FIELD_PATH && field->type != FIELD_TEXT;

	for (const struct field *row = field->fields; row && row->type; row++) {
		has_key |= row->flags & KEY;
		expect(field->interval != KEEP_LATER || row->interval == KEEP_LATER, row,
		       "has a rule for intervals, but its struct has none");
		expect(field->merge != KEEP_FIRST || row->merge == KEEP_FIRST, row,
		       "has a rule for merging, but its struct has none");
	}
	expect((field->type == FIELD_STRUCT) == !!field->fields, field, "has the wrong table");
	expect(field->interval != SUBTRACT || (is_sum && (!is_array || has_key)), field,
	       "cannot be subtracted");
	expect(field->interval != KEEP_NEW || (is_array && has_key), field, "has no keys");
	expect(field->merge != ADD || (is_array ? has_key : is_sum), field, "cannot be added");
	expect(field->merge != APPEND || is_array, field, "is no array");
	expect(field->merge != KEEP_LAST || field->shape == SHAPE_SINGLE, field, "is not single");
	expect(!(field->flags & KEY) || field->type <= FIELD_TEXT, field, "cannot be a key");
	expect(!field->column ||
		       (field->fields ? field->shape == SHAPE_PER_EVENT
				      : field->shape == SHAPE_SINGLE && field->type <= FIELD_TEXT),
	       field, "cannot be a column");
}

static void each_row_has_rules_that_suit_its_type(void **state)
{
	(void)state;
	each_row(profile_fields, check_rules);
}

/* The rows for which a value was compared. */
static const struct field *compared[1024];

static const struct field **place_of(const struct field *field)
{
	size_t i = 0;

	while (compared[i] && compared[i] != field)
		assert_true(++i < ARRAY_SIZE(compared));
	return &compared[i];
}

static void check_compared(const struct field *field)
{
	for (; field && field->type; field++) {
		if (!is_saved(field))
			continue;
		expect(*place_of(field), field, "never had a value");
		check_compared(field->fields);
	}
}

static bool are_equal(const struct field *field, const void *owner, const void *a, const void *b)
{
	const struct histogram *left = a, *right = b;
	const struct profile_path *path = a, *other = b;

	if (field->type == FIELD_TEXT)
		return strcmp(*(char *const *)a, *(char *const *)b) == 0;
	if (field->type == FIELD_PATH)
		return path->parent == other->parent && path->frame == other->frame &&
		       path->task == other->task &&
		       memcmp(path->values, other->values,
			      ((const struct profile_tree *)owner)->metric_count * 8) == 0;
	if (field->type != FIELD_HISTOGRAM)
		return memcmp(a, b, field->size) == 0;

	bool is_same = left->count == right->count;

	for (size_t i = 0; is_same && i < left->count; i++)
		is_same = left->buckets[i].index == right->buckets[i].index &&
			  left->buckets[i].count == right->buckets[i].count;
	return is_same;
}

static void compare_fields(const struct profile *profile, const struct field *fields, const void *a,
			   const void *b)
{
	for (const struct field *field = fields; field->type; field++) {
		size_t length = is_saved(field) ? field_length(field, a, profile->event_count) : 0;

		expect(field->shape != SHAPE_ARRAY || field_length(field, b, 0) == length, field,
		       "has another length");
		for (size_t i = 0; i < length; i++) {
			const void *left = field_item(field, a, i),
				   *right = field_item(field, b, i);
			union field_value computed;

			if (field->shape == SHAPE_PER_EVENT &&
			    !field_has_event(field, &profile->events[i]))
				continue;

			bool is_set = field_value(field, a, left, &computed);

			expect(is_set == !!field_value(field, b, right, &computed), field,
			       "is set in only one");
			if (!is_set)
				continue;
			*place_of(field) = field;
			if (field->fields)
				compare_fields(profile, field->fields, left, right);
			else
				expect(are_equal(field, a, left, right), field, "changed");
		}
	}
}
/* NOLINTEND(misc-no-recursion) */

static void every_saved_member_of_a_random_profile_is_read_back(void **state)
{
	(void)state;
	for (unsigned short seed = 0; seed < SEEDS; seed++) {
		struct profile made = make_random_profile(seed), reread;
		char *saved = render("json", &made);
		FILE *in = fmemopen(saved, strlen(saved), "r");

		if (profile_read_stream(in, "the random profile", &reread) != 0)
			fail_msg("seed %u gave %s", seed, saved);
		compare_fields(&made, profile_fields, &made, &reread);
		fclose(in);
		free(saved);
		profile_free(&made);
		profile_free(&reread);
	}
	check_compared(profile_fields);
}

/* The sanitizers find what is shared, once the profile that it came from is freed. */
static void a_copy_an_interval_and_a_sum_share_no_memory_with_their_sources(void **state)
{
	(void)state;
	for (unsigned short seed = 0; seed < SEEDS; seed++) {
		struct profile first = make_random_profile(seed), copy = first, intervals[2];
		struct profile second = make_random_profile(seed + 1);
		char *before = render("json", &first);

		for (const struct field *field = profile_fields; field->type; field++)
			field_unshare(field, &copy, copy.event_count);
		second.resets = first.resets;
		second.counted_from_ns = first.counted_from_ns;
		profile_interval(&first, &second, &intervals[0]);
		profile_interval(&first, &first, &intervals[1]);
		fields_merge(profile_fields, &second, &first, first.event_count);
		fields_merge(profile_fields, &second, &first, first.event_count);
		profile_free(&first);

		char *after = render("json", &copy);

		assert_string_equal(after, before);
		free(before);
		free(after);
		profile_free(&copy);
		profile_free(&second);
		profile_free(&intervals[0]);
		profile_free(&intervals[1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_schema_and_the_tables_have_the_same_fields_types_and_nulls),
		cmocka_unit_test(the_manual_lists_the_columns_of_csv_in_their_order),
		cmocka_unit_test(each_row_has_rules_that_suit_its_type),
		cmocka_unit_test(every_saved_member_of_a_random_profile_is_read_back),
		cmocka_unit_test(a_copy_an_interval_and_a_sum_share_no_memory_with_their_sources),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
