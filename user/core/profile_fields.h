/*
 * The tables of the profile's structs, from which it is written, read, subtracted, merged and
 * freed. A new field is a member in profile.h and a row in profile_fields.c; docs/format.md and
 * docs/profile.schema.json describe it.
 */
#pragma once

#include "core/field.h"

extern const struct field profile_fields[], machine_fields[], event_fields[];
extern const struct field function_fields[], thread_fields[], key_fields[];
extern const struct field call_fields[], run_fields[];
extern const struct field tally_fields[], stats_fields[];
extern const struct field tree_fields[], frame_fields[], task_fields[];

/* The row of `profile_fields` for the functions. */
const struct field *profile_functions_field(void);
