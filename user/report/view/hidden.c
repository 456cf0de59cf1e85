#include "report/view/hidden.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/lookup.h"
#include "core/phrase.h"
#include "core/shorten.h"
#include "core/text.h"
#include "profile/tree_flat.h"
#include "report/view/causes.h"
#include "report/view/rows.h"

/* How many functions get a note of their own. */
#define MOST_EXPLAINED 5
#define FEW_NAMES 3
#define FILE_WIDTH 32

/* The functions that one name or one glob selected. */
struct group {
	size_t size;
	const struct profile_function *called; /* one of them; or NULL */
	bool may_be_called;                    /* that, or a throttled one */
};

/* Zeroed, it is empty. */
struct groups {
	struct name_index index;
	struct group *items;
	size_t count;
};

/* Each function without a row is in one of the lists, under a silent glob, or has its own note. */
struct hidden {
	const struct profile *profile;
	struct caveats *caveats;
	enum caveat_kind kind;
	const char *when; /* " in this interval", which is cause enough; or "" */
	struct groups names, globs;
	size_t explained, uncalled;
	struct function_list throttled, variants, named, globbed;
	bool has_inlinable; /* among `named` and the silent globs' matches */
};

static struct group *group_of(struct groups *groups, const char *text)
{
	size_t index = name_index_find(&groups->index, text);

	if (index != LOOKUP_NONE)
		return &groups->items[index];
	name_index_add(&groups->index, text);
	return ARRAY_APPEND(groups->items, groups->count);
}

static void join(struct group *group, const struct profile_function *function)
{
	group->size++;
	group->may_be_called |= rows_show(function) || function->estimate.unobserved > 0;
	if (function->tally.calls && !group->called)
		group->called = function;
}

static void groups_free(struct groups *groups)
{
	name_index_free(&groups->index);
	free(groups->items);
}

/* A profile that does not say what selected a function has it count as named. */
static bool was_named(const struct profile_function *function)
{
	return function->named_as || !function->globs.count;
}

static void form_groups(struct hidden *hidden)
{
	for (size_t i = 0; i < hidden->profile->function_count; i++) {
		const struct profile_function *function = &hidden->profile->functions[i];

		if (!function->is_region)
			join(group_of(&hidden->names, or_empty(function->name)), function);
		if (!function->is_region && function->named_as)
			join(group_of(&hidden->names, function->named_as), function);
		for (size_t j = 0; j < function->globs.count; j++)
			join(group_of(&hidden->globs, function->globs.lines[j]), function);
	}
}

static bool has_silent_glob(struct hidden *hidden, const struct profile_function *function)
{
	for (size_t i = 0; i < function->globs.count; i++) {
		if (!group_of(&hidden->globs, function->globs.lines[i])->may_be_called)
			return true;
	}
	return false;
}

static const struct profile_function *called_variant(struct hidden *hidden,
						     const struct profile_function *function)
{
	if (function->is_region)
		return NULL;

	const struct profile_function *called =
		group_of(&hidden->names, or_empty(function->name))->called;

	return called || !function->named_as ? called
					     : group_of(&hidden->names, function->named_as)->called;
}

static bool explain_alone(struct hidden *hidden, const struct profile_function *function,
			  bool is_sampled)
{
	char *cause = !*hidden->when && hidden->explained < MOST_EXPLAINED
			      ? cause_of_function(hidden->profile, function, is_sampled,
						  &hidden->caveats->told)
			      : NULL;

	if (!cause)
		return false;

	char *name = caveat_function(hidden->profile, function);

	caveats_add(hidden->caveats, hidden->kind, "", "%s was not called.%s", name, cause);
	hidden->explained++;
	free(name);
	free(cause);
	return true;
}

static void sort_in(struct hidden *hidden, const struct profile_function *function, bool is_sampled)
{
	bool is_named = was_named(function);

	if (function->estimate.unobserved > 0) {
		function_list_add(&hidden->throttled, function);
		return;
	}
	hidden->uncalled++;
	if (!is_named && !has_silent_glob(hidden, function))
		function_list_add(&hidden->globbed, function);
	else if (is_named && called_variant(hidden, function))
		function_list_add(&hidden->variants, function);
	else if (!is_named || !explain_alone(hidden, function, is_sampled)) {
		hidden->has_inlinable |= !function->is_region && !function->is_span;
		if (is_named)
			function_list_add(&hidden->named, function);
	}
}

