/* What a module does that makes it dangerous to replace return addresses in its process. */
#pragma once

#include "code/flow.h"

#define HAZARD_CRASH_REPORT "a signal handler may take a backtrace"
#define HAZARD_LATE_CODE "the program may run new code before pmbpf has seen it"
#define HAZARD_WORKER "a forked child may load code that pmbpf does not see"
#define HAZARD_EXCEPTION "an exception may pass through it"

/* Of one module, mostly from the names that it imports. */
struct module_hazards {
	bool is_runtime; /* the C or C++ library, the loader or an allocator: it acts when asked */
	bool is_opaque;  /* static and stripped, so nothing can be told from names */
	bool catches, has_cleanups, jumps_long;
	bool handles_signals, is_profiled;
	bool walks_stack, ends_threads, cancels_anywhere;
	bool uses_signal_stack, switches_stacks;
	bool may_use_seccomp;
	bool loads_code, execs, forks;
	bool announces_loads;  /* a dynamic loader, with the place for a debugger's hook */
	uint64_t execve_vaddr; /* where its own code makes that system call, or 0 */
	bool survives_faults;
	bool may_discard_code;
	bool passes_dlopen; /* as a pointer */
	bool scanned_for_callers, looks_at_callers;
};

/* Of a whole program. */
struct hazards {
	const char *for_all;     /* why no function can have a uretprobe; NULL if some can */
	const char *for_callers; /* why none that calls unknown code can */
	bool is_certain;         /* `for_all` is beyond doubt, so that no option overrides it */
	bool is_in_kernel;       /* it harms the shortest uretprobe as much as any */
	bool may_use_seccomp;
	unsigned switches_stacks; /* how many modules do, as coroutines do */
	bool changes_stacks;      /* in that way, or for signals */
	bool passes_dlopen;
	bool catches, jumps_long;
	size_t sp_changers; /* outside the runtime */
	bool loads_code, execs, forks, announces_loads;
	size_t movers; /* the planner counts these, from readers.h */
};

const struct module_hazards *module_hazards_of(struct code *code);
/* Whether the module has a function that reads its own return address. Decodes all of them. */
bool code_looks_at_callers(struct code *code);

/* The bodies in `code` that change stacks, of which the C library has its own few. */
struct body *const *code_sp_changers(struct code *code, size_t *count);

struct hazards hazards_of(const struct program *program);
/* Whether `now` holds one that `before` did not. */
bool hazards_have_grown(const struct hazards *before, const struct hazards *now);
