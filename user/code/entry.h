/* Where to probe a function's entry: as early as it is cheap, and passed once by each call. */
#pragma once

#include "code/clobbers.h"
#include "code/flow.h"

struct entry_rules {
	bool patches; /* then it slides only as far as it must */
	bool slide;
	bool keep_return_address;   /* in its place, for a uretprobe to replace */
	bool keep_loads;            /* inside the call, since their page faults are counted */
	bool keep_pointer_loads;    /* since the program may live on after one crashes */
	bool measures_nothing;      /* so that any work may be skipped */
	bool avoid_calls;           /* the kernel's emulated call forgets a shadow stack */
	struct preserved preserved; /* for the values that the probe reads */
};

struct entry {
	struct insn insn;
	unsigned skipped;
	int32_t frame_bytes;
	bool skips_slow_work; /* which the kernel refuses to probe */
};

/* False if no instruction there can be probed. */
bool entry_find(const struct body *body, const struct entry_rules *rules, struct entry *entry);
