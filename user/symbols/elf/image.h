/* One ELF file, opened for reading: its code, its functions, and what it takes from other files. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct account;
struct bytes;
struct image;

struct image_range {
	uint64_t start, end; /* vaddrs */
};

struct image_info {
	const char *path;      /* as users know it */
	const char *file_name; /* the end of that */
	dev_t device;
	ino_t inode;
	int fd;                  /* stays open as long as the image */
	unsigned machine;        /* EM_X86_64 or EM_AARCH64 */
	uint64_t entry_vaddr;    /* 0 if there is none */
	const char *interpreter; /* NULL in a static program and in most libraries */
	const char *soname;      /* NULL if there is none */
	bool is_program;         /* not a shared library */
	bool is_fixed;           /* not position-independent: code may hold addresses as numbers */
	bool is_go, is_rust;
	const struct image_range *code; /* the executable sections, or else segments, rising */
	size_t code_count;
};

struct symbol {
	uint64_t vaddr;
	const char *name; /* mangled, without a version */
	uint64_t size;    /* 0 if unknown */
	bool is_ifunc;    /* vaddr is the resolver's */
	bool is_exported;
	bool is_local;
	bool is_weak_or_versioned;
	bool is_demangled; /* after all: see nm.h */
};

/* Of a symbol that is defined, and is no function. */
enum data_kind {
	DATA_NONE,
	DATA_VARIABLE,
	DATA_LABEL, /* it lies in the code, and has no type */
};

/* What one entry of .eh_frame covers. */
struct fde {
	uint64_t start, end;
	uint64_t lsda_vaddr; /* 0 if there is none */
};

/* A stretch of code that is one function, or one piece of one. */
struct extent {
	uint64_t start, end;
	bool has_unwind_info;  /* an .eh_frame entry covers it */
	bool has_landing_pads; /* and that entry has a language-specific data area */
};

/* A function that is nothing but a direct jump to another. */
struct jump {
	uint64_t target_vaddr, vaddr;
};

/* What the dynamic loader writes into a word of the global offset table. */
struct slot {
	uint64_t vaddr;
	const char *name;      /* the symbol it is bound to, or NULL */
	uint64_t target_vaddr; /* without a name: an address in this file */
	bool is_ifunc;         /* target_vaddr is a resolver, and the word gets its answer */
};

/* Code that a language-specific data area gives a landing pad. */
struct call_site {
	uint64_t start, end;
	uint64_t landing_pad;
};

/* `holder` is where the address is stored, or 0. */
typedef void address_visitor(void *context, uint64_t vaddr, uint64_t holder);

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

/* The file's bytes from an address to the end of its segment; empty if it holds none. */
struct bytes image_bytes(const struct image *image, uint64_t vaddr);
bool image_file_offset(const struct image *image, uint64_t vaddr, uint64_t *file_offset);
bool image_vaddr(const struct image *image, uint64_t file_offset, uint64_t *vaddr);
bool image_is_code(const struct image *image, uint64_t vaddr);
/* Whether the address is in a procedure linkage table. */
bool image_is_plt(const struct image *image, uint64_t vaddr);
/* Empty if there is no such section. */
struct image_range image_section(const struct image *image, const char *name);
/* Whether a section whose name starts with `prefix` holds the text. */
bool image_sections_hold(const struct image *image, const char *prefix, const char *text);

/* All function symbols by rising address: .symtab, .dynsym, debug files, .gopclntab, --symbols. */
const struct symbol *image_symbols(struct image *image, size_t *count);
/* The symbols that start exactly there; NULL if none does. `count` may be NULL. */
const struct symbol *image_symbols_at(struct image *image, uint64_t vaddr, size_t *count);
/* Iterates over the functions with exactly this mangled name; start with `after` NULL. */
const struct symbol *image_find(struct image *image, const char *name, const struct symbol *after);
/* Where the function goes, if it is one of those; else 0. */
uint64_t image_jump_target(const struct image *image, const struct symbol *symbol);
/* All that go to that address. */
const struct jump *image_jumps_to(struct image *image, uint64_t vaddr, size_t *count);
/* Whether only the exported functions have names. */
bool image_is_stripped(struct image *image);
/* Such a list may have been cut or filtered, so a function that it lacks may still be there. */
bool image_has_names_from_nm(const struct image *image);
/* The first variable or label whose name `fits` what is `wanted`. */
enum data_kind image_find_data(struct image *image, bool (*fits)(const void *, const char *name),
			       const void *wanted, uint64_t *vaddr);
/* Visits the symbols of any type that lie in the code, except for the assembler's own. */
void image_visit_labels(struct image *image, address_visitor *visit, void *context);
/* The address of a variable, such as _r_debug. */
bool image_find_object(struct image *image, const char *name, uint64_t *vaddr);
/* The same, but false for a thread-local one, and where several files each have their own. */
bool image_find_sole_object(struct image *image, const char *name, uint64_t *vaddr);
/* Whether the name is undefined in .dynsym. */
bool image_imports(struct image *image, const char *name);
/* Whether it can get at an import's address, and not just call it through a stub. */
bool image_takes_address(struct image *image, const char *name);

/* The function around an address, from the symbols or else from .eh_frame. */
bool image_extent_at(struct image *image, uint64_t vaddr, struct extent *extent);
/* By rising address. */
const struct fde *image_fdes(struct image *image, size_t *count);
/* Whether .eh_frame says that this is not a function's start: the stack already holds a frame. */
bool image_is_mid_frame(struct image *image, uint64_t vaddr);
enum handlers image_handlers(struct image *image);
/* Appends those of an entry with such an area. False if that cannot be read to its end. */
bool image_call_sites(const struct image *image, const struct fde *fde, struct call_site **sites,
		      size_t *count);

/* The relocated words of the global offset tables, by rising address. */
const struct slot *image_slots(struct image *image, size_t *count);
const struct slot *image_slot_at(struct image *image, uint64_t vaddr);
/* The pointer at that address, once the file is relocated to address 0. False if it is null. */
bool image_holds_pointer(struct image *image, uint64_t vaddr, uint64_t *pointer);
/* Visits at least every address of its own code that its data holds, once it is relocated. */
void image_visit_pointers(struct image *image, address_visitor *visit, void *context);
/* Whether the loader or the C library calls that address before main(). */
bool image_is_constructor(struct image *image, uint64_t vaddr);

/* The first debug file that was found but may not be read; else NULL. */
const char *image_denied_debug_file(const struct image *image);
/*
 * Asks the servers in DEBUGINFOD_URLS for its debug file, once. True if that came within the time.
 * If not, image_continue_download() goes on with it; with no time at all, that also starts it.
 */
bool image_download(struct image *image, uint64_t timeout_ns);
/* Whether that has left a download unfinished. */
bool image_awaits_download(const struct image *image);
/* Starts that download, or sees to it, without waiting. True if it has brought new names. */
bool image_continue_download(struct image *image);

/* Where the function at `vaddr` is declared. `*file` is allocated; false without debug info. */
bool image_source(struct image *image, uint64_t vaddr, char **file, int *line);
