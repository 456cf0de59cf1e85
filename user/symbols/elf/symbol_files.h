/* The files of --symbols, which name the functions of the stripped files that they fit. */
#pragma once

#include "symbols/elf/image.h"

struct symbol_files;

/* Gives a newly opened image the names that fit it, if any do. `files` may be NULL. */
void symbol_files_offer(struct symbol_files *files, struct image *image);
