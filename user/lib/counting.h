/*
 * What the files behind <pmbpf/cycle_counter.h> share. Any of it may run in a signal handler, so it
 * takes no lock, and its memory comes from mmap() and is never given back.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#include "bucket.h"
#include "lib/cycles.h"
#include "pmbpf/cycle_counter.h"

/* A labelled region takes a second place, for its label. */
#define MAX_REGIONS 8192
#define MAX_LAST_CALLS 10000
#define MAX_DEPTH 65536

/* For a figure that one thread writes and any may read: as cheap as a plain variable. */
#define PEEK(figure) atomic_load_explicit(&(figure), memory_order_relaxed)
#define POKE(figure, value) atomic_store_explicit(&(figure), (value), memory_order_relaxed)
#define ADD(figure, amount) POKE(figure, PEEK(figure) + (amount))

/* Zeroed, and without cost until it is touched. NULL if there is no room. */
static inline void *map_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, size, MADV_NOHUGEPAGE);
	return memory;
}

/* settings.c */
struct settings {
	bool is_on;
	bool counts_cycles;  /* else wall-tsc */
	int cycles_error;    /* from cycles_open(), if not */
	unsigned last_calls; /* to show for each region */
	bool is_forked;
	char output[4096]; /* empty for none */
	uint64_t start_ns, start_ticks;
};

/* Fixed once process_counts() has returned. */
extern struct settings settings __attribute__((visibility("hidden")));
/* Returns whether the environment asks for counting. */
bool settings_read(void);
const char *settings_event_name(void);

/* regions.c. The texts are copies, since a library may be unloaded. */
struct region {
	unsigned id;
	/* What TOC, DOWN and UP go by, in any file. A function's region is its own label. */
	struct region *label;
	const char *name, *file;
	const char *module; /* empty for the program */
	atomic_long line;   /* of the first TIC that ran */
	atomic_bool is_down;
	_Atomic uint64_t unrecorded; /* calls that no thread's counter has */
	_Atomic uint64_t unmatched;  /* a label's TOCs that found it closed */
	_Atomic uint64_t last_count;
	_Atomic uint64_t last[]; /* a ring of settings.last_calls */
};

/* These two find or make it, and leave it in the site. NULL if there is no room. */
struct region *regions_resolve(struct pmbpf_site_ *site);
struct region *regions_resolve_label(struct pmbpf_site_ *site);
/* NULL from the first id that is not in use. */
struct region *regions_at(unsigned id);
bool regions_ran_out(void);
void regions_clear_counts(void);

/* threads.c */
struct counter {
	struct region *region;
	_Atomic uint64_t calls, unwound, lost;
	_Atomic uint64_t samples, unmeasured; /* returned calls, by whether the clock worked */
	_Atomic uint64_t total, sum, squares_low, squares_high, min, max;
	_Atomic uint64_t inner; /* the part of `sum` that was spent in other calls */
	/*
	 * A sample enters the histogram only with the next. A store whose address depends on the
	 * clock would hold up all later loads, on a CPU that may not speculate past it.
	 */
	_Atomic uint32_t latest_bucket; /* BUCKET_COUNT at first */
	_Atomic uint64_t histogram[BUCKET_COUNT + 1];
};

struct frame {
	const struct region *label; /* NULL while it is switched off */
	struct counter *counter;    /* NULL if the call is not counted */
	uint64_t total_at_start;
	uint64_t inner_ticks;
	struct instant start;
	const struct region *label_if_down;
	struct instant down_since;
};

/* When a thread ends, the next new one takes this over, and adds to its counters. */
struct thread {
	struct thread *next;
	atomic_bool is_taken;
	atomic_bool is_busy; /* in a macro, which a signal handler's must not disturb */
	struct frame *top;
	struct cycles cycles;
	struct counter *_Atomic counters[MAX_REGIONS];
	struct frame frames[1 + MAX_DEPTH]; /* the first stands for no call */
};

bool threads_start(void);
void threads_stop(void);
/* Sets and returns this_thread; NULL if there is no room. */
struct thread *threads_join(void);
/* In a forked child: drops all counts. */
void threads_restart(void);

/* One region over all threads. */
struct totals {
	uint64_t calls, returned, unwound, open, lost, samples;
	uint64_t total, self, sum, min, max;
	unsigned __int128 sum_of_squares;
};

/* Adds to `histogram` too, unless that is NULL. */
struct totals threads_add_up(const struct region *region, uint64_t *histogram);

/* process.c. Sets the library up the first time. Returns whether counting is on. */
bool process_counts(void);

/* save.c. Writes the profile to settings.output. */
void save_profile(void);
