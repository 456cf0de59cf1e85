/* The inside of the specs, for the files that parse, match and explain them. */
#pragma once

#include "core/lookup.h"
#include "core/pattern.h"
#include "core/phrase.h"
#include "symbols/names/name.h"
#include "symbols/names/option_set.h"

#define SPEC_MAX_BYTES 65536

enum spec_kind {
	SPEC_NAME,
	SPEC_GLOB,
	SPEC_ADDRESS,
	SPEC_ADDRESS_GLOB, /* `liblzma:0x*`: functions without a name */
};

struct spec {
	enum spec_kind kind;
	char *text;   /* as typed */
	char *module; /* NULL for any */
	char *name;   /* the rest */
	struct pattern pattern;
	uint64_t vaddr;
	enum fit best_fit; /* so far; FIT_NONE while it has matched nothing */
	struct option_set options;
	char *inlining_note; /* about an earlier module, to be told once another has a match */
};

/* START or END. */
struct span_end {
	char *text;
	struct specs *function; /* with its one spec; NULL for a USDT probe */
	bool is_return;
	char *module;  /* of a probe; NULL for any */
	char *pattern; /* PROVIDER:NAME, with `__` for each dash */
	bool has_matched;
};

struct span_spec {
	char *text; /* as typed */
	struct span_end ends[2];
	bool has_waited; /* for code with its end, while it had its start */
	struct option_set options;
};

/* In each index, item i is items[i]. */
struct specs {
	struct spec *items;
	size_t count;
	struct name_index by_text, by_name, by_key;
	uint64_t download_timeout_ns;

	struct span_spec *spans;
	size_t span_count;
	struct value_option *options;
	size_t option_count;
	struct option_set common_options;
	/* Whom the next option belongs to: these specs, or else this span, or else all. */
	size_t *latest;
	size_t latest_count;
	struct span_spec *latest_span;
};

/* specs.c. As specs_add(), with `origin` ("list.txt:3: " or "") before any message. */
int specs_add_from(struct specs *specs, const char *text, const char *origin);
/* Allocated, without spaces at its ends. */
char *spec_trimmed(const char *text, size_t length);

/* One symbol that one spec names. */
struct hit {
	const struct symbol *symbol;
	size_t spec;
	enum fit fit;
	enum name_kind kind;
	bool is_exact;   /* not through a wildcard */
	bool has_suffix; /* the spec names this very piece, not just its function */
};

struct hits {
	struct hit *items;
	size_t count;
};

/* scan.c. Adds every symbol that an active spec names, be it a function or a piece of one. */
void scan_symbols(const struct specs *specs, const bool *active, struct image *image,
		  struct hits *hits);
/* Whether a spec names a symbol, or a function known only by its name in DWARF. */
bool scan_names_symbol(const struct spec *spec, const char *symbol);

enum module_fit {
	MODULE_OTHER,
	MODULE_WITH_LIB, /* only with "lib" before it, as `sqlite3` names libsqlite3.so.0 */
	MODULE_NAMED,
};

/* module.c */
enum module_fit module_fit(const char *module, const struct image_info *info);

/* address.c */
/* Fails, with a message, unless a function starts at the spec's address. */
int address_check(const struct spec *spec, struct image *image);
/* The starts of the functions that only .eh_frame knows, and whose `0x...` the glob covers. */
uint64_t *address_find_nameless(struct image *image, const char *glob, size_t *count);

/* phrase.c: allocated pieces of messages. */
char *phrase_functions(struct image *image, const uint64_t *vaddrs, size_t count);
