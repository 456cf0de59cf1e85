/*
 * From the records of waits to their paths. A wait that a scan has met comes in several records,
 * of which only the first has its stack, and each is counted from where the last one ended.
 */
#pragma once

#include "engine/stacks/tasks.h"
#include "off_cpu_records.h"

/* Set `tasks`, and zero the rest. */
struct off_cpu {
	struct tasks *tasks;
	uint64_t from_ns;    /* no earlier time is counted */
	uint64_t scanned_ns; /* when the latest scan began; its waits are counted until then */
	uint64_t total_ns, truncated_ns, stackless_ns;
	struct map scanned; /* by tid */
	uint32_t reason_frames[WAIT_REASONS];
	bool has_frames, is_scanning;
};

void off_cpu_count(struct off_cpu *off_cpu, const struct wait_record *record, size_t size);
/*
 * Count all the records so far before each of these two. With `is_whole`, the scan has sent every
 * wait in progress.
 */
void off_cpu_begin_scan(struct off_cpu *off_cpu, uint64_t now_ns);
void off_cpu_end_scan(struct off_cpu *off_cpu, bool is_whole);
/* For when the stacks were reset. */
void off_cpu_reset(struct off_cpu *off_cpu, uint64_t now_ns);
void off_cpu_free(struct off_cpu *off_cpu);
