/* From the kernel side's records to explained calls. Stacks that no kept call needs are skipped. */
#pragma once

#include "engine/stacks/follower.h"
#include "engine/uprobe/why_calls.h"

/* It must not move once it is opened. */
struct intake {
	struct traces traces;
	struct follower follower;
	struct histories histories;
	struct explained_calls calls;
	uint64_t sample_period_ns;
	/* The records that have not been looked at: */
	uint8_t *bytes;
	size_t byte_count;
	struct queued_record *queue;
	size_t count, next;
};

void intake_open(struct intake *intake);
/* Copies a record. Returns whether there is room for another before the next intake_work(). */
bool intake_add(struct intake *intake, const void *record, size_t size);
void intake_work(struct intake *intake);
void intake_close(struct intake *intake);
