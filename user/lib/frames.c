#include "lib/frames.h"

#include <errno.h>
#include <string.h>

_Thread_local struct thread *this_thread, *quick_thread;

static struct counter *add_counter(struct thread *thread, struct region *region)
{
	int saved_errno = errno;
	struct counter *counter = map_memory(sizeof(*counter));

	if (counter) {
		/* Its page faults come now, and not inside some later call. */
		memset(counter, 0, sizeof(*counter));
		counter->region = region;
		counter->min = UINT64_MAX;
		counter->latest_bucket = BUCKET_COUNT;
		thread->counters[region->id] = counter;
	}
	errno = saved_errno;
	return counter;
}

void frames_unwind_to(struct thread *thread, const struct frame *kept)
{
	for (struct frame *top; (top = thread->top) != kept;) {
		if (top->counter)
			COUNT(top->counter->unwound);
		pop(thread, top, top->inner_ticks);
	}
}

/* The oldest make room, since they are the likeliest to have been left without a TOC. */
static void lose_oldest(struct thread *thread)
{
	const size_t lost = MAX_DEPTH / 4;
	struct frame *first = thread->frames + 1;

	for (size_t i = 0; i < lost; i++) {
		if (first[i].counter)
			COUNT(first[i].counter->lost);
	}
	memmove(first, first + lost, (MAX_DEPTH - lost) * sizeof(*first));
	thread->top -= lost;
}

void frames_discount_since(struct thread *thread, struct instant start)
{
	struct instant end = now(thread);

	if (start.idle_ns == CLOCK_FAILED || end.idle_ns == CLOCK_FAILED)
		return;
	for (struct frame *frame = thread->top; frame != thread->frames; frame--) {
		if (frame->label)
			frame->start.ticks += end.ticks - start.ticks;
	}
}

void frames_open(struct thread *thread, struct region *region)
{
	struct counter *counter = thread->counters[region->id];
	bool is_down = region->label->is_down;

	if (thread->top == thread->frames + MAX_DEPTH)
		lose_oldest(thread);
	if (!is_down && !counter) {
		struct instant start = now(thread);

		counter = add_counter(thread, region);
		region->unrecorded += !counter;
		frames_discount_since(thread, start);
	}
	/* A call that is not counted gets a frame too, for its TOC to find. */
	if (is_down || !counter) {
		*++thread->top = (struct frame){ .label_if_down = region->label };
	} else if (quick_thread) {
		push(thread, region->label, counter, settings.counts_cycles);
	} else {
		push(thread, region->label, counter, false);
		thread->top->start = now(thread);
	}
}

void frames_reopen(struct thread *thread, const struct thread *old)
{
	enter(thread);
	for (const struct frame *frame = old->frames + 1; frame <= old->top; frame++) {
		if (frame->counter)
			frames_open(thread, frame->counter->region);
		else
			*++thread->top = *frame;
	}
	leave(thread);
}
