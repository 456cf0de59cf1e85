#include "symbols/names/inlining.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/shortened.h"
#include "core/suffix.h"
#include "core/system.h"
#include "core/text.h"
#include "symbols/elf/debug_info.h"
#include "symbols/names/inlinee_names.h"

/* Past this many, warnings about single functions give way to one line. */
#define MAX_WARNINGS 20
#define MAX_LISTED 5
/* How much later a run may start for it. A glob gets only what is searched whatever the time. */
#define SEARCH_NS (200 * NS_PER_MS)

static const char *mark_against_inlining(const struct inlinee *function)
{
	if (function->is_go)
		return "//go:noinline";
	return function->is_rust ? "#[inline(never)]" : "noinline";
}

/* The first few distinct names: a constructor's variants share one. */
struct name_list {
	char *names[MAX_LISTED];
	size_t count, total;
};

/* Frees the name. */
static void list_name(struct name_list *list, char *name)
{
	bool is_new = true;

	for (size_t i = 0; i < list->count; i++)
		is_new &= strcmp(list->names[i], name) != 0;
	list->total += is_new;
	if (is_new && list->count < MAX_LISTED)
		list->names[list->count++] = name;
	else
		free(name);
}

/* These two allocate. */
static char *list_functions(struct image *image, const uint64_t *vaddrs, size_t count)
{
	struct name_list list = { 0 };
	size_t i = 0;

	while (i < count && list.count < MAX_LISTED)
		list_name(&list, name_of_function(image, vaddrs[i++]));
	return phrase_names(list.names, list.count, list.total + count - i, "and");
}

static char *list_callers(struct image *image, const struct inlinee *function)
{
	char *list = list_functions(image, function->callers, function->caller_count);
	char *text =
		alloc_printf("%s%s", list, function->may_have_more ? " (and perhaps others)" : "");

	free(list);
	return text;
}

/* Several functions that have no code of their own, as one. */
struct vanished {
	struct inlinee all; /* their language, and the callers of all */
	struct name_list list;
};

static void add_callers(struct inlinee *all, const struct inlinee *function)
{
	all->is_go = function->is_go;
	all->is_rust = function->is_rust;
	for (size_t i = 0; i < function->caller_count; i++)
		*ARRAY_APPEND(all->callers, all->caller_count) = function->callers[i];
}

static void add_vanished(struct vanished *vanished, const struct inlinee *function)
{
	list_name(&vanished->list, alloc_string(function->name));
	add_callers(&vanished->all, function);
}

/* Allocated; NULL if there are none. Frees what it was given. */
static char *tell_of_vanished(struct vanished *vanished, struct image *image)
{
	struct inlinee *all = &vanished->all;
	size_t count = vanished->list.total;

	if (!all->callers)
		return NULL;
	all->caller_count = ADDRESS_SORT_UNIQUE(all->callers, all->caller_count);

	char *names = phrase_names(vanished->list.names, vanished->list.count, count, "and");
	char *callers = list_callers(image, all);
	char *text = alloc_printf("in %s, %s %s inlined into every caller, and those calls are not "
				  "counted; measure %s instead, or mark %s %s",
				  image_info(image)->file_name, names, count > 1 ? "were" : "was",
				  callers, count > 1 ? "them" : "it", mark_against_inlining(all));

	free(callers);
	free(names);
	free(all->callers);
	return text;
}

