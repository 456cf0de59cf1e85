#include "symbols/names/specs.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/log.h"
#include "symbols/names/spec.h"
#include "symbols/names/value_option.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define ADDRESS_DIGITS 16

struct specs *specs_new(void)
{
	struct specs *specs = alloc_zeroed(1, sizeof(*specs));

	specs->download_timeout_ns = PATIENCE_FOR_EVER_NS;
	return specs;
}

static void spec_free(struct spec *spec)
{
	pattern_free(&spec->pattern);
	free(spec->text);
	free(spec->module);
	free(spec->inlining_note);
	free(spec->name);
	free(spec->options.items);
}

/* NOLINTNEXTLINE(misc-no-recursion): the specs of a span have no spans */
void specs_free(struct specs *specs)
{
	if (!specs)
		return;
	for (size_t i = 0; i < specs->count; i++)
		spec_free(&specs->items[i]);
	name_index_free(&specs->by_text);
	name_index_free(&specs->by_name);
	name_index_free(&specs->by_key);
	for (size_t i = 0; i < specs->span_count; i++) {
		struct span_spec *span = &specs->spans[i];

		for (struct span_end *end = span->ends; end < span->ends + 2; end++) {
			specs_free(end->function);
			free(end->text);
			free(end->module);
			free(end->pattern);
		}
		free(span->text);
		free(span->options.items);
	}
	for (size_t i = 0; i < specs->option_count; i++)
		value_option_free(&specs->options[i]);
	free(specs->spans);
	free(specs->options);
	free(specs->common_options.items);
	free(specs->latest);
	free(specs->items);
	free(specs);
}

void specs_set_patience(struct specs *specs, uint64_t timeout_ns)
{
	specs->download_timeout_ns = timeout_ns;
	for (size_t i = 0; i < 2 * specs->span_count; i++) {
		struct specs *function = specs->spans[i / 2].ends[i % 2].function;

		if (function)
			function->download_timeout_ns = timeout_ns;
	}
}

size_t specs_count(const struct specs *specs)
{
	return specs->count;
}

bool specs_any_unmatched(const struct specs *specs)
{
	for (size_t i = 0; i < specs->count; i++) {
		if (specs_unmatched(specs, i))
			return true;
	}
	return false;
}

const char *specs_unmatched(const struct specs *specs, size_t index)
{
	return specs->items[index].best_fit == FIT_NONE ? specs->items[index].text : NULL;
}

char *spec_trimmed(const char *text, size_t length)
{
	for (; length && isspace((unsigned char)*text); length--)
		text++;
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	return alloc_printf("%.*s", (int)length, text);
}

static const char *parse_address(struct spec *spec)
{
	const char *digits = spec->name + (pattern_is_address(spec->name) ? 2 : 0);

	if (!spec->module)
		return "has no module: write the address as MODULE:0xADDRESS";
	if (strpbrk(digits, "*?[")) {
		spec->kind = SPEC_ADDRESS_GLOB;
		return NULL;
	}
	errno = 0;
	spec->kind = SPEC_ADDRESS;
	spec->vaddr = strtoull(digits, NULL, 16);
	if (errno || !*digits || digits[strspn(digits, HEX_DIGITS)])
		return "has no valid address: write it in hexadecimal, as nm prints it";
	return NULL;
}

/* Returns what is wrong with it, or NULL. */
static const char *parse(struct spec *spec)
{
	const char *text = spec->text, *separator = pattern_find_separator(text);
	const char *name = separator ? separator + 1 : text;

	spec->module = separator ? spec_trimmed(text, separator - text) : NULL;
	spec->name = spec_trimmed(name, strlen(name));
	if (!*text)
		return "is empty: name a function, or a glob such as 'sqlite3_*'";
	if (spec->module && !*spec->module)
		return "lacks a module: write MODULE:NAME, or just NAME";
	if (!*spec->name)
		return "lacks a name after the colon: add one, or * for every function";
	/* nm pads an address to 16 digits, and leaves out the 0x. */
	if (pattern_is_address(spec->name) ||
	    (spec->name[0] == '0' && strspn(spec->name, HEX_DIGITS) == ADDRESS_DIGITS))
		return parse_address(spec);
	pattern_parse(&spec->pattern, spec->name);
	spec->kind = spec->pattern.glob ? SPEC_GLOB : SPEC_NAME;
	return NULL;
}

