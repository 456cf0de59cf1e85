/* The buffers that the kernel writes records into, read as one stream in the order of time. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ring {
	int fd; /* of the event that owns it */
	size_t cpu;
	uint64_t note_id; /* that event's: its own samples are notes on the next one */
	struct perf_event_mmap_page *control;
	size_t size;
};

/* Zeroed, it is empty. */
struct rings {
	struct ring *items;
	size_t count;
	uint8_t *scratch; /* for two records that wrap around their ring's end */
	bool was_full;    /* some ring may have had to drop a record; the reader clears it */
};

/* `note` is NULL unless the record is a sample that has one. Both last only for the call. */
typedef void ring_visitor(void *context, size_t cpu, const struct perf_event_header *record,
			  const struct perf_event_header *note);

/* Takes over `fd`, also on failure. `size` is a power of two. Logs nothing. */
int rings_add(struct rings *rings, int fd, size_t cpu, size_t size);
/* Visits at least the records that were complete at the call. */
void rings_drain(struct rings *rings, ring_visitor *visit, void *context);
void rings_close(struct rings *rings);