char *inlining_explain(const struct spec *spec, struct image *image, uint64_t deadline_ns,
		       bool *is_complete)
{
	bool is_whole_name = spec->kind == SPEC_NAME && !shortened_has_mark(spec->name);
	struct vanished vanished = { 0 };
	struct inlinees found;

	inliners_by_name(image, is_whole_name ? spec->name : NULL, deadline_ns, &found);
	for (size_t i = 0; i < found.count; i++) {
		if (found.items[i].caller_count && inlinee_is_named(spec, &found.items[i]))
			add_vanished(&vanished, &found.items[i]);
	}

	/* A function that has code is better suggested as a near miss. */
	bool tries_near = is_whole_name && found.is_complete && !vanished.list.count;

	for (size_t i = 0; tries_near && i < found.count; i++)
		tries_near =
			!found.items[i].has_code || !inlinee_is_nearly_named(spec, &found.items[i]);
	for (size_t i = 0; tries_near && i < found.count; i++) {
		if (found.items[i].caller_count && inlinee_is_nearly_named(spec, &found.items[i]))
			add_vanished(&vanished, &found.items[i]);
	}
	*is_complete = found.is_complete;
	vanished.all.may_have_more = !found.is_complete;
	inlinees_free(&found);
	return tell_of_vanished(&vanished, image);
}

static bool is_of_coroutine(const struct match *match)
{
	const char *suffix = match->symbol ? strchr(match->symbol, '.') : NULL;

	return suffix && suffix_is_of_coroutine(suffix);
}

/* These share their DWARF name with the coroutine, and are called only through its frame. */
static bool is_called_through_frame(const struct match *match)
{
	return is_of_coroutine(match) && !suffix_has(strchr(match->symbol, '.'), "actor");
}

static void warn_of_match(struct image *image, const struct match *match,
			  const struct inlinee *function, struct notes *warnings)
{
	if (!function->caller_count) {
		notes_add(warnings,
			  "%s may have been inlined, and such calls are not counted: the debug "
			  "information of %s is too large to search in time",
			  brief_name(match->name).text, image_info(image)->file_name);
		return;
	}

	char *list = list_callers(image, function);
	char *advice = is_of_coroutine(match) ? alloc_string("")
					      : alloc_printf("; mark it %s to count them all",
							     mark_against_inlining(function));

	notes_add(warnings, "%s was also inlined into %s: those calls are not counted%s",
		  brief_name(match->name).text, list, advice);
	free(advice);
	free(list);
}

static void warn_of_lone_part(struct image *image, const struct match *match,
			      const struct inlinee *function, struct notes *warnings)
{
	char *list = function->caller_count ? list_callers(image, function) : NULL;

	notes_add(warnings,
		  "%s is all that is left of its function: the beginning was inlined%s%s, so calls "
		  "that return early are not counted; mark the function noinline to count them all",
		  brief_name(match->name).text, list ? " into " : "", list ? list : "");
	free(list);
}

/* `twice` may have a row for twice<int>, while nothing is left of twice<double>. */
static void warn_of_namesakes(const struct specs *specs, const bool *has_matched,
			      struct image *image, const struct inlinees *found,
			      struct notes *warnings)
{
	struct vanished vanished = { 0 };

	for (size_t i = 0; i < found->count; i++) {
		const struct inlinee *function = &found->items[i];
		char *key = function->caller_count && !function->has_code
				    ? inlinee_bare_name(function->name, function->is_go)
				    : NULL;
		size_t spec = key ? name_index_find(&specs->by_key, key) : LOOKUP_NONE;

		while (spec != LOOKUP_NONE &&
		       !(has_matched[spec] && inlinee_is_named(&specs->items[spec], function)))
			spec = specs->by_key.next[spec];
		if (spec != LOOKUP_NONE)
			add_vanished(&vanished, function);
		free(key);
	}

	char *text = tell_of_vanished(&vanished, image);

	if (text)
		notes_add(warnings, "%s", text);
	free(text);
}

void inlining_warn(const struct specs *specs, const bool *has_matched, struct image *image,
		   struct matches *matches, struct notes *warnings)
{
	size_t *items = alloc_zeroed(matches->count, sizeof(*items));
	size_t warned = 0, other_count = 0;
	uint64_t *others = NULL, deadline_ns = 0;
	struct inlinee undescribed = { 0 };
	struct inlinees found;

