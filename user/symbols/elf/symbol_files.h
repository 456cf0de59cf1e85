/* The files of --symbols, which name the functions of the stripped files that they fit. */
#pragma once

#include "core/notes.h"
#include "symbols/elf/image.h"

struct code_names;
struct symbol_files;

/*
 * Reads ELF files and nm's output, with the invoker's rights, and fails with a message. Without
 * paths, `*files` is NULL, which every function here accepts. For `check`, see fit.h.
 */
int symbol_files_open(const struct notes *paths,
		      char *(*check)(struct image *image, struct code_names *names),
		      struct symbol_files **files);
void symbol_files_close(struct symbol_files *files);

/* Gives a newly opened image the names that fit it, if any do, and an ELF file's DWARF too. */
void symbol_files_offer(struct symbol_files *files, struct image *image);
/*
 * Adds a message for each file that has fitted no image so far, on why it did not fit the likeliest
 * one. It goes to `of_programs` if the file has a program's symbols, and else to `of_libraries`.
 */
void symbol_files_explain(const struct symbol_files *files, struct notes *of_programs,
			  struct notes *of_libraries);