int specs_add_from(struct specs *specs, const char *text, const char *origin)
{
	if (strlen(text) > SPEC_MAX_BYTES)
		return log_error(EINVAL,
				 "%sthe name '%.40s...' is longer than %d bytes: use a glob",
				 origin, text, SPEC_MAX_BYTES);

	struct spec spec = { .text = spec_trimmed(text, strlen(text)) };
	const char *problem = parse(&spec);
	int error = problem ? log_error(EINVAL, "%s'%s' %s", origin, spec.text, problem) : 0;
	size_t twin = name_index_find(&specs->by_text, spec.text);

	if (!error)
		*ARRAY_APPEND(specs->latest, specs->latest_count) =
			twin == LOOKUP_NONE ? specs->count : twin;
	if (error || twin != LOOKUP_NONE) {
		spec_free(&spec);
		return error;
	}
	*ARRAY_APPEND(specs->items, specs->count) = spec;
	name_index_add(&specs->by_text, spec.text);
	name_index_add(&specs->by_name, spec.name);
	name_index_add(&specs->by_key, spec.kind == SPEC_NAME ? spec.pattern.key : "");
	return 0;
}

int specs_add(struct specs *specs, const char *text)
{
	specs->latest_count = 0;
	return specs_add_from(specs, text, "");
}

size_t specs_span_count(const struct specs *specs)
{
	return specs->span_count;
}

/* A key that is refused here is refused even if its function comes only later. */
static int check_room(const struct specs *specs, const struct option_set *owned,
		      const struct value_option *option)
{
	size_t globs = 0;

	for (size_t i = 0; i < specs->option_count; i++) {
		const struct value_option *other = &specs->options[i];

		globs += other->predicate.glob != NULL;
		if (option->use == USE_KEY && other->use == USE_KEY &&
		    !value_options_are_alike(option, other) &&
		    (option_set_has(owned, i) || option_set_has(&specs->common_options, i)))
			return log_error(
				EINVAL,
				"--key '%s' and --key '%s' are for the same function, which "
				"has one key: keep the other value with --show, or put each "
				"--key after a --func of its own",
				other->text, option->text);
	}
	if (option->predicate.glob && globs == MAX_GLOBS)
		return log_error(EINVAL,
				 "a run takes at most %d conditions with ~: put one that several "
				 "functions share before the first --func",
				 MAX_GLOBS);
	return 0;
}

int specs_add_value(struct specs *specs, enum value_use use, const char *text)
{
	struct option_set *owned = specs->latest_count  ? &specs->items[specs->latest[0]].options
				   : specs->latest_span ? &specs->latest_span->options
							: &specs->common_options;
	struct value_option option;
	int error = value_option_parse(&option, use, text);

	if (error)
		return error;
	error = check_room(specs, owned, &option);
	if (error) {
		value_option_free(&option);
		return error;
	}
	option_set_add(owned, specs->option_count);
	for (size_t i = 1; i < specs->latest_count; i++)
		option_set_add(&specs->items[specs->latest[i]].options, specs->option_count);
	*ARRAY_APPEND(specs->options, specs->option_count) = option;
	return 0;
}

bool specs_have_values(const struct specs *specs)
{
	return specs->option_count;
}

size_t specs_show_values(const struct specs *specs)
{
	size_t count = 0;

	for (size_t i = 0; i < specs->option_count; i++)
		count += specs->options[i].use == USE_SHOW;
	return count;
}

bool specs_await_owner(const struct specs *specs, size_t option)
{
	bool is_common = option_set_has(&specs->common_options, option);

	for (size_t i = 0; i < specs->count; i++) {
		if (specs_unmatched(specs, i) &&
		    (is_common || option_set_has(&specs->items[i].options, option)))
			return true;
	}
	for (size_t i = 0; i < specs->span_count; i++) {
		const struct span_spec *span = &specs->spans[i];

		if (is_common && !(span->ends[0].has_matched && span->ends[1].has_matched))
			return true;
	}
	return false;
}
