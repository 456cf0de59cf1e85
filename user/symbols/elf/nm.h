/*
 * Reads the output of GNU's nm, llvm-nm and `go tool nm`, in the BSD, POSIX and System V formats,
 * into a symbol table. Whether it is true of any file is for fit.h to tell.
 */
#pragma once

#include "symbols/elf/elf_file.h"

#define NM_MAX_MIB 512
#define NM_MAX_SYMBOLS 8000000

struct nm_list {
	/* A weak symbol that may be either has the type of a function. */
	struct symbol_copy symbols;
	bool may_be_decimal; /* no address has a letter */
};

/*
 * Cuts up the text. Fails with a message that begins with `path`. A last line without its end gets
 * a warning. The caller frees the symbols in any case.
 */
int nm_read(char *text, const char *path, struct nm_list *list);
/*
 * Whether a name in such a table comes from `nm -C`. It then has no return type, and a clone's
 * suffix follows it as it would a symbol: `f(int).isra.0`.
 */
bool nm_is_demangled(const char *name);
