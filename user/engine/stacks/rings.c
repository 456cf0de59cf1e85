#include "engine/stacks/rings.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/alloc.h"
#include "engine/stacks/records.h"

#define MAX_RECORD_BYTES 65536
#define NO_NOTE UINT64_MAX

struct waiting {
	uint64_t time_ns;
	struct ring *ring;
	uint64_t position, note_position;
};

struct queue {
	struct waiting *items;
	size_t count;
	uint64_t latest_ns;
	void *scratch;
};

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

int rings_add(struct rings *rings, int fd, size_t cpu, size_t size)
{
	struct ring ring = { .fd = fd, .cpu = cpu, .size = size };

	ring.control = mmap(NULL, page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring.control == MAP_FAILED) {
		int error = errno;

		close(fd);
		return -error;
	}
	ioctl(fd, PERF_EVENT_IOC_ID, &ring.note_id);
	*ARRAY_APPEND(rings->items, rings->count) = ring;
	return 0;
}

static const struct perf_event_header *record_at(const struct ring *ring, uint64_t position,
						 void *scratch)
{
	const uint8_t *data = (const uint8_t *)ring->control + ring->control->data_offset;
	size_t offset = position & (ring->size - 1), before_end = ring->size - offset;
	const struct perf_event_header *record = (const void *)(data + offset);

	if (record->size <= before_end)
		return record;
	memcpy(scratch, record, before_end);
	memcpy((uint8_t *)scratch + before_end, data, record->size - before_end);
	return scratch;
}

/* Queues the records from `position` on, up to the first after `until_ns`. Returns their end. */
static uint64_t collect(struct queue *queue, struct ring *ring, uint64_t position,
			uint64_t until_ns)
{
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	uint64_t end = position, note_position = NO_NOTE;

	while (position < head) {
		const struct perf_event_header *record = record_at(ring, position, queue->scratch);
		bool is_sample = record->type == PERF_RECORD_SAMPLE;
		struct waiting waiting = { record_time_ns(record), ring, position, note_position };

		if (waiting.time_ns > until_ns)
			break;
		position += record->size;
		if (is_sample && record_event_id(record) == ring->note_id) {
			/* A note waits for its sample, but notes alone must not fill the ring. */
			end = note_position == NO_NOTE ? end : waiting.position;
			note_position = waiting.position;
			continue;
		}
		if (waiting.time_ns > queue->latest_ns)
			queue->latest_ns = waiting.time_ns;
		*ARRAY_APPEND(queue->items, queue->count) = waiting;
		note_position = NO_NOTE;
		end = position;
	}
	return end;
}

static int compare_waiting(const void *left, const void *right)
{
	const struct waiting *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	return (a->position > b->position) - (a->position < b->position);
}

static void release(struct rings *rings, struct ring *ring, uint64_t end)
{
	uint64_t tail = ring->control->data_tail;

	__atomic_store_n(&ring->control->data_tail, end, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&ring->control->data_head, __ATOMIC_SEQ_CST) - tail > ring->size / 2)
		rings->was_full = true;
}

void rings_drain(struct rings *rings, ring_visitor *visit, void *context)
{
	if (!rings->scratch)
		rings->scratch = alloc_zeroed(2, MAX_RECORD_BYTES);

	uint8_t *scratch[] = { rings->scratch, rings->scratch + MAX_RECORD_BYTES };
	uint64_t *ends = alloc_zeroed(rings->count, sizeof(*ends));
	struct queue queue = { .scratch = scratch[0] };

	for (size_t i = 0; i < rings->count; i++) {
		struct ring *ring = &rings->items[i];

		ends[i] = collect(&queue, ring, ring->control->data_tail, UINT64_MAX);
	}
	/* What led to a record in one ring may have reached another after the first look at it. */
	for (size_t i = 0; i < rings->count; i++)
		ends[i] = collect(&queue, &rings->items[i], ends[i], queue.latest_ns);
	if (queue.count)
		qsort(queue.items, queue.count, sizeof(*queue.items), compare_waiting);
	for (size_t i = 0; i < queue.count; i++) {
		const struct waiting *next = &queue.items[i];

		visit(context, next->ring->cpu, record_at(next->ring, next->position, scratch[0]),
		      next->note_position == NO_NOTE
			      ? NULL
			      : record_at(next->ring, next->note_position, scratch[1]));
	}
	for (size_t i = 0; i < rings->count; i++)
		release(rings, &rings->items[i], ends[i]);
	free(queue.items);
	free(ends);
}

void rings_close(struct rings *rings)
{
	for (size_t i = 0; i < rings->count; i++) {
		munmap(rings->items[i].control, page_size() + rings->items[i].size);
		close(rings->items[i].fd);
	}
	free(rings->items);
	free(rings->scratch);
	*rings = (struct rings){ 0 };
}
