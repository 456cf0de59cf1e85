/* What is done with a value once its bytes are read: the same in the probes and in the hook. */
#pragma once

#include "value.h"

/* Of its magnitude; 0 stays 0. */
static inline __u64 value_round_down(__u64 number, int is_signed)
{
	int is_negative = is_signed && (__s64)number < 0;
	__u64 magnitude = is_negative ? -number : number;

	for (int shift = 1; shift < 64; shift *= 2)
		magnitude |= magnitude >> shift;
	magnitude -= magnitude >> 1;
	return is_negative ? -magnitude : magnitude;
}

/* From the sum or the last load to the number. */
static inline __u64 value_extract(const struct value_path *path, __u64 word)
{
	__u32 unused = (64 - path->bits) & 63;

	word = word >> (path->first_bit & 63) << unused;
	word = path->is_signed ? (__u64)((__s64)word >> unused) : word >> unused;
	return word ? word + path->displacement : 0;
}

/*
 * A text's hash starts as its length, with VALUE_TEXT_BYTES for one that is cut. It then takes each
 * 8 bytes in turn. `left` is how many bytes of the text remain, and is not 0.
 */
static inline __u64 value_hash_word(__u64 hash, __u64 word, __u32 left)
{
	if (left < sizeof(word))
		word &= (1ULL << 8 * left) - 1;
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
	return hash ^ hash >> 32;
}

/* A negative length, of 32 bits or of 64, commonly means that a text ends at its zero. */
static inline int value_length_counts(__u64 length)
{
	return length < 1U << 31;
}

#define GLOB_START 1

/* The text matches if the last state has a bit of `accepts`. From 0, it cannot. */
static inline __u64 glob_step(const struct value_glob *glob, __u64 state, __u8 byte)
{
	return (state << 1 & glob->advances[byte]) | (state & glob->loops);
}

/* `matches` is what the glob says, if the condition has one. No condition holds of no value. */
static inline int value_condition_holds(const struct value_condition *condition, __u32 state,
					__u64 number, int matches)
{
	__u64 sign = condition->reader.path.is_signed ? 1ULL << 63 : 0;
	__u32 outcome = (number ^ sign) < (condition->literal ^ sign) ? IS_LESS : IS_GREATER;

	if (state != VALUE_IS_NUMBER && state != VALUE_IS_TEXT && state != VALUE_IS_CUT_TEXT)
		return 0;
	if (condition->glob ? matches : number == condition->literal)
		outcome = IS_EQUAL;
	return (condition->outcomes & outcome) != 0;
}