	for (size_t i = 0; i < matches->count && !deadline_ns; i++)
		deadline_ns = matches->items[i].by_glob ? 0 : monotonic_ns() + SEARCH_NS;
	inliners_of_matches(image, matches, deadline_ns, &found, items);
	for (size_t i = 0; i < matches->count; i++) {
		struct match *match = &matches->items[i];
		struct inlinee *function =
			items[i] == LOOKUP_NONE ? &undescribed : &found.items[items[i]];
		bool is_entered = !match->is_ifunc && !is_called_through_frame(match);
		bool is_inlined = match->is_lone_part || (is_entered && function->caller_count);

		function->has_code = true;
		for (size_t j = 0; is_inlined && j < function->caller_count && j < MAX_INLINERS;
		     j++)
			match->inliners[match->inliner_count++] = function->callers[j];
		if (match->by_glob || warned >= MAX_WARNINGS) {
			if (is_inlined)
				*ARRAY_APPEND(others, other_count) = match->vaddr;
		} else if (match->is_lone_part) {
			warn_of_lone_part(image, match, function, warnings);
			warned++;
		} else if (is_entered && (function->caller_count || function->may_have_more)) {
			warn_of_match(image, match, function, warnings);
			warned++;
		}
	}
	if (other_count) {
		char *list = list_functions(image, others, other_count);

		notes_add(warnings, "in %s, some calls of %s were inlined, and are not counted",
			  image_info(image)->file_name, list);
		free(list);
	}
	warn_of_namesakes(specs, has_matched, image, &found, warnings);
	inlinees_free(&found);
	free(others);
	free(items);
}

static bool may_be_elsewhere(const struct spec *spec, bool has_matched)
{
	return !has_matched && spec->kind == SPEC_NAME && !spec->module && !spec->inlining_note;
}

/* Allocated; NULL if there are none. */
static char *tell_of_copies(const struct spec *spec, struct image *image,
			    const struct inlinees *found)
{
	struct inlinee all = { .may_have_more = !found->is_complete };

	for (size_t i = 0; i < found->count; i++) {
		if (!found->items[i].is_artificial && inlinee_is_named(spec, &found->items[i]))
			add_callers(&all, &found->items[i]);
	}
	if (!all.callers)
		return NULL;
	all.caller_count = ADDRESS_SORT_UNIQUE(all.callers, all.caller_count);

	char *callers = list_callers(image, &all);
	char *text =
		alloc_printf("in %s, %s was inlined into %s: those calls are not counted",
			     image_info(image)->file_name, brief_name(spec->name).text, callers);

	free(callers);
	free(all.callers);
	return text;
}

static void note_copies(struct specs *specs, const bool *has_matched, struct image *image)
{
	struct text_buffer buffer;
	FILE *names = text_buffer_open(&buffer);
	struct inlinees found = { 0 };

	for (size_t i = 0; i < specs->count; i++) {
		if (may_be_elsewhere(&specs->items[i], has_matched[i]))
			fprintf(names, "%s\n", specs->items[i].name);
	}

	char *text = text_buffer_close(&buffer);

	if (*text)
		inliners_by_name(image, text, 0, &found);
	for (size_t i = 0; i < specs->count; i++) {
		if (may_be_elsewhere(&specs->items[i], has_matched[i]))
			specs->items[i].inlining_note =
				tell_of_copies(&specs->items[i], image, &found);
	}
	inlinees_free(&found);
	free(text);
}

void inlining_warn_across_modules(struct specs *specs, const bool *has_matched, struct image *image,
				  struct notes *warnings)
{
	if (specs->count <= MAX_WARNINGS && !image_info(image)->is_go &&
	    debug_info_is_in_image(image) && debug_info_is_small(image))
		note_copies(specs, has_matched, image);
	for (size_t i = 0; i < specs->count; i++) {
		struct spec *spec = &specs->items[i];

		if (!spec->inlining_note || spec->best_fit == FIT_NONE)
			continue;
		notes_add(warnings, "%s", spec->inlining_note);
		free(spec->inlining_note);
		spec->inlining_note = NULL;
	}
}