static void sort_all(struct hidden *hidden)
{
	const struct profile *profile = hidden->profile;
	struct flat_row *samples = tree_samples_of_functions(profile);
	struct name_index skipped = { 0 };

	for (size_t i = 0; i < profile->skipped_count; i++)
		name_index_add(&skipped, or_empty(profile->skipped[i].name));
	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];
		bool is_skipped =
			!function->named_as &&
			name_index_find(&skipped, or_empty(function->name)) != LOOKUP_NONE;

		if (!rows_show(function) && !is_skipped)
			sort_in(hidden, function, samples && samples[i].total);
	}
	name_index_free(&skipped);
	free(samples);
}

static const char *was_or_were(size_t count)
{
	return count == 1 ? "was" : "were";
}

static void print_silent_globs(const struct hidden *hidden, FILE *out)
{
	char *globs[MOST_LISTED_FUNCTIONS];
	size_t count = 0, total = 0;

	for (size_t i = 0; i < hidden->globs.count; i++) {
		const struct group *group = &hidden->globs.items[i];

		if (group->may_be_called || total++ >= ARRAY_SIZE(globs))
			continue;

		char *glob = shorten_middle(hidden->globs.index.names[i], FILE_WIDTH);

		globs[count++] = alloc_printf("'%s' (%zu function%s)", glob, group->size,
					      plural(group->size));
		free(glob);
	}
	if (!total)
		return;

	char *list = phrase_list(globs, count, total, "or");

	fprintf(out, "%sNothing that matches %s was called%s.", ftell(out) ? " " : "", list,
		hidden->when);
	free(list);
}

static void note_named(const struct hidden *hidden)
{
	struct text_buffer text;
	FILE *out = text_buffer_open(&text);
	char *names = caveat_functions(hidden->profile, &hidden->named, MOST_LISTED_FUNCTIONS);

	if (hidden->named.count)
		fprintf(out, "%s %s not called%s.", names, was_or_were(hidden->named.count),
			hidden->when);
	print_silent_globs(hidden, out);
	if (*text_buffer_close(&text)) {
		char *causes = *hidden->when ? NULL
					     : causes_of_run(hidden->profile, hidden->has_inlinable,
							     &hidden->caveats->told);

		caveats_add(hidden->caveats, hidden->kind, "", "%s%s", text.text, or_empty(causes));
		free(causes);
	}
	free(text.text);
	free(names);
}

static void note_variants(struct hidden *hidden)
{
	const struct function_list *list = &hidden->variants;

	if (!list->count)
		return;

	struct function_list all = { { called_variant(hidden, list->first[0]) }, 1 };
	char *labels[MOST_LISTED_FUNCTIONS];

	for (size_t i = 0; i < MIN(list->count, FEW_NAMES); i++)
		function_list_add(&all, list->first[i]);

	size_t count = caveat_labels(hidden->profile, &all, all.count, labels);
	char *other = labels[0], *names = phrase_list(labels + 1, count - 1, list->count, "and");

	caveats_add(hidden->caveats, hidden->kind, "", "%s %s not called%s, but %s %s.", names,
		    was_or_were(list->count), hidden->when,
		    list->count == 1 ? "another function of that name was:"
				     : "other functions of the same name were, such as",
		    other);
	free(other);
	free(names);
}

static void note_globbed(const struct hidden *hidden)
{
	size_t count = hidden->globbed.count;

	if (!count)
		return;

	bool are_few = count <= FEW_NAMES;
	char *names = caveat_functions(hidden->profile, &hidden->globbed, FEW_NAMES);

	caveats_add(hidden->caveats, hidden->kind, "",
		    "%zu function%s that a glob matched %s not called%s%s%s.", count, plural(count),
		    was_or_were(count), hidden->when, are_few ? ": " : "; JSON and CSV list them",
		    are_few ? names : "");
	free(names);
}

static void note_throttled(const struct hidden *hidden)
{
	if (!hidden->throttled.count)
		return;

	char *names = caveat_functions(hidden->profile, &hidden->throttled, FEW_NAMES);

	caveats_add(
		hidden->caveats, hidden->kind, "",
		"No call of %s was seen%s, but the probes were throttled, so there may have been "
		"some.",
		names, hidden->when);
	free(names);
}

static void note_never_counted(const struct profile *profile, const char *when,
			       struct caveats *caveats)
{
	struct function_list all = { 0 };

	for (size_t i = 0; i < profile->function_count; i++)
		function_list_add(&all, &profile->functions[i]);

	char *names = caveat_functions(profile, &all, FEW_NAMES);

	caveats_add(caveats, CAVEAT_NO_CALLS, "no calls",
		    "No call of %s was counted, because counting was never switched on%s; SIGUSR1 "
		    "does that.",
		    names, *when || !profile->resets ? when : " after the reset");
	free(names);
}

