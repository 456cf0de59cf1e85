/*
 * Whether symbols from elsewhere are those of an image. A probe at a wrong address corrupts the
 * target, so they fit only if the image itself bears that out.
 */
#pragma once

#include "core/lookup.h"
#include "symbols/elf/elf_file.h"
#include "symbols/elf/image.h"

/* An address in the code, to which the symbols give a name or several. */
struct code_name {
	uint64_t vaddr;
	uint64_t size; /* 0 if unknown; the check replaces it with what it finds */
	const char *name;
	bool is_compiled; /* the name is C++'s or Rust's, and so no label in assembly */
	bool is_main;
	bool is_function; /* the check's answer; else it may be a label or data */
};

struct code_names {
	struct code_name *items; /* by rising address */
	size_t count;
	bool are_of_this_build; /* that is known, so only one inside an instruction matters */
	/* The check adds to these: */
	size_t confirmed;  /* addresses and sizes that the image has too */
	bool are_complete; /* every function that the image tells of is among them */
};

/* See code/starts.h. Returns an allocated reason if the names are another build's, else NULL. */
typedef char *starts_checker(struct image *image, struct code_names *names);

/* An ELF file's symbols, or nm's. */
struct symbol_source {
	struct elf_file file; /* absent for nm's */
	struct elf_symbols symbols;
	struct name_index by_name; /* item i is symbol i; fit.c fills it in */
};

/* Adds the symbols to the image's if they fit. If not, returns an allocated phrase on why. */
char *fit_symbols(struct symbol_source *source, struct image *image, starts_checker *check);
/* Rises with the chance that the symbols were meant for this image, if of another build. */
double fit_likeness(struct symbol_source *source, struct image *image);
bool fit_is_for_program(struct symbol_source *source);
