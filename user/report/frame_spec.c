#include "report/frame_spec.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/pattern.h"
#include "core/rights.h"
#include "core/shortened.h"
#include "core/str.h"
#include "core/suggestion.h"
#include "report/view/frames.h"

/* It has an ARRAY_SIZE of its own. */
#undef ARRAY_SIZE
#include <libiberty/demangle.h>

struct module_name {
	char *text;
	char *real_path;         /* NULL unless it is the path of a file here */
	const char *last_module; /* frames of one module tend to come together */
	bool last_fits;
};

struct function_name {
	const char *text;
	bool is_address;
	struct pattern pattern;
};

int frame_spec_check(const char *option, const char *spec)
{
	const char *separator = pattern_find_separator(spec);

	if (!spec[strspn(spec, " \t")] || (separator && !separator[1]))
		return log_error(EINVAL,
				 "%s takes a function, a glob, a library or MODULE:NAME, not '%s'",
				 option, spec);
	return 0;
}

static bool names_module(const struct module_name *name, const char *module)
{
	const char *file = basename(module);
	size_t length = strlen(name->text);

	if (strcmp(name->text, module) == 0 ||
	    (name->real_path && strcmp(name->real_path, module) == 0))
		return true;
	if (*module == '[')
		return strncmp(module + 1, name->text, length) == 0 && module[1 + length] == ']';
	if (strchr(name->text, '/'))
		return pattern_names_path(name->text, module);
	/* No file's name is longer, and each place where a short name may end costs a match. */
	if (strlen(file) > NAME_MAX)
		return false;
	return pattern_names_file(name->text, file) ||
	       (starts_with(file, "lib") && pattern_names_file(name->text, file + strlen("lib")));
}

static bool is_in_module(struct module_name *name, const struct profile_frame *frame)
{
	if (!frame->module)
		return false;
	if (!name->last_module || strcmp(name->last_module, frame->module) != 0)
		name->last_fits = names_module(name, frame->module);
	name->last_module = frame->module;
	return name->last_fits;
}

static bool is_nameless(const char *name)
{
	const char *plus = strrchr(name, '+');

	return plus && starts_with(plus, "+0x");
}

/* Cuts off what marks a compiler's copy or piece of a function, and returns it. Allocated. */
static char *cut_clone(char *name)
{
	static const char *const marks[] = { " [clone ", ".isra", ".constprop", ".part", ".cold" };
	char *first = name + strlen(name);

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		char *at = strstr(name, marks[i]);

		/* Go's main.coldStart is no piece of main. */
		if (at && at < first && !spelling_is_word(at[strlen(marks[i])]))
			first = at;
	}

	char *clone = alloc_string(first);

	*first = '\0';
	return clone;
}

static bool fits_pattern(const struct pattern *pattern, const char *name)
{
	char *source_name = alloc_string(name), *clone = cut_clone(source_name);
	char *canonical = spelling_canonical(source_name);
	char *key = spelling_reduce(canonical, KEEP_NOTHING);
	bool fits = pattern->glob ? pattern_covers(pattern, canonical, key)
				  : strcmp(pattern->key, key) == 0 &&
					    spelling_fit(pattern->canonical, canonical) != FIT_NONE;

	fits &= !pattern->suffix || strstr(clone, pattern->suffix);
	free(key);
	free(canonical);
	free(clone);
	free(source_name);
	return fits;
}

static bool names_frame(const struct function_name *name, enum fit shortened,
			const struct profile_frame *frame, bool has_module)
{
	if (!frame->name)
		return false;
	if (shortened != FIT_NONE)
		return shortened_fit(name->text, frame->name) == shortened;
	if (strcmp(frame->name, name->text) == 0)
		return true;
	if (name->is_address && name->pattern.glob)
		return is_nameless(frame->name) &&
		       fnmatch(name->text, strrchr(frame->name, '+') + 1, 0) == 0;
	if (name->is_address)
		return frame->vaddr && frame->vaddr == strtoull(name->text, NULL, 16);
	/* Else `libc*` would take the functions of libc that have no name, and leave the rest. */
	if (is_nameless(frame->name))
		return has_module && strcmp(name->text, "*") == 0;
	return fits_pattern(&name->pattern, frame->name);
}

/* Takes over `module_text`, which is NULL for any module. */
static bool mark_functions(char *module_text, const char *text, const struct profile_tree *tree,
			   uint8_t mark, uint8_t *marks)
{
	/* As typed; else as a name that a table has shortened, the better fit first. */
	static const enum fit tries[] = { FIT_NONE, FIT_EMPTIED, FIT_CUT };
	size_t try_count = shortened_has_mark(text) ? ARRAY_SIZE(tries) : 1;
	char *demangled = starts_with(text, "_Z") || starts_with(text, "_R")
				  ? cplus_demangle(text, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI)
				  : NULL;
	struct function_name name = { .text = text,
				      .is_address = module_text && pattern_is_address(text) };
	struct module_name module = { .text = module_text };
	bool found = false;

	if (module_text && strchr(module_text, '/'))
		module.real_path = rights_real_path(module_text);
	pattern_parse(&name.pattern, demangled ? demangled : text);
	for (size_t try = 0; !found && try < try_count; try++) {
		for (size_t i = 0; i < tree->frame_count; i++) {
			if ((!module_text || is_in_module(&module, &tree->frames[i])) &&
			    names_frame(&name, tries[try], &tree->frames[i], module_text)) {
				marks[i] |= mark;
				found = true;
			}
		}
	}
	pattern_free(&name.pattern);
	free(demangled);
	free(module.real_path);
	free(module_text);
	return found;
}

bool frame_spec_mark(const char *spec, const struct profile_tree *tree, uint8_t mark,
		     uint8_t *marks)
{
	const char *separator = pattern_find_separator(spec);
	bool found = false;

	for (size_t i = 0; i < tree->frame_count; i++) {
		const struct profile_frame *frame = &tree->frames[i];

		if ((frame->name && strcmp(frame->name, spec) == 0) ||
		    (frame->module && strcmp(frame->module, spec) == 0)) {
			marks[i] |= mark;
			found = true;
		}
	}
	/* A region's `:label` and `[kernel]` are no patterns. */
	if (found && (separator || *spec == '['))
		return true;
	/* The colon may also be a shortened name's own, as in `JS:*parse..lexer.js:3:5`. */
	if (separator)
		return mark_functions(alloc_printf("%.*s", (int)(separator - spec), spec),
				      separator + 1, tree, mark, marks) ||
		       (shortened_has_mark(spec) && mark_functions(NULL, spec, tree, mark, marks));
	return mark_functions(NULL, spec, tree, mark, marks) ||
	       mark_functions(alloc_string(spec), "*", tree, mark, marks);
}

char *frame_spec_near_misses(const char *spec, const struct profile_tree *tree)
{
	const char *separator = pattern_find_separator(spec);
	char *typed = frame_qualified_name(
		&(struct profile_frame){ .name = (char *)(separator ? separator + 1 : spec) });
	struct notes names = { 0 };

	for (size_t i = 0; i < tree->frame_count; i++) {
		char *name = frame_qualified_name(&tree->frames[i]);
		char *anonymous;

		while ((anonymous = strchr(name, SPELLING_ANONYMOUS)))
			memmove(anonymous, anonymous + 1, strlen(anonymous));
		*ARRAY_APPEND(names.lines, names.count) = name;
	}

	char *near = near_misses_among(typed, (const char *const *)names.lines, names.count);

	notes_free(&names);
	free(typed);
	return near;
}
