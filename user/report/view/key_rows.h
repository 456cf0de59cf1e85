/* The rows of --key, which go under their function's. */
#pragma once

#include "report/view/rows.h"

/* As many as a table shows of a function, unless they are powers of two. */
#define KEYS_IN_A_TABLE 20

/*
 * Gives each function of rows_build() rows for its `most` costliest keys by `event`, one for all
 * further keys, and one for `[other]`, so that they add up to it.
 */
void key_rows_add(const struct profile *profile, const char *event, size_t most, struct rows *rows);
/* Appends all of one function's keys. */
void key_rows_add_all(struct rows *rows, const struct profile_function *function);
