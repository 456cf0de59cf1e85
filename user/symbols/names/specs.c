#include "symbols/names/specs.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/log.h"
#include "symbols/names/spec.h"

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
	free(spec->name);
}

void specs_free(struct specs *specs)
{
	if (!specs)
		return;
	for (size_t i = 0; i < specs->count; i++)
		spec_free(&specs->items[i]);
	name_index_free(&specs->by_text);
	name_index_free(&specs->by_name);
	name_index_free(&specs->by_key);
	free(specs->items);
	free(specs);
}

void specs_set_patience(struct specs *specs, uint64_t timeout_ns)
{
	specs->download_timeout_ns = timeout_ns;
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

static char *trimmed(const char *text, size_t length)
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

	spec->module = separator ? trimmed(text, separator - text) : NULL;
	spec->name = trimmed(name, strlen(name));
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

	struct spec spec = { .text = trimmed(text, strlen(text)) };
	const char *problem = parse(&spec);
	int error = problem ? log_error(EINVAL, "%s'%s' %s", origin, spec.text, problem) : 0;

	if (error || name_index_find(&specs->by_text, spec.text) != LOOKUP_NONE) {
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
	return specs_add_from(specs, text, "");
}

int specs_add_span(struct specs *specs, const char *text)
{
	return specs && text ? -1 : 0;
}
size_t specs_span_count(const struct specs *specs)
{
	return !specs;
}
int specs_add_value(struct specs *specs, enum value_use use, const char *text)
{
	return specs && text ? -1 : (int)use;
}
bool specs_have_values(const struct specs *specs)
{
	return !specs;
}
bool specs_show_values(const struct specs *specs)
{
	return !specs;
}
