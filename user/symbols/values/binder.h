/*
 * Gives each function the rules for the --key, --where and --show that belong to it, and keeps
 * account of the functions that lack a value.
 */
#pragma once

#include "core/notes.h"
#include "symbols/names/specs.h"
#include "symbols/values/place.h"
#include "value.h"

#define VALUE_SLOTS (1 + MAX_SHOWN + MAX_CONDITIONS)

struct value_option;

/* The expressions of a function's rules, as they were typed. */
struct typed_values {
	const char *key; /* or NULL */
	const char *shown[MAX_SHOWN], *conditions[MAX_CONDITIONS];
	const struct value_option *options[VALUE_SLOTS]; /* the same, in that order */
};

/* What a probe must leave as it is, for some rules to be right. */
struct value_needs {
	uint64_t entry_registers;
	bool reads_return_value;
	bool reads_memory[2]; /* at the entry, and at the return */
};

struct binder;

struct binder *binder_new(const struct specs *specs);
void binder_free(struct binder *binder);
/* They last as long as the binder. */
struct value_tables *binder_tables(struct binder *binder);

/*
 * Takes those of `options`, and of the options for all, that can be read. A function has one place,
 * and a span has all its points. Returns 1 + the index of the rules, or 0 for none.
 */
uint32_t binder_bind(struct binder *binder, const char *name, const struct option_set *options,
		     const struct value_place *places, size_t place_count,
		     struct typed_values *typed);
/* The rules of one point of a span that has `rules`. 0 if that point lacks one of its values. */
uint32_t binder_bind_point(struct binder *binder, const struct value_place *place,
			   const struct typed_values *typed, uint32_t rules);
struct value_needs value_rules_need(const struct value_rules *rules, unsigned machine);

/*
 * Adds the reasons not to start: an option that none of its functions can take, or more options
 * than one can. With `can_wait`, a name that has matched nothing yet may still take it.
 */
void binder_check(const struct binder *binder, bool can_wait, struct notes *errors);
/* Adds a message for each option that some functions are measured without. */
void binder_explain(const struct binder *binder, struct notes *warnings);
