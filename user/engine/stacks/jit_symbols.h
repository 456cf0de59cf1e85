/* The lines of a perf map, by address. A line takes its range away from all earlier ones. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define JIT_MAX_NAME_BYTES 4096
/* Of memory: for one map, and for all. */
#define JIT_MAX_BYTES ((size_t)128 << 20)
#define JIT_MAX_ALL_BYTES (4 * JIT_MAX_BYTES)

struct jit_symbol {
	uint64_t start, end;
	uint64_t file_offset; /* of its line */
	uint32_t frame;       /* for the user; 0 at first */
	char name[];
};

/* Set the first, and zero the rest. */
struct jit_symbols {
	size_t *all_bytes; /* shared with the other maps */
	size_t bytes;
	void *root;
	bool has_cut_name, was_full;
};

/*
 * Takes `START SIZE NAME`, with the numbers in hexadecimal and without the newline. Returns false
 * for any other bytes. It takes amortised logarithmic time.
 */
bool jit_symbols_add(struct jit_symbols *symbols, const char *line, size_t length,
		     uint64_t file_offset);
/* NULL if there is none. Valid until the next change. */
struct jit_symbol *jit_symbols_find(const struct jit_symbols *symbols, uint64_t address);
void jit_symbols_clear(struct jit_symbols *symbols);
