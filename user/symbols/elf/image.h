/* One ELF file, opened for reading: its code, its functions, and what it takes from other files. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct account;
struct image;

struct image_range {
	uint64_t start, end; /* vaddrs */
};

struct image_info {
	const char *path;        /* as users know it */
	int fd;                  /* stays open as long as the image */
	unsigned machine;        /* EM_X86_64 or EM_AARCH64 */
	uint64_t entry_vaddr;    /* 0 if there is none */
	const char *interpreter; /* NULL in a static program and in most libraries */
	const char *soname;      /* NULL if there is none */
	bool is_program;         /* not a shared library */
	bool is_go, is_rust;
	const struct image_range *code; /* the executable sections, or else segments */
	size_t code_count;
};

struct symbol {
	const char *name; /* mangled, without a version */
	uint64_t vaddr;
	uint64_t size; /* 0 if unknown */
	bool is_ifunc; /* vaddr is the resolver's */
	bool is_exported;
};

/* A stretch of code that is one function, or one piece of one. */
struct extent {
	uint64_t start, end;
	bool has_unwind_info;  /* an .eh_frame entry covers it */
	bool has_landing_pads; /* and that entry has a language-specific data area */
};

/* What the dynamic loader writes into a word of the global offset table. */
struct slot {
	uint64_t vaddr;
	const char *name;      /* the symbol it is bound to, or NULL */
	uint64_t target_vaddr; /* without a name: an address in this file */
	bool is_ifunc;         /* target_vaddr is a resolver, and the word gets its answer */
};

enum handlers {
	HANDLERS_NONE,
	HANDLERS_CLEANUP, /* landing pads, none of which catches */
	HANDLERS_CATCH,
};

/*
 * Takes over `fd`, also on failure. Debug files are looked for under `root_fd` (the target's root
 * folder, which is duplicated; -1 for ours) and under ours. Opening is cheap: tables are read when
 * first needed. On failure nothing is logged, and `*why` is an allocated phrase such as "is not an
 * ELF file".
 */
int image_open(int fd, const char *path, int root_fd, struct image **image, char **why);
void image_close(struct image *image);
/* Whose rights count under `root_fd`, in place of the invoker's: see core/rights.h. */
void image_set_account(struct image *image, const struct account *account);
/*
 * False once the file has been truncated or rewritten. It is still safe to ask about, but the
 * answers, and the names handed out before, mean nothing: so check after reading. A debug file that
 * changes only takes its DWARF away.
 */
bool image_is_intact(const struct image *image);
const struct image_info *image_info(const struct image *image);
/* In hexadecimal, allocated; NULL if it has none. */
char *image_build_id(const struct image *image);

/* The file's bytes at an address, and how many follow in that segment; NULL if it holds none. */
const uint8_t *image_bytes(const struct image *image, uint64_t vaddr, size_t *available);
bool image_file_offset(const struct image *image, uint64_t vaddr, uint64_t *file_offset);
bool image_vaddr(const struct image *image, uint64_t file_offset, uint64_t *vaddr);
bool image_is_code(const struct image *image, uint64_t vaddr);
/* Whether the address is in a procedure linkage table. */
bool image_is_plt(const struct image *image, uint64_t vaddr);

/* All function symbols by rising address: .symtab, .dynsym, local debug files and .gopclntab. */
const struct symbol *image_symbols(struct image *image, size_t *count);
/* The symbols that start exactly there; NULL if none does. */
const struct symbol *image_symbols_at(struct image *image, uint64_t vaddr, size_t *count);
/* Iterates over the functions with exactly this mangled name; start with `after` NULL. */
const struct symbol *image_find(struct image *image, const char *name, const struct symbol *after);
/* The address of a variable, such as _r_debug. */
bool image_find_object(struct image *image, const char *name, uint64_t *vaddr);
/* Whether the name is undefined in .dynsym. */
bool image_imports(struct image *image, const char *name);
/* Whether it can get at an import's address, and not just call it through a stub. */
bool image_takes_address(struct image *image, const char *name);

/* The function around an address, from the symbols or else from .eh_frame. */
bool image_extent_at(struct image *image, uint64_t vaddr, struct extent *extent);
/* Whether calls enter there, so that --func accepts the address. */
bool image_starts_function(struct image *image, uint64_t vaddr);
/* Whether .eh_frame says that this is not a function's start: the stack already holds a frame. */
bool image_is_mid_frame(struct image *image, uint64_t vaddr);
enum handlers image_handlers(struct image *image);

/* The relocated words of the global offset tables, by rising address. */
const struct slot *image_slots(struct image *image, size_t *count);
const struct slot *image_slot_at(struct image *image, uint64_t vaddr);

/* Whether specs_match() has left a download of its debug file unfinished. */
bool image_awaits_download(const struct image *image);
/* Starts that download, or sees to it, without waiting. True if it has brought new names. */
bool image_continue_download(struct image *image);

/* Where the function at `vaddr` is declared. `*file` is allocated; false without debug info. */
bool image_source(struct image *image, uint64_t vaddr, char **file, int *line);