static void label_first(struct hidden *hidden)
{
	for (size_t i = 0; hidden->uncalled && i < hidden->caveats->count; i++) {
		struct caveat *note = &hidden->caveats->items[i];

		if (note->kind == hidden->kind) {
			note->label = figure_printf("%zu not called", hidden->uncalled);
			return;
		}
	}
}

static void note_uncalled(const struct profile *profile, bool repeats, struct caveats *caveats)
{
	bool has_rows = false;

	for (size_t i = 0; i < profile->function_count; i++)
		has_rows |= rows_show(&profile->functions[i]);

	struct hidden hidden = {
		.profile = profile,
		.caveats = caveats,
		.kind = has_rows ? CAVEAT_UNCALLED : CAVEAT_NO_CALLS,
		.when = profile->interval && profile->interval_start_ns ? " in this interval" : "",
	};

	if (!has_rows && profile->stopped_ns && !profile_counted_ns(profile)) {
		note_never_counted(profile, hidden.when, caveats);
	} else if (repeats && !has_rows) {
		caveats_add(caveats, CAVEAT_NO_CALLS, "no calls",
			    "No call was %s in this interval.",
			    caveats_count_throttled(profile) ? "seen" : "made");
	} else if (!repeats) {
		form_groups(&hidden);
		sort_all(&hidden);
		note_named(&hidden);
		note_variants(&hidden);
		note_throttled(&hidden);
		note_globbed(&hidden);
		label_first(&hidden);
		groups_free(&hidden.names);
		groups_free(&hidden.globs);
	}
}

static int compare_skipped(const void *left_item, const void *right_item, void *list)
{
	size_t a = *(const size_t *)left_item, b = *(const size_t *)right_item;
	const struct profile_skipped *skipped = list;
	int order = strcmp(or_empty(skipped[a].reason), or_empty(skipped[b].reason));

	if (!order)
		order = strcmp(or_empty(skipped[a].module), or_empty(skipped[b].module));
	return order ? order : (a > b) - (a < b);
}

/* "a, b in prog; c in libc.so.6", of those that have the first one's reason. Returns how many. */
static size_t print_skipped(FILE *out, const struct profile_skipped *skipped, const size_t *order,
			    char *const *names, size_t count)
{
	for (size_t i = 0;; i++) {
		const struct profile_skipped *item = &skipped[order[i]];
		const struct profile_skipped *next = &skipped[order[MIN(i + 1, count - 1)]];
		bool is_last =
			next == item || strcmp(or_empty(next->reason), or_empty(item->reason)) != 0;
		bool ends_module =
			is_last || strcmp(or_empty(next->module), or_empty(item->module)) != 0;
		char *file = shorten_file(basename(or_empty(item->module)), FILE_WIDTH);

		fputs(names[order[i]], out);
		if (ends_module && *file)
			fprintf(out, " in %s", file);
		free(file);
		if (is_last)
			return i + 1;
		fputs(ends_module ? "; " : ", ", out);
	}
}

static void note_skipped(const struct profile *profile, struct caveats *caveats)
{
	size_t count = profile->skipped_count, *order = alloc_zeroed(count, sizeof(*order));
	char **fitted = alloc_zeroed(count, sizeof(*fitted));
	struct figure label = figure_printf("%zu hot function%s left out", count, plural(count));

	for (size_t i = 0; i < count; i++) {
		order[i] = i;
		fitted[i] = alloc_string(or_empty(profile->skipped[i].name));
	}
	caveat_fit_names(fitted, count);
	qsort_r(order, count, sizeof(*order), compare_skipped, profile->skipped);
	for (size_t first = 0, length; first < count; first += length) {
		struct text_buffer names;

		length = print_skipped(text_buffer_open(&names), profile->skipped, order + first,
				       fitted, count - first);
		caveats_add(caveats, CAVEAT_SKIPPED, first ? "" : label.text,
			    "--hot left out %s: %s.", text_buffer_close(&names),
			    or_empty(profile->skipped[order[first]].reason));
		free(names.text);
	}
	for (size_t i = 0; i < count; i++)
		free(fitted[i]);
	free(fitted);
	free(order);
}

void hidden_explain(const struct profile *profile, bool repeats, struct caveats *caveats)
{
	if (profile->function_count)
		note_uncalled(profile, repeats, caveats);
	else if (profile->event_count || !profile->sampling.event)
		caveats_add(caveats, CAVEAT_NO_CALLS, "no calls", "No function %s.",
			    !profile->final ? "has been probed yet"
			    : profile->skipped_count
				    ? "was probed: --hot left out all that it found"
			    : profile->warnings.count ? "was probed; see the warnings"
						      : "was probed");
	if (!repeats)
		note_skipped(profile, caveats);
}
