/* A module's machine code, with what has been learned about it so far. */
#pragma once

#include "code/body.h"
#include "core/lookup.h"
#include "symbols/elf/regions.h"

/* Functions that read code as data: see readers.h. */
struct readers {
	bool is_known;
	struct code_reader {
		uint64_t start;           /* of the function; 0 where only the range is known */
		struct image_range range; /* that it reads; empty if it finds that as it runs */
		bool runs_at_start;       /* a check: before main(). A move: from there, too */
	} * items;
	size_t count;
};

/* What one pass over a module finds: see landings.h. */
struct landings {
	uint8_t *bits; /* one for each byte from `start` */
	uint64_t start, size;
	struct image_range *pinned, *unknown;
	size_t pinned_count, unknown_count;
	struct call_site *call_sites;
	size_t call_site_count;
	bool survives_faults;
};

enum ocaml {
	OCAML_NOT_KNOWN_YET,
	OCAML_NONE,
	OCAML_ON_SYSTEM_STACK,
	OCAML_ON_FIBERS, /* from OCaml 5 */
};

struct code {
	struct image *image;
	const struct image_info *info;
	const struct architecture *architecture;
	uint8_t *targets;  /* a bit for each byte from `targets_start`, where a branch may land */
	uint8_t *arrivals; /* for each few bytes from there, how many branches may */
	uint64_t targets_start, targets_size;
	/* flow.h, hazards.h, markers.h and readers.h fill these in when they are first asked. */
	struct body **bodies, **sp_changers;
	size_t body_count, sp_changer_count;
	struct hash_table bodies_by_start;
	struct module_hazards *hazards;
	bool has_sp_changers, has_regions;
	enum ocaml ocaml;
	bool masks_sp; /* known with `sp_changers` */
	struct regions regions;
	bool *marker_is_sound; /* for each marker: it is on a no-op of its own */
	struct readers movers, checkers;
	/* Likewise for landings.h, survey.h and window.h. */
	struct landings landings;
	struct map surveys, hop_pages, windows;
	/* What the run has learned of the processes, for withheld.h: */
	unsigned loads;            /* how often it has come */
	bool has_started;          /* its constructors have run, and will not again */
	struct image_range *moved; /* what lies in anonymous memory now */
	size_t moved_count;
	bool is_stale;                /* its file has been written to, and may not be read again */
	struct map busy;              /* see code_is_busy() */
	struct map claims;            /* see claims.h */
	unsigned measured_generation; /* of the last plan that measured one of its functions */
};

/* The modules of a process, which can call each other. */
struct program {
	struct code *const *modules;
	size_t count;
};

/* The image stays the caller's. */
struct code *code_new(struct image *image);
void code_free(struct code *code);

/* `decoding` is NULL for an instruction on its own. It sees through thunks: see thunks.h. */
bool code_decode(const struct code *code, struct decoding *decoding, uint64_t vaddr,
		 struct insn *insn);
/* The instruction as the CPU sees it. */
bool code_decode_raw(const struct code *code, uint64_t vaddr, struct insn *insn);
/* The word through which a stub of the procedure linkage table jumps; 0 if it is none. */
uint64_t code_slot_of_stub(const struct code *code, uint64_t vaddr);
/* What a call or a jump leads to; NULL if it has no name. */
const char *code_callee_name(struct code *code, const struct insn *insn);

/* Whether the module holds compiled OCaml, and of which kind. */
enum ocaml code_ocaml(struct code *code);

static inline bool code_is_ocaml(struct code *code)
{
	return code_ocaml(code) != OCAML_NONE;
}

/* With more code, decoding all of it would delay the start by more than it is worth. */
bool code_is_small(const struct code *code);
/* The executable section that starts exactly there; else NULL. */
const struct image_range *code_section_at(const struct code *code, uint64_t vaddr);
bool code_section_ends_at(const struct code *code, uint64_t vaddr);
/* `if_unknown` is the answer where no function is known to lie. */
bool code_starts_instruction(struct code *code, uint64_t vaddr, bool if_unknown);
/* Those of `info->code[section]`. */
struct bytes code_section_bytes(const struct code *code, size_t section);
/* The first instruction at which the code is exactly these bytes; 0 if there is none. */
uint64_t code_find(struct code *code, const char *pattern, size_t pattern_size);
/* Whether branches from very many places lead there, or next to it. */
bool code_is_popular(struct code *code, uint64_t vaddr);
/* Whether a far direct call or jump may lead there. */
bool code_is_branched_to(struct code *code, uint64_t vaddr);
/* Whether a probe there has mostly been hit for nothing, at a cost that matters. */
bool code_is_busy(const struct code *code, uint64_t vaddr);
void code_mark_busy(struct code *code, uint64_t vaddr);
/* Whether a symbol, or a branch from outside `body`, leads to an address in [first, last]. */
bool code_is_entered(struct code *code, const struct body *body, uint64_t first, uint64_t last);
