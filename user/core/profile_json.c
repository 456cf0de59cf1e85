#include "core/profile_json.h"

#include <inttypes.h>

#include "bucket.h"
#include "core/json.h"
#include "core/number.h"
#include "core/profile_fields.h"
#include "core/stats.h"
#include "core/text.h"

struct writer {
	FILE *out;
	const struct profile *profile;
	size_t event; /* within what is BY_EVENT */
	bool needs_comma;
};

/* Starts an object's field, or without a key, an array's item. A row's name needs no escapes. */
static void start(struct writer *writer, const struct field *field, const char *key)
{
	json_plain(writer->out, writer->needs_comma ? "," : "");
	writer->needs_comma = true;
	if (key && key == field->name) {
		json_plain(writer->out, "\"");
		json_plain(writer->out, key);
		json_plain(writer->out, "\":");
	} else if (key) {
		text_print_json(writer->out, key);
		json_plain(writer->out, ":");
	}
}

static void put_bracket(struct writer *writer, char bracket)
{
	putc_unlocked(bracket, writer->out);
	writer->needs_comma = bracket == '}' || bracket == ']';
}

static void write_histogram(FILE *out, const struct histogram *histogram)
{
	json_plain(out, "[");
	for (size_t i = 0; i < histogram->count; i++) {
		const struct histogram_bucket *bucket = &histogram->buckets[i];

		json_count(out, i ? "],[" : "[", bucket_low(bucket->index));
		json_count(out, ",", histogram_bucket_high(bucket->index));
		json_count(out, ",", bucket->count);
	}
	json_plain(out, histogram->count ? "]]" : "]");
}

static void write_path(FILE *out, const struct profile_tree *tree, const struct profile_path *path)
{
	if (path->parent == NO_PARENT)
		json_plain(out, "[null");
	else
		json_count(out, "[", path->parent);
	json_count(out, ",", path->frame);
	json_count(out, ",", path->task);
	for (size_t i = 0; i < tree->metric_count; i++)
		json_count(out, ",", path->values[i]);
	json_plain(out, "]");
}

void profile_write_value(FILE *out, const struct profile_value *value)
{
	if (value->is_number)
		json_plain(out, value->text);
	else
		text_print_json(out, value->text);
}

static void write_value(FILE *out, const struct field *field, const void *owner, const void *value)
{
	if (field->type == FIELD_PATH) {
		write_path(out, owner, value);
	} else if (field->type == FIELD_HISTOGRAM) {
		write_histogram(out, value);
	} else if (field->type == FIELD_TEXT) {
		text_print_json(out, *(char *const *)value);
	} else if (field->type == FIELD_DOUBLE) {
		double amount = *(const double *)value;

		number_print_double(out,
				    field->flags & COMPLEMENT ? number_round(1 - amount) : amount);
	} else if (field->type == FIELD_BOOL) {
		json_plain(out, *(const bool *)value ? "true" : "false");
	} else if (field->type == FIELD_U128) {
		json_plain(out, "\"");
		number_print_u128(out, field_load(field->type, value));
		json_plain(out, "\"");
	} else {
		uint64_t count = (uint64_t)field_load(field->type, value);

		if (field->flags & HEXADECIMAL)
			fprintf(out, "\"0x%" PRIx64 "\"", count);
		else
			json_count(out, "", field->flags & MICROSECONDS ? count / 1000 : count);
	}
}

static void write_fields(struct writer *writer, const struct field *fields, const void *owner);

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables, which hold no cycle */
static void write_item(struct writer *writer, const struct field *field, const void *owner,
		       size_t index, const char *key)
{
	union field_value computed;
	const void *value = field_value(field, owner, field_item(field, owner, index), &computed);

	if (value && field->flags & WITHIN_EPOCH &&
	    *(const uint64_t *)value <= writer->profile->counted_from_ns)
		value = NULL;
	if (!value && field->flags & OPTIONAL)
		return;
	start(writer, field, key);
	if (!value) {
		json_plain(writer->out, "null");
	} else if (field->flags & NUMBER_OR_TEXT) {
		profile_write_value(writer->out, value);
	} else if (field->fields) {
		put_bracket(writer, '{');
		write_fields(writer, field->fields, value);
		put_bracket(writer, '}');
	} else {
		write_value(writer->out, field, owner, value);
	}
}

static void write_array(struct writer *writer, const struct field *field, const void *owner)
{
	size_t length = field_length(field, owner, 0);
	bool is_by_name = field->flags & BY_NAME;

	if (field->flags & OPTIONAL && !field_array_is_set(field, owner))
		return;
	start(writer, field, field->name);
	put_bracket(writer, is_by_name ? '{' : '[');
	for (size_t i = 0; i < length; i++)
		write_item(writer, field, owner, i,
			   is_by_name ? *(char **)field_item(field, owner, i) : NULL);
	put_bracket(writer, is_by_name ? '}' : ']');
}

static void write_by_event(struct writer *writer, const struct field *field, const void *owner)
{
	if (field->name) {
		start(writer, field, field->name);
		put_bracket(writer, '{');
	}
	for (writer->event = 0; writer->event < writer->profile->event_count; writer->event++) {
		const struct profile_event *event = &writer->profile->events[writer->event];

		if (field_has_event(field, event)) {
			write_item(writer, field, owner, writer->event, event->name);
		} else {
			start(writer, field, event->name);
			json_plain(writer->out, "null");
		}
	}
	if (field->name)
		put_bracket(writer, '}');
}

static void write_fields(struct writer *writer, const struct field *fields, const void *owner)
{
	for (const struct field *field = fields; field->type; field++) {
		if (field->write)
			field->write(writer->out, owner);
		else if (field->flags & BY_EVENT)
			write_by_event(writer, field, owner);
		else if (field->name && field->shape == SHAPE_ARRAY)
			write_array(writer, field, owner);
		else if (field->name)
			write_item(writer, field, owner, writer->event, field->name);
		else if (field->fields && field->shape == SHAPE_SINGLE)
			write_fields(writer, field->fields, field_item(field, owner, 0));
	}
}
/* NOLINTEND(misc-no-recursion) */

void profile_write_json(FILE *out, const struct profile *profile)
{
	struct writer writer = { out, profile, .needs_comma = true };

	json_count(out, "{\"format\":\"pmbpf\",\"version\":", PROFILE_VERSION);
	write_fields(&writer, profile_fields, profile);
	json_plain(out, "}\n");
}
