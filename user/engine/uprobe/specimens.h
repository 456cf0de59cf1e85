/* Functions of known length in pmbpf itself, on which the probes' cost is measured. */
#pragma once

/* Each is this many instructions, of which the first is emulated or stepped as its name says. */
#define SPECIMEN_INSTRUCTIONS 3
/* And this many more make one round of the caller's loop. */
#define SPECIMEN_LOOP_INSTRUCTIONS 3

typedef void specimen(void);

/* Its own first instruction is emulated. `count` is at least 1. */
void specimen_caller(specimen *callee, unsigned long count);

/* The probes differ, so each needs code of its own. */
extern specimen specimen_unprobed, specimen_emulated_hit, specimen_stepped_hit;
extern specimen specimen_emulated_uretprobe, specimen_stepped_uretprobe;
extern specimen specimen_emulated_ret, specimen_stepped_ret;
/* Their return instructions. */
extern specimen specimen_emulated_ret_end, specimen_stepped_ret_end;
/* Two markers: at its start, and right after that. */
extern specimen specimen_region, specimen_region_marker;
