/* Why a spec matched nothing, and what to do. Each reason is allocated, or NULL if it is not so. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/rights.h"
#include "core/shorten.h"
#include "core/system.h"
#include "symbols/elf/debug_info.h"
#include "symbols/names/inlining.h"
#include "symbols/names/match.h"
#include "symbols/names/near_miss.h"
#include "symbols/names/spec.h"

/* Each search for a reason reads every symbol, so a long list of misses gets it for a few. */
#define MAX_EXPLAINED 20
/* What was typed is cut as plain text: the mistake may be in its brackets. */
#define TYPED_WIDTH 100
#define MAX_LISTED_MODULES 12
/* For all the specs together. */
#define INLINE_SEARCH_NS (3 * NS_PER_SECOND)

struct inquiry {
	const struct specs *specs;
	const struct spec *spec;
	struct image *const *images;
	size_t image_count;
	bool *wanted; /* for each image: whether the spec may mean it */
	struct near_misses *misses;
	bool is_early;
	uint64_t deadline_ns;
	struct image *half_searched; /* for inlined copies of this spec's function */
};

static char *list_modules(const struct inquiry *inquiry)
{
	char *names[MAX_LISTED_MODULES];
	size_t count = 0;

	for (; count < inquiry->image_count && count < ARRAY_SIZE(names); count++)
		names[count] = alloc_string(image_info(inquiry->images[count])->file_name);
	return phrase_list(names, count, inquiry->image_count, "and");
}

static char *no_such_module(const struct inquiry *inquiry)
{
	const struct spec *spec = inquiry->spec;

	for (size_t i = 0; i < inquiry->image_count; i++) {
		if (image_find(inquiry->images[i], spec->module, NULL) &&
		    spec->kind == SPEC_ADDRESS)
			return alloc_printf(
				"%s is a function, not a module, and only a whole function "
				"can be measured; leave out the offset",
				spec->module);
	}

	char *list = list_modules(inquiry);
	char *reason = alloc_printf("no module named %s is loaded%s%s", spec->module,
				    *list ? "; there are " : "", list);

	free(list);
	return reason;
}

static char *is_a_piece(const struct inquiry *inquiry, struct image *image)
{
	size_t index = inquiry->spec - inquiry->specs->items;
	bool *active = alloc_zeroed(inquiry->specs->count, sizeof(bool));
	struct hits hits = { 0 };
	char *reason = NULL;

	active[index] = true;
	scan_symbols(inquiry->specs, active, image, &hits);
	for (size_t i = 0; i < hits.count && !reason; i++) {
		const struct hit *hit = &hits.items[i];

		if (hit->spec != index || (hit->kind != NAME_COLD && hit->kind != NAME_PART))
			continue;
		char *names[] = { name_of_symbol(image, hit->symbol, false),
				  name_of_symbol(image, hit->symbol, true) };

		shorten_names(names, ARRAY_SIZE(names), BRIEF_NAME_WIDTH);
		reason =
			alloc_printf("%s is %s, not a function of its own; measure %s, which "
				     "includes it",
				     names[0],
				     hit->kind == NAME_COLD ? "a rarely run piece that is jumped to"
							    : "a piece that the compiler split off",
				     names[1]);
		free(names[1]);
		free(names[0]);
	}
	free(hits.items);
	free(active);
	return reason;
}

static bool names_data(const void *spec, const char *name)
{
	return scan_names_symbol(spec, name);
}

static char *is_no_function(const struct inquiry *inquiry, struct image *image)
{
	if (inquiry->spec->kind != SPEC_NAME)
		return NULL;

	enum data_kind kind = image_find_data(image, names_data, inquiry->spec, &(uint64_t){ 0 });
	const char *what = "a variable, not a function; if it points to one, name that";

	if (kind == DATA_LABEL)
		what = "a label that may as well be data; if it starts a function, say so with "
		       "`.type NAME, @function`";
	return kind ? alloc_printf("in %s it is %s", image_info(image)->file_name, what) : NULL;
}

static char *was_inlined(struct inquiry *inquiry, struct image *image)
{
	const struct image_info *info = image_info(image);
	bool is_complete = true;

	/* The debug packages of the system's libraries take long to unpack, and are seldom meant.
	 */
	if (!info->is_program && !info->is_go && !inquiry->spec->module &&
	    !debug_info_is_in_image(image) && !debug_info_is_small(image))
		return NULL;

	char *reason = inlining_explain(inquiry->spec, image, inquiry->deadline_ns, &is_complete);

	if (!is_complete && !inquiry->half_searched)
		inquiry->half_searched = image;
	return reason;
}

static char *is_in_another_module(const struct inquiry *inquiry, struct image *image)
{
	const struct spec *spec = inquiry->spec;
	size_t count;
	const struct symbol *symbols = image_symbols(image, &count);

	for (size_t i = 0; i < count; i++) {
		if (scan_names_symbol(spec, symbols[i].name))
			return alloc_printf("it is not in %s but in %s; write '%s:%s'",
					    spec->module, image_info(image)->file_name,
					    image_info(image)->file_name, spec->name);
	}
	return NULL;
}

static char *is_only_imported(const struct inquiry *inquiry, struct image *image)
{
	if (!image_imports(image, inquiry->spec->name))
		return NULL;
	return alloc_printf("%s refers to it, but no loaded file defines it; check with ldd that "
			    "its library is found",
			    image_info(image)->file_name);
}

