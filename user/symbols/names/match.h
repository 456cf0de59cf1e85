/* From names as users type them to the functions of a file, and why a name has none. */
#pragma once

#include "core/notes.h"
#include "symbols/elf/image.h"

/* The --func arguments, parsed. Each remembers whether it has matched anything yet. */
struct specs;

struct match {
	uint64_t vaddr; /* the function's start, or an IFUNC's resolver */
	char *name;     /* demangled; of several aliases, the one that was asked for */
	char *symbol;   /* mangled; NULL where that is the name */
	bool is_ifunc;
	bool by_glob; /* no spec named it exactly */
};

struct matches {
	struct match *items; /* one for each address, rising */
	size_t count;
};

struct specs *specs_new(void);
void specs_free(struct specs *specs);
int specs_add(struct specs *specs, const char *text);
/* One spec a line, with comments. */
int specs_add_file(struct specs *specs, const char *path);
size_t specs_count(const struct specs *specs);
/*
 * How long specs_match() waits for a debug file from a server; at first, for ever. Once it has
 * waited in vain, it waits no more until this is called again. See image_awaits_download().
 */
#define PATIENCE_FOR_EVER_NS ((uint64_t)INT64_MAX)
void specs_set_patience(struct specs *specs, uint64_t patience_ns);

/*
 * The functions of `image` that any spec names. Caveats, such as a partly inlined function, go to
 * `warnings`. Fails, with a message, on an address that is not a function's start.
 */
int specs_match(struct specs *specs, struct image *image, struct matches *matches,
		struct notes *warnings);
void matches_free(struct matches *matches);

/* Whether some spec has matched nothing so far. */
bool specs_any_unmatched(const struct specs *specs);
/* The spec with that index as it was typed, if it is one of those; else NULL. */
const char *specs_unmatched(const struct specs *specs, size_t index);
/*
 * Adds one message for each such spec, with what to do: near misses, the callers that it was
 * inlined into, that the file is stripped, or that no module has that name.
 */
void specs_explain(const struct specs *specs, struct image *const *images, size_t image_count,
		   struct notes *messages);
/* The same while more code may yet be loaded, when the files so far are not to blame. */
void specs_explain_so_far(const struct specs *specs, struct image *const *images,
			  size_t image_count, struct notes *messages);
