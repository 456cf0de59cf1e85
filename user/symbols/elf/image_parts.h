/* The inside of an image, for this folder only. Each part is read by one file, when first needed.
 */
#pragma once

#include <elfutils/libdw.h>
#include <sys/types.h>

#include "core/lookup.h"
#include "symbols/elf/elf_file.h"
#include "symbols/elf/image.h"

struct segment {
	uint64_t start, end; /* the vaddrs that the file has bytes for */
	uint64_t file_offset;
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
	void **kept; /* allocations that callers may point into */
	size_t kept_count;
};

/* What one entry of .eh_frame covers. */
struct fde {
	uint64_t start, end;
	uint64_t lsda_vaddr; /* 0 if there is none */
};

struct unwind {
	bool is_read, has_cfi, has_handlers;
	struct fde *fdes;
	size_t count;
	Dwarf_CFI *cfi;
	enum handlers handlers;
};

struct go_function {
	uint64_t start, end;
	const char *name;
	struct bytes record; /* the runtime's _func, from the field after its entry */
};

struct go_table {
	bool is_read;
	struct go_function *functions;
	size_t count;
	struct bytes names, units, files, values;
	size_t flags_field; /* in a function's record */
};

struct go_frame {
	int32_t size; /* how far the stack pointer has moved since the entry */
	bool is_outermost, switches_stacks;
};

struct debug_files {
	bool is_searched, is_fetched;
	bool is_wanted; /* from a server, which has yet to answer */
	struct download *download;
	struct elf_file separate, mini, shared;
	char *last_path;   /* of the file found last */
	char *denied_path; /* of the first that the invoker may not read */
	char *fetched_shared_path;
};

struct image {
	struct image_info info;
	struct elf_file file;
	int root_fd;
	struct account *account; /* or NULL */
	dev_t device;
	ino_t inode;
	bool is_fixed; /* not position-independent */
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
};

/* image.c */
struct bytes image_bytes_from(const struct image *image, uint64_t vaddr);
struct bytes image_segment_bytes(const struct image *image, const struct segment *segment);
const char *image_file_name(const struct image *image);

/* dynamic.c */
void dynamic_read(struct image *image, struct bytes entries);
void dynamic_free(struct dynamic *dynamic);
bool dynamic_has(const struct image *image, int64_t tag);
/* The pointer at that address, once the file is relocated to address 0. */
uint64_t dynamic_pointer_at(struct image *image, uint64_t vaddr);

/* table.c */
#define SYMBOL_SOURCES 4
void table_sources(struct image *image, struct elf_symbols sources[SYMBOL_SOURCES]);
/* Whether only the exported functions have names. */
bool table_is_stripped(struct image *image);
/* Has the table read again when next needed. Symbols that were handed out stay valid. */
void table_forget(struct symbol_table *table);
void table_free(struct symbol_table *table);

/* unwind.c */
const struct fde *unwind_entries(struct image *image, size_t *count);
const struct fde *unwind_entry_at(struct image *image, uint64_t vaddr);
/* Allocated; NULL where .eh_frame says nothing. */
Dwarf_Frame *unwind_frame_at(struct image *image, uint64_t vaddr);
void unwind_free(struct unwind *unwind);

/* go_table.c */
const struct go_function *go_functions(struct image *image, size_t *count);
const struct go_function *go_function_at(struct image *image, uint64_t vaddr);
/* Whether the table holds the name, as it does for inlined functions too. */
bool go_mentions(struct image *image, const char *name);
bool go_frame_at(const struct image *image, const struct go_function *function, uint64_t vaddr,
		 struct go_frame *frame);
/* The file in which a function starts, or NULL. */
const char *go_source(const struct image *image, const struct go_function *function, int *line);

/* debug_files.c */
const struct debug_files *debug_files_find(struct image *image);
/*
 * Asks the servers in DEBUGINFOD_URLS, once. True if that brought a debug file within the time. If
 * not, image_continue_download() goes on with it; with no time at all, that also starts it.
 */
bool debug_files_fetch(struct image *image, uint64_t patience_ns);
/* The file in which dwz put what several debug files have in common; NULL if it is missing. */
Elf *debug_files_find_shared(struct image *image, const char *path, struct bytes build_id);
void debug_files_close(struct debug_files *debug);
