/* From a symbol to what it means: the function in the source, and which piece of it this is. */
#pragma once

#include "symbols/elf/image.h"

enum name_kind {
	NAME_WHOLE,
	NAME_CLONE,    /* a specialised copy, which some callers call instead */
	NAME_BODY,     /* of a coroutine: entered each time that is resumed */
	NAME_CLOSURE,  /* Rust's, when found by its function's name: the body, if that is async */
	NAME_PART,     /* the rest of a function whose beginning was inlined */
	NAME_COLD,     /* rare branches, reached by a jump */
	NAME_RESOLVER, /* picks among the function's clones at load time */
	NAME_WRAPPER,  /* converts between Go's two calling conventions, then calls the function */
};

struct name {
	const char *symbol;
	const char *suffix; /* the end of `symbol` that a compiler added, such as ".isra.0" */
	char *base;         /* `symbol` without it */
	enum name_kind kind;
	bool is_go;
	bool is_mangled;   /* by its look; or it was, and: */
	bool is_demangled; /* nm has undone that */
};

void name_parse(struct name *name, struct image *image, const struct symbol *symbol);
void name_free(struct name *name);
enum name_kind name_kind_of(struct image *image, const struct symbol *symbol);

/* Allocated. Demangled, with the argument list, without a return type or a hash. */
char *name_display(const struct name *name);
/* The same for a symbol. `in_source` asks for the function that it is a clone or a piece of. */
char *name_of_symbol(struct image *image, const struct symbol *symbol, bool in_source);
/* Allocated: a C++ or Rust symbol without a suffix, spelled canonically; NULL if it is neither. */
char *name_canonical(const char *symbol);
/* The same for a name without its suffix. */
char *name_canonical_base(const struct name *name);
/* Allocated: the best of the names of the function that starts there, or `libz.so.1+0x3a10`. */
char *name_of_function(struct image *image, uint64_t vaddr);
/* The start of the function whose cold piece starts there, if the symbols tell; else `vaddr`. */
uint64_t name_owner_of_piece(struct image *image, uint64_t vaddr);
/* Whether users would rather see the first of two aliases. */
bool name_is_better(const struct symbol *symbol, const struct symbol *other);
