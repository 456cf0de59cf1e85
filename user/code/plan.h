/* From functions to the instructions to probe, with the cheapest exit that does no harm. */
#pragma once

#include "code/hazards.h"
#include "code/window.h"

enum exit_mode {
	EXIT_AUTO,
	EXIT_URETPROBE,
	EXIT_RET,
	EXIT_RETURN_SITE,
};

/* Which functions a plan is for, and what it gives them. */
enum plan_kind {
	PLAN_UPROBES,
	PLAN_PATCHES,   /* for all that can take them. It needs EXIT_RET and `no_slide` */
	PLAN_UNPATCHED, /* uprobes, for those that cannot */
};

struct plan_options {
	enum plan_kind kind;
	enum exit_mode exit;
	bool no_slide;
	bool counts_faults;
	bool has_shadow_stack;
	bool seccomp_kills_uretprobes;
	bool is_under_seccomp;
	bool is_traced;
	bool is_unfiltered; /* other processes that map a probed file take its traps too */
	/* BPF cannot keep uretprobes out of those, nor out of one that gets new code. */
	bool cannot_decline_uretprobe;
	bool shadow_stack_kills_uretprobes;
	bool has_unreadable_code;
	bool is_unhooked;  /* code can be loaded, and loaded again, unseen */
	bool expects_move; /* the program has been told to move its code, or has begun to */
	bool is_forced;    /* probes go even where the program seems to read its code */
};

#define MAX_RETURN_SITES 256

/* An address to which a function may return. */
struct return_site {
	struct code *code;
	uint64_t vaddr;
	const struct body *caller;
	uint64_t probe_vaddr; /* 0 if it can have none */
	uint8_t slid;         /* instructions between the two */
	bool is_placed, keeps_result;
};

enum point_kind {
	POINT_USDT,
	POINT_ENTRY,  /* of the function that starts there */
	POINT_RETURN, /* likewise */
};

/* A place where a span begins or ends. */
struct span_point {
	struct code *code;
	uint64_t vaddr;
	uint64_t semaphore_vaddr; /* 0 for none */
	enum point_kind kind;
	bool is_end;
	uint32_t rules; /* as in a plan_function; those of an end are read `at_return` */
};

/* One function, region or span to measure. The planner fills in the second half. */
struct plan_function {
	struct code *code;
	uint64_t vaddr;
	uint32_t id;
	const struct region *region; /* one of markers_regions(); NULL for a function */
	struct span_point *points;   /* NULL unless it is a span. The caller frees them */
	size_t point_count;
	uint32_t rules;           /* 1 + their index in the value_tables, or 0 */
	uint64_t entry_registers; /* a bit for each that those read at the entry */
	bool reads_return_value, reads_memory;
	bool is_ifunc;
	bool is_gone;               /* gets no probes, and its code is not read */
	uint64_t chosen_vaddr;      /* an IFUNC's implementation, if that is known */
	const char *insists_on_ret; /* a reason learned while it ran, or NULL */
	bool has_busy_return;       /* learned too: see code_is_busy() */

	struct return_site *returns; /* the caller frees them */
	size_t return_count;
	size_t awaited_count; /* of a span: the bodies whose exits are its own */
	bool has_sought_callers;
	bool is_planned; /* once it is, its entry stays put, and never goes back to a uretprobe */
	bool is_patched;
	const char *patch_refusal; /* why it is left to PLAN_UNPATCHED, for good; else NULL */
	bool entry_suits_uretprobe;
	bool uses_uretprobe, uses_return_sites; /* with neither, it uses its `ret`s */
	bool was_withheld;                      /* by some plan: see withheld.h */
	bool is_alias;       /* refused only because another function has its code */
	const char *reason;  /* for that kind of exit */
	const char *refusal; /* why it cannot be measured; else NULL */
	const char *caveat;  /* what its figures miss; else NULL */
	uint32_t entry_offset;
	enum probe_kind entry_kind, exit_kind;
};

static inline bool plan_covers(enum plan_kind kind, const struct plan_function *function)
{
	return !function->is_gone && (kind == PLAN_UNPATCHED) == (function->patch_refusal != NULL);
}

static inline bool is_only_return_site(const struct site *site)
{
	return site->roles & ROLE_RETURN_SITE &&
	       !(site->roles & ~(ROLE_RETURN_SITE | ROLE_DISPENSABLE | ROLE_GO | ROLE_OCAML));
}

static inline const char *plan_exit_name(const struct plan_function *function)
{
	return function->uses_uretprobe      ? "uretprobe"
	       : function->uses_return_sites ? "return-site"
					     : "ret";
}

struct plan_point {
	struct code *code;
	uint64_t file_offset;      /* of its site */
	uint64_t semaphore_offset; /* in the file; 0 for none */
	struct point point;
};

struct plan_site {
	struct code *code;
	uint64_t vaddr, file_offset;
	struct site site;
	struct window window;            /* with PLAN_PATCHES */
	const struct body *body;         /* whose entry or exit it is; NULL for any other site */
	const struct plan_point *points; /* among the plan's, with the ends first */
	size_t point_count;
};

/* A return site that ends the function's calls. */
struct plan_return {
	uint32_t function;
	struct code *code;
	uint64_t return_offset, probe_offset; /* in the file */
};

struct plan {
	struct plan_site *sites; /* one for each address, grouped by module, in rising order */
	size_t count;
	struct plan_return *returns;
	size_t return_count;
	struct plan_point *points;
	size_t point_count;
	bool misses_unwinding;         /* calls can be unwound where no probe is */
	bool misses_switches;          /* likewise for changes of stack */
	const char *disobeyed_for;     /* why `--exit uretprobe` was not obeyed for some, or NULL */
	const char *overridden_hazard; /* in spite of which it was obeyed, or NULL */
	bool endangers_children; /* the last plan's uretprobes could now harm a forked child */
	bool withholds;          /* probes that it has dropped must leave the target */
	bool fears_damage;       /* and that, before a held thread runs on */
};

/* Two planners mark the same bodies, so the second one's stamps begin here. */
#define SECOND_PLANNER_STAMP (1U << 31)

/* What lasts from one plan for a program to the next. It starts zeroed. */
struct planner {
	unsigned stamp;
	struct hazards hazards;
};

void plan_make(const struct program *program, const struct plan_options *options,
	       struct planner *planner, struct plan_function *functions, size_t function_count,
	       struct plan *plan);
void plan_free(struct plan *plan);
/* Makes a return address known to later plans. False if the function has too many. */
bool plan_add_return(struct plan_function *function, struct code *code, uint64_t vaddr);
/* Whether the program now has code that the last plan may harm. */
bool plan_is_outdated(const struct program *program, const struct plan_options *options,
		      const struct planner *planner);