/* Libraries are stripped as a rule, so one is blamed only if it was asked for. */
static char *is_stripped(const struct inquiry *inquiry, struct image *image)
{
	const struct image_info *info = image_info(image);
	const char *denied = image_denied_debug_file(image);

	if ((!info->is_program && !inquiry->spec->module && inquiry->image_count > 1) ||
	    !image_is_stripped(image))
		return NULL;
	if (denied)
		return alloc_printf("the file %s is stripped, and %s may not be read%s", info->path,
				    denied, rights_advice(EACCES));
	return alloc_printf(
		"the file %s is stripped, so only the functions that it exports have "
		"names: use a build with symbols, install its debug package, set "
		"DEBUGINFOD_URLS, or give an address from `pmbpf list --func '%s:0x*' %s`",
		info->path, info->file_name, info->path);
}

static char *lacks_debug_info(const struct inquiry *inquiry, struct image *image)
{
	if ((!image_info(image)->is_program && !inquiry->spec->module) ||
	    inquiry->spec->kind != SPEC_NAME || image_info(image)->is_go ||
	    debug_info_exists(image))
		return NULL;
	return alloc_printf("if the compiler inlined it, a build with -g would tell where; "
			    "`pmbpf list %s` shows the functions",
			    image_info(image)->path);
}

static char *ask_images(const struct inquiry *inquiry, bool wanted,
			char *(*ask)(const struct inquiry *, struct image *))
{
	char *reason = NULL;

	for (size_t i = 0; i < inquiry->image_count && !reason; i++) {
		if (inquiry->wanted[i] == wanted)
			reason = ask(inquiry, inquiry->images[i]);
	}
	return reason;
}

/* Nothing is certain, so say all that may help. */
static char *guess(const struct inquiry *inquiry)
{
	char *near = near_misses_find(inquiry->misses, inquiry->spec, inquiry->wanted);
	char *advice = inquiry->is_early ? NULL : ask_images(inquiry, true, is_stripped), *reason;
	const char *name = inquiry->spec->name;

	if (strchr(name, ',') && !strpbrk(name, "(<[")) {
		free(advice);
		advice = alloc_string("give each name a --func of its own");
	}
	if (!advice && inquiry->half_searched)
		advice = alloc_printf("it may have been inlined into every caller, but the debug "
				      "information of %s is too large to search in time",
				      image_info(inquiry->half_searched)->file_name);
	if (!advice && !near && inquiry->is_early)
		advice = alloc_string("it is in none of the code loaded so far");
	if (!advice && !near)
		advice = ask_images(inquiry, true, lacks_debug_info);
	if (near && advice)
		reason = alloc_printf("did you mean %s? If not: %s", near, advice);
	else if (near)
		reason = alloc_printf("did you mean %s?", near);
	else
		reason = alloc_string(advice ? advice
					     : "`pmbpf list FILE` shows a file's functions");
	free(near);
	free(advice);
	return reason;
}

static char *find_reason(struct inquiry *inquiry)
{
	const struct spec *spec = inquiry->spec;
	bool any = false;

	for (size_t i = 0; i < inquiry->image_count; i++) {
		inquiry->wanted[i] =
			!spec->module ||
			module_fit(spec->module, image_info(inquiry->images[i])) != MODULE_OTHER;
		any |= inquiry->wanted[i];
	}
	if (!any && spec->module)
		return no_such_module(inquiry);
	if (spec->kind == SPEC_ADDRESS || spec->kind == SPEC_ADDRESS_GLOB)
		return alloc_string("no function without a name starts at such an address");

	/* File by file, so that a reason in the program spares reading its libraries' DWARF. */
	char *reason = NULL;
	for (size_t i = 0; i < inquiry->image_count && !reason; i++) {
		struct image *image = inquiry->images[i];

		if (inquiry->wanted[i] && !(reason = is_a_piece(inquiry, image)) &&
		    !(reason = is_no_function(inquiry, image)))
			reason = was_inlined(inquiry, image);
	}
	if (!reason)
		reason = ask_images(inquiry, false, is_in_another_module);
	if (!reason)
		reason = ask_images(inquiry, true, is_only_imported);
	return reason ? reason : guess(inquiry);
}

static void explain(const struct specs *specs, struct image *const *images, size_t image_count,
		    bool is_early, struct notes *messages)
{
	struct inquiry inquiry = { .specs = specs,
				   .is_early = is_early,
				   .deadline_ns = monotonic_ns() + INLINE_SEARCH_NS,
				   .images = images,
				   .image_count = image_count,
				   .wanted = alloc_zeroed(image_count, sizeof(bool)),
				   .misses = near_misses_new(images, image_count) };
	size_t explained = 0;

	for (size_t i = 0; i < specs->count; i++) {
		inquiry.spec = &specs->items[i];
		inquiry.half_searched = NULL;
		if (inquiry.spec->best_fit != FIT_NONE)
			continue;

		char *typed = shorten_middle(inquiry.spec->text, TYPED_WIDTH);
		char *reason = explained++ < MAX_EXPLAINED ? find_reason(&inquiry) : NULL;

		if (reason)
			notes_add(messages, "no function matches '%s': %s", typed, reason);
		else /* Specs are distinct, so notes_add()'s search for a twin can be spared. */
			*ARRAY_APPEND(messages->lines, messages->count) =
				alloc_printf("no function matches '%s'", typed);
		free(reason);
		free(typed);
	}
	near_misses_free(inquiry.misses);
	free(inquiry.wanted);
}

void specs_explain(const struct specs *specs, struct image *const *images, size_t image_count,
		   struct notes *messages)
{
	explain(specs, images, image_count, false, messages);
}

void specs_explain_so_far(const struct specs *specs, struct image *const *images,
			  size_t image_count, struct notes *messages)
{
	explain(specs, images, image_count, true, messages);
}
