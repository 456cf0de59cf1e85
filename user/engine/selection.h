/* The functions and regions that are to be measured, and what the engines have said of each. */
#pragma once

#include "symbols/names/folding.h"
#include "symbols/names/match.h"
#include "symbols/values/binder.h"
#include "target/modules.h"

#define NO_ROW SIZE_MAX

struct span_spec;

struct selected {
	struct match match;
	struct folding folding;
	struct typed_values typed;
	const struct span_spec *span; /* NULL unless it is one */
	struct module *module;        /* of a span: that of its first point */
	char *file;                   /* looked up when a report first needs it */
	int line;
	bool has_looked_up_source;
	uint64_t chosen_at_ns; /* on the monotonic clock; 0 for one that the user has named */
	bool has_row, is_dropped;
};

/* Set the first five fields, and zero the others. A function's id is its index in two arrays. */
struct selection {
	struct specs *specs;
	const struct notes *regions; /* the names and globs of --region */
	bool skips_libraries;
	struct modules *modules;
	struct notes *warnings;

	struct selected *selected;
	struct plan_function *functions;
	size_t count;
	size_t *order; /* the ids of the rows, as they were first found measurable */
	size_t row_count;
	uint64_t drops;
	struct value_tables *values; /* NULL until some function has rules */
	struct binder *binder;       /* which owns those */
};

/* NULL if the function has none. For a span, they tell only what its values are like. */
static inline const struct value_rules *selection_rules(const struct selection *selection,
							uint32_t id)
{
	uint32_t rules = selection->functions[id].rules;

	return rules ? &selection->values->rules[rules - 1] : NULL;
}

/* Adds one function of a present module, and takes over the match. Returns its id. */
uint32_t selection_add(struct selection *selection, struct module *module, struct match *match);
/* Likewise for a region of the module. */
void selection_add_region(struct selection *selection, struct module *module,
			  const struct region *region);
/* Likewise for a span, which has no points yet. Its starts come first among the places. */
uint32_t selection_add_span(struct selection *selection, struct module *module,
			    const struct span_spec *span, const struct value_place *places,
			    size_t place_count);
/* Has the planner leave alone what those rules read. */
void selection_note_needs(struct selection *selection, uint32_t id, uint32_t rules);
/* NO_FUNCTION if it is not selected. */
uint32_t selection_find(const struct selection *selection, const struct module *module,
			uint64_t vaddr);
/* Takes a function out of all later plans and profiles. Its id stays taken. */
void selection_drop(struct selection *selection, size_t id);
/* The module's functions keep their figures, and get no more. */
void selection_forget(struct selection *selection, const struct module *module);
/* Reads which implementation each IFUNC has got. */
void selection_resolve_ifuncs(struct selection *selection, const struct procfs *procfs);
/* Call it after the engines have assessed the functions. */
void selection_note_assessment(struct selection *selection);

/* Adds a message for each reason that some function is not measured, or not in full. */
void selection_explain(const struct selection *selection, struct notes *messages);
/*
 * Sets the profile's functions, with no figures yet: all, or the named ones. Returns each id's
 * place among them, or NO_ROW. The caller frees that.
 */
size_t *selection_describe(struct selection *selection, bool only_named, struct profile *profile);
/* The specs stay the caller's. */
void selection_free(struct selection *selection);
