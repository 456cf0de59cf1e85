/* Typed access to parsed JSON, for the decoders. What is wrong is noted, and reads as zero. */
#pragma once

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "profile/decode.h"

static inline void reject(struct decoder *decoder, const char *key)
{
	if (!decoder->bad_field)
		decoder->bad_field = key;
}

/* NULL if the field is null or missing, or `object` is no object. */
static inline json_object *field(json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static inline void require(struct decoder *decoder, json_object *object, const char *key)
{
	if (!field(object, key))
		reject(decoder, key);
}

static inline json_object *typed_field(struct decoder *decoder, json_object *object,
				       const char *key, json_type type)
{
	json_object *value = field(object, key);

	if (!value || json_object_is_type(value, type))
		return value;
	reject(decoder, key);
	return NULL;
}

static inline size_t length_of(json_object *array)
{
	return array ? json_object_array_length(array) : 0;
}

static inline const char *get_text(struct decoder *decoder, json_object *object, const char *key)
{
	return json_object_get_string(typed_field(decoder, object, key, json_type_string));
}

static inline bool get_bool(struct decoder *decoder, json_object *object, const char *key)
{
	return json_object_get_boolean(typed_field(decoder, object, key, json_type_boolean));
}

static inline double to_double(struct decoder *decoder, json_object *value, const char *key)
{
	bool is_number = json_object_is_type(value, json_type_int) ||
			 json_object_is_type(value, json_type_double);

	if (is_number && isfinite(json_object_get_double(value)))
		return json_object_get_double(value);
	if (value)
		reject(decoder, key);
	return 0;
}

static inline double get_double(struct decoder *decoder, json_object *object, const char *key)
{
	return to_double(decoder, field(object, key), key);
}

static inline double get_amount(struct decoder *decoder, json_object *object, const char *key)
{
	double amount = get_double(decoder, object, key);

	if (amount < 0)
		reject(decoder, key);
	return amount;
}

static inline uint64_t round_to_count(double value)
{
	if (value <= 0)
		return 0;
	return value < 0x1p64 ? (uint64_t)round(value) : UINT64_MAX;
}

/* Tools such as jq rewrite a large integer as a float. */
static inline uint64_t to_count(struct decoder *decoder, json_object *value, const char *key)
{
	double number = to_double(decoder, value, key);

	if (number < 0)
		reject(decoder, key);
	if (json_object_is_type(value, json_type_int))
		return json_object_get_uint64(value);
	return round_to_count(number);
}

static inline uint64_t get_count(struct decoder *decoder, json_object *object, const char *key)
{
	return to_count(decoder, field(object, key), key);
}

static inline uint64_t need_count(struct decoder *decoder, json_object *object, const char *key)
{
	require(decoder, object, key);
	return get_count(decoder, object, key);
}

static inline int get_int(struct decoder *decoder, json_object *object, const char *key)
{
	uint64_t value = get_count(decoder, object, key);

	if (value <= INT_MAX)
		return (int)value;
	reject(decoder, key);
	return 0;
}

static inline unsigned __int128 get_u128(struct decoder *decoder, json_object *object,
					 const char *key)
{
	unsigned __int128 value = 0;

	for (const char *digit = get_text(decoder, object, key); digit && *digit; digit++) {
		if (!isdigit((unsigned char)*digit) || __builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, *digit - '0', &value))
			reject(decoder, key);
	}
	return value;
}

static inline uint64_t get_address(struct decoder *decoder, json_object *object)
{
	const char *text = get_text(decoder, object, "address");
	char *end;

	if (!text)
		return 0;
	errno = 0;

	uint64_t address = strtoull(text, &end, 16);

	if (errno || *end || !isdigit((unsigned char)*text))
		reject(decoder, "address");
	return address;
}

static inline void get_strings(struct decoder *decoder, json_object *object, const char *key,
			       char ***texts, size_t *count)
{
	json_object *array = typed_field(decoder, object, key, json_type_array);

	for (size_t i = 0; i < length_of(array); i++) {
		json_object *item = json_object_array_get_idx(array, i);

		if (json_object_is_type(item, json_type_string))
			*ARRAY_APPEND(*texts, *count) = alloc_string(json_object_get_string(item));
		else
			reject(decoder, key);
	}
}

static inline void decode_each(struct decoder *decoder, json_object *object, const char *key,
			       void (*decode)(struct decoder *, json_object *))
{
	json_object *array = typed_field(decoder, object, key, json_type_array);

	for (size_t i = 0; i < length_of(array) && !decoder->bad_field; i++)
		decode(decoder, json_object_array_get_idx(array, i));
}

static inline bool spend_counters(struct decoder *decoder)
{
	if (decoder->counter_budget < decoder->profile->event_count) {
		reject(decoder, "counters");
		return false;
	}
	decoder->counter_budget -= decoder->profile->event_count;
	return true;
}
