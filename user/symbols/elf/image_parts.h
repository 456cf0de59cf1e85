/* The inside of an image, for this folder only. Each part is read when it is first needed. */
#pragma once

#include <elfutils/libdw.h>

#include "core/lookup.h"
#include "symbols/elf/elf_file.h"
#include "symbols/elf/image.h"

struct segment {
	uint64_t start, end; /* the vaddrs that the file has bytes for */
	const uint8_t *data;
	unsigned flags;
};

struct relocated_word {
	uint64_t vaddr, value;
};

struct dynamic {
	struct bytes entries;
	struct elf_symbols symbols;
	struct bytes *relocations; /* tables of Elf64_Rela */
	size_t relocation_table_count;
	const char **needed;
	size_t needed_count;
	const char *rpath, *runpath;
	uint64_t flags_1;
	bool has_imports, has_slots, has_words;
	struct name_index imports;
	struct slot *slots;
	size_t slot_count;
	struct relocated_word *words;
	size_t word_count;
};

struct symbol_table {
	bool is_read, is_indexed;
	struct symbol *symbols;
	size_t count;
	struct name_index by_name; /* item i is symbols[count - 1 - i] */
	struct span *spans;
	size_t span_count;
	bool has_jumps;
	struct jump *jumps;
	size_t jump_count;
	void **kept; /* allocations that callers may point into */
	size_t kept_count;
};

struct unwind {
	bool is_read, has_cfi;
	struct fde *fdes;
	size_t count;
	Dwarf_CFI *cfi;
};

struct go_table {
	bool is_read;
	struct go_function *functions;
	size_t count;
	struct bytes names, units, files, values;
	size_t flags_field; /* in a function's record */
	bool has_offsets;   /* since Go 1.18 */
	uint64_t header_vaddr, names_vaddr;
	bool has_looked_for_data;
	uint64_t data_vaddr; /* what the offsets of functions' data count from; 0 if unknown */
};

struct debug_files {
	bool is_searched, is_fetched;
	bool is_wanted; /* from a server, which has yet to answer */
	struct download *download;
	struct elf_file separate, mini, shared;
	char *last_path;   /* of the file found last */
	char *denied_path; /* of the first that the invoker may not read */
	char *fetched_shared_path;
	/* From --symbols: */
	struct symbol_copy given;
	bool has_names_from_nm;
	bool is_separate_given; /* its symbols are in `given`, as far as they hold */
};

struct image {
	struct image_info info;
	struct elf_file file;
	int root_fd;
	struct account *account; /* or NULL */
	struct segment *segments;
	size_t segment_count;
	struct image_range *code, *plts;
	size_t plt_count;
	struct image_range relro;
	uint64_t eh_frame_hdr_vaddr;
	struct dynamic dynamic;
	struct symbol_table table;
	struct unwind unwind;
	struct go_table go;
	struct debug_files debug;
	struct debug_info *debug_info;
	struct debug_names *debug_names;
};

/* open.c. A phrase such as "is truncated", or NULL for a program, a library or a debug file. */
const char *elf_header_problem(int fd);

/* dynamic.c */
void dynamic_read(struct image *image, struct bytes entries);
void dynamic_free(struct dynamic *dynamic);
bool dynamic_has(const struct image *image, int64_t tag);
/* The pointer at that address, once the file is relocated to address 0. */
uint64_t dynamic_pointer_at(struct image *image, uint64_t vaddr);

/* table.c */
/* Has the table read again when next needed. Symbols that were handed out stay valid. */
void table_forget(struct symbol_table *table);
void table_free(struct symbol_table *table);

/* unwind.c */
const struct fde *unwind_fde_at(struct image *image, uint64_t vaddr);
/* Allocated; NULL where .eh_frame says nothing. */
Dwarf_Frame *unwind_frame_at(struct image *image, uint64_t vaddr);
void unwind_free(struct unwind *unwind);

/* debug_files.c */
const struct debug_files *debug_files_find(struct image *image);
/* Takes over `fd`, and opens `file` on it if it is a debug file with that build id. */
bool debug_files_accept(const struct image *image, int fd, struct bytes build_id,
			struct elf_file *file);
/* The file in which dwz put what several debug files have in common; NULL if it is missing. */
Elf *debug_files_find_shared(struct image *image, const char *path, struct bytes build_id);
/* Takes the DWARF, if it lacks some, from a file that fits. The table must not have been read. */
void debug_files_give(struct image *image, const struct elf_file *file, const char *path);
void debug_files_close(struct debug_files *debug);

/* download.c. Stops one that has not ended. */
void download_close(struct download *download);
