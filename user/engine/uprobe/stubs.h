/* Functions of known length in pmbpf itself, on which the probes' cost is measured. */
#pragma once

/* Each is this many instructions, of which the first is emulated or stepped as its name says. */
#define STUB_INSTRUCTIONS 3
/* And this many more make one round of the caller's loop. */
#define STUB_LOOP_INSTRUCTIONS 3

typedef void calibration_stub(void);

/* Its own first instruction is emulated. `count` is at least 1. */
void stub_caller(calibration_stub *callee, unsigned long count);

/* The probes differ, so each needs code of its own. */
extern calibration_stub stub_unprobed, stub_emulated_hit, stub_stepped_hit;
extern calibration_stub stub_emulated_uretprobe, stub_stepped_uretprobe;
extern calibration_stub stub_emulated_ret, stub_stepped_ret;
/* Their return instructions. */
extern calibration_stub stub_emulated_ret_end, stub_stepped_ret_end;
/* Two markers: at its start, and right after that. */
extern calibration_stub stub_region, stub_region_marker;
extern calibration_stub stub_span, stub_span_end, stub_no_op_hit;
