/* The arguments of --func and --span, parsed. Each remembers whether it has matched anything yet.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "symbols/names/option_set.h"

struct specs;

struct specs *specs_new(void);
void specs_free(struct specs *specs);
int specs_add(struct specs *specs, const char *text);
/* One spec a line, with comments. */
int specs_add_file(struct specs *specs, const char *path);
size_t specs_count(const struct specs *specs);
/* START,END. */
int specs_add_span(struct specs *specs, const char *text);
size_t specs_span_count(const struct specs *specs);

/* It belongs to the spec, the file of specs or the span that was added last; before any, to all. */
int specs_add_value(struct specs *specs, enum value_use use, const char *text);
bool specs_have_values(const struct specs *specs);
/* How many of them are a --show. */
size_t specs_show_values(const struct specs *specs);
/* Whether the value with that index belongs to a spec or a span that has matched nothing so far. */
bool specs_await_owner(const struct specs *specs, size_t option);

/*
 * How long specs_match() waits for a debug file from a server; at first, for ever. Once it has
 * waited in vain, it waits no more until this is called again. See image_awaits_download().
 */
#define PATIENCE_FOR_EVER_NS ((uint64_t)INT64_MAX)
void specs_set_patience(struct specs *specs, uint64_t timeout_ns);

/* Whether some spec has matched nothing so far. */
bool specs_any_unmatched(const struct specs *specs);
/* The spec with that index as it was typed, if it is one of those; else NULL. */
const char *specs_unmatched(const struct specs *specs, size_t index);
