#include "target/tracee_places.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/lookup.h"
#include "target/tracee_cpu.h"
#include "target/tracee_thread.h"

/*
 * How much stack a handler and its callees are taken to use at most. A coroutine's stack is part of
 * a heap, and nothing tells where it ends.
 */
#define MAX_SCAN_BYTES (1UL << 20)
#define CHUNK_BYTES (32UL << 10)
#define FRAME_ALIGNMENT 16UL
/* The target can make up frames that lead to each other without end. */
#define MAX_STACKS_PER_THREAD 16

struct search {
	struct tracee *tracee;
	const struct address_space *space;
	struct places places;
	uint8_t *chunk;
};

static void scan(struct search *search, uint64_t start, uint64_t end)
{
	for (uint64_t at = start; at < end; at += CHUNK_BYTES) {
		size_t wanted = CHUNK_BYTES + FRAME_BYTES;
		size_t size = tracee_read_some(search->tracee, at, search->chunk,
					       end - at < wanted ? end - at : wanted);
		struct signal_frame frame;

		memset(search->chunk + size, 0, FRAME_BYTES);
		for (size_t i = 0; i < size && i < CHUNK_BYTES; i += FRAME_ALIGNMENT) {
			if (cpu_parse_frame(search->chunk + i, at + i, &frame))
				*ARRAY_APPEND(search->places.items, search->places.count) =
					(struct place){ frame.pc, frame.sp, PLACE_FRAME,
							at + i + frame.pc_offset };
		}
		if (size < CHUNK_BYTES)
			break;
	}
}

/* From a thread's stack pointer upwards, and likewise on each stack that a frame leads to. */
static void scan_stacks(struct search *search)
{
	struct {
		uint64_t start, end;
	} seen[MAX_STACKS_PER_THREAD];
	size_t count = 0;

	for (size_t i = search->places.count - 1;
	     i < search->places.count && count < ARRAY_SIZE(seen); i++) {
		uint64_t sp = search->places.items[i].sp & ~(FRAME_ALIGNMENT - 1);
		const struct area *area =
			ADDRESS_RANGE(search->space->areas, search->space->count, sp);
		uint64_t end =
			area && area->end - sp < MAX_SCAN_BYTES ? area->end : sp + MAX_SCAN_BYTES;

		for (size_t j = 0; j < count; j++) {
			if (sp >= seen[j].start && sp < seen[j].end)
				sp = end;
			else if (sp < seen[j].start && end > seen[j].start)
				end = seen[j].start;
		}
		if (sp >= end)
			continue;
		seen[count].start = sp;
		seen[count++].end = end;
		scan(search, sp, end);
	}
}

struct places places_find(struct tracee *tracee, const struct address_space *space)
{
	struct search search = { tracee, space,
				 .chunk = alloc_zeroed(1, CHUNK_BYTES + 2 * FRAME_BYTES) };

	for (size_t i = 0; i < tracee->thread_count; i++) {
		const struct thread *thread = &tracee->threads[i];
		struct place place = { thread->sleep_pc, thread->sleep_sp, PLACE_SLEEPER, i };

		if (thread->state == THREAD_GONE)
			continue;
		if (thread->state == THREAD_STOPPED)
			place = (struct place){ cpu_pc(&thread->regs), cpu_sp(&thread->regs),
						PLACE_THREAD, i };
		*ARRAY_APPEND(search.places.items, search.places.count) = place;
		scan_stacks(&search);
	}
	free(search.chunk);
	return search.places;
}

bool places_within(const struct places *places, uint64_t start, uint64_t size)
{
	for (size_t i = 0; i < places->count; i++) {
		if (places->items[i].pc - start < size)
			return true;
	}
	return false;
}

int place_move(struct tracee *tracee, struct place *place, uint64_t pc)
{
	place->pc = pc;
	if (place->kind == PLACE_FRAME)
		return thread_write(tracee, place->where, &pc, sizeof(pc));
	if (place->kind == PLACE_SLEEPER)
		return TRACEE_UNSETTLED;
	cpu_set_pc(&tracee->threads[place->where].regs, pc);
	return thread_set_regs(&tracee->threads[place->where]);
}
