/* The kernel's records, as the events that sample stacks and follow mappings write them. */
#pragma once

#include <linux/perf_event.h>

#include "capture.h"
#include "engine/stacks/step.h"
#include "symbols/elf/bytes.h"
#include "symbols/elf/rule.h"
#include "target/procfs.h"

/* Every record bears these, a sample at its start and any other at its end. */
#define RECORD_ID_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
#define RECORD_ID_BYTES 24
#define RECORD_SAMPLE_FIELDS (RECORD_ID_FIELDS | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN)
/* A sample ends with these, unless the kernel refuses them. */
#define RECORD_COPY_FIELDS (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)
#define RECORD_NOTE_FIELDS (RECORD_ID_FIELDS | PERF_SAMPLE_RAW)

#ifdef __aarch64__
#define RECORD_REGISTERS ((1ULL << 33) - 1)
#else
#define RECORD_REGISTERS 0xff01ffULL
#endif

struct addresses {
	const uint64_t *items;
	size_t count;
};

struct sample {
	uint64_t event_id;
	int pid, tid;
	uint64_t weight;
	bool is_in_kernel;
	/* Each begins with the running instruction. The user's is by frame pointers. */
	struct addresses kernel_chain, user_chain;
	bool has_registers, is_32_bit;
	uint64_t ip; /* in user mode; 0 if there is none */
	uint64_t registers[RULE_REGISTER_COUNT];
	struct bytes stack; /* from the stack pointer on */
	struct stack_copy other_stack;
	bool has_holes; /* some words of the copies could not be read, and are 0 */
	struct returns_note returns;
};

struct record_fork {
	struct perf_event_header header;
	int pid, parent_pid, tid, parent_tid;
};

struct record_name {
	struct perf_event_header header;
	int pid, tid;
	char name[];
};

uint64_t record_time_ns(const struct perf_event_header *record);
/* These two are of a PERF_RECORD_SAMPLE. */
uint64_t record_event_id(const struct perf_event_header *record);
int record_sample_pid(const struct perf_event_header *record);

/* `note` may be NULL. The sample points into the record. */
bool record_read_sample(const struct perf_event_header *record,
			const struct perf_event_header *note, struct sample *sample);
/* The same from a capture, of which `size` bytes have come. False if it is incomplete. */
bool record_read_capture(const struct capture *capture, size_t size, struct sample *sample);
/* From a PERF_RECORD_MMAP2. The caller frees the path. Returns the pid. */
int record_read_mapping(const struct perf_event_header *record, struct mapping *mapping);
