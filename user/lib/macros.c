/*
 * What the macros call. The usual TIC and TOC are compiled once for each clock, and leave
 * all that is rare to other functions, so that they save no registers.
 */
#include "lib/frames.h"

#define APART static __attribute__((noinline))

/* It is not in a signal handler that has interrupted another macro. */
INLINED bool is_free(const struct thread *thread)
{
	return thread && !PEEK(thread->is_busy);
}

INLINED struct region *region_in(struct pmbpf_site_ *site)
{
	return __atomic_load_n(&site->region, __ATOMIC_ACQUIRE);
}

static const struct region *label_of(const struct frame *frame)
{
	return frame->label ? frame->label : frame->label_if_down;
}

/* `thread` is NULL unless it has been entered. */
static struct region *resolve(struct thread *thread, struct pmbpf_site_ *site,
			      struct region *(*find)(struct pmbpf_site_ *))
{
	struct region *region = region_in(site);

	if (region || !process_counts())
		return region;
	if (!thread)
		return find(site);

	struct instant start = now(thread);
	region = find(site);
	frames_discount_since(thread, start);
	return region;
}

/* NULL if it cannot be entered. */
static struct thread *try_to_enter(struct thread *thread)
{
	if (!is_free(thread))
		return NULL;
	enter(thread);
	return thread;
}

APART void tic_slowly(struct pmbpf_site_ *site)
{
	if (!process_counts())
		return;

	struct thread *thread = try_to_enter(this_thread ? this_thread : threads_join());
	struct region *region = resolve(thread, site, regions_resolve);

	if (region && thread)
		frames_open(thread, region);
	else if (region && !region->label->is_down)
		region->unrecorded++;
	if (thread)
		leave(thread);
}

INLINED void tic(struct pmbpf_site_ *site, struct thread *thread, bool counts_cycles)
{
	const struct region *region = region_in(site);
	struct counter *counter = RARELY(!region) ? NULL : PEEK(thread->counters[region->id]);

	if (RARELY(!counter || PEEK(region->label->is_down) ||
		   thread->top == thread->frames + MAX_DEPTH)) {
		tic_slowly(site);
		return;
	}

	const struct region *label = region->label;
	enter(thread);
	push(thread, label, counter, counts_cycles);
	leave(thread);
}

APART void tic_in_cycles(struct pmbpf_site_ *site, struct thread *thread)
{
	tic(site, thread, true);
}

void pmbpf_tic_(struct pmbpf_site_ *site)
{
	struct thread *thread = quick_thread;

	if (RARELY(!is_free(thread)))
		tic_slowly(site);
	else if (RARELY(settings.counts_cycles))
		tic_in_cycles(site, thread);
	else
		tic(site, thread, false);
}

INLINED void add_sample(const struct frame *frame, uint64_t ticks)
{
	struct counter *counter = frame->counter;
	unsigned __int128 square = (unsigned __int128)ticks * ticks;
	uint64_t low = PEEK(counter->squares_low) + (uint64_t)square;

	POKE(counter->squares_low, low);
	if (RARELY(square >> 64 || low < (uint64_t)square))
		ADD(counter->squares_high, (uint64_t)(square >> 64) + (low < (uint64_t)square));
	/* This replaces what a recursion's inner calls have added. */
	POKE(counter->total, frame->total_at_start + ticks);
	ADD(counter->sum, ticks);
	if (RARELY(frame->inner_ticks))
		ADD(counter->inner, frame->inner_ticks < ticks ? frame->inner_ticks : ticks);
	if (RARELY(ticks < PEEK(counter->min)))
		POKE(counter->min, ticks);
	if (RARELY(ticks > PEEK(counter->max)))
		POKE(counter->max, ticks);
	uint32_t previous_bucket = PEEK(counter->latest_bucket);
	ADD(counter->histogram[previous_bucket], 1);
	POKE(counter->latest_bucket, bucket_of_natively(ticks));
	COUNT(counter->samples);
	if (RARELY(settings.last_calls)) {
		uint64_t place = counter->region->last_count++ % settings.last_calls;

		POKE(counter->region->last[place], ticks);
	}
}

INLINED void close_top(struct thread *thread, struct frame *top, struct instant end,
		       bool counts_cycles)
{
	uint64_t ticks = end.ticks - top->start.ticks;

	/* Two CPUs' time stamps may disagree, or the counter may have been off the hardware. */
	if (RARELY((int64_t)ticks < 0 || (counts_cycles && (end.idle_ns != top->start.idle_ns ||
							    end.idle_ns == CLOCK_FAILED)))) {
		COUNT(top->counter->unmeasured);
		pop(thread, top, top->inner_ticks);
		return;
	}
	pop(thread, top, ticks);
	add_sample(top, ticks);
}

static bool close_region(struct thread *thread, const struct region *label, struct instant end)
{
	struct frame *frame = thread->top;

	while (frame != thread->frames && label_of(frame) != label)
		frame--;
	if (frame == thread->frames)
		return false;
	frames_unwind_to(thread, frame);
	if (frame->counter)
		close_top(thread, frame, frame->label ? end : frame->down_since,
			  settings.counts_cycles);
	else
		pop(thread, frame, frame->inner_ticks);
	return true;
}

APART void toc_slowly(struct pmbpf_site_ *site)
{
	struct thread *thread = try_to_enter(this_thread);
	struct instant end = thread ? now(thread) : (struct instant){ 0 };
	bool is_first = !region_in(site);
	struct region *label = resolve(NULL, site, regions_resolve_label);

	if (label && (thread ? !close_region(thread, label, end) : !this_thread))
		label->unmatched++;
	if (thread && is_first)
		frames_discount_since(thread, end);
	if (thread)
		leave(thread);
}

INLINED void toc(struct pmbpf_site_ *site, struct thread *thread, bool counts_cycles)
{
	const struct region *label = region_in(site);

	enter(thread);

	struct frame *top = thread->top;
	if (RARELY(!label || top->label != label)) {
		leave(thread);
		toc_slowly(site);
		return;
	}
	close_top(thread, top, read_clock(thread, counts_cycles), counts_cycles);
	leave(thread);
}

APART void toc_in_cycles(struct pmbpf_site_ *site, struct thread *thread)
{
	toc(site, thread, true);
}

void pmbpf_toc_(struct pmbpf_site_ *site)
{
	struct thread *thread = quick_thread;

	if (RARELY(!is_free(thread)))
		toc_slowly(site);
	else if (RARELY(settings.counts_cycles))
		toc_in_cycles(site, thread);
	else
		toc(site, thread, false);
}

static void set_frame_down(struct frame *frame, bool is_down, struct instant instant)
{
	if (is_down && frame->label) {
		frame->label_if_down = frame->label;
		frame->label = NULL;
		frame->down_since = instant;
	} else if (!is_down && !frame->label && frame->counter) {
		frame->label = frame->label_if_down;
		frame->start.ticks += instant.ticks - frame->down_since.ticks;
		if (instant.idle_ns == CLOCK_FAILED || frame->down_since.idle_ns == CLOCK_FAILED)
			frame->start.idle_ns = CLOCK_FAILED;
	}
}

static void set_down(struct pmbpf_site_ *site, bool is_down)
{
	struct thread *thread = try_to_enter(this_thread);
	struct region *label = resolve(thread, site, regions_resolve_label);

	if (label)
		label->is_down = is_down;
	if (!thread)
		return;

	struct instant instant = now(thread);
	for (struct frame *frame = thread->top; frame != thread->frames; frame--) {
		if (label_of(frame) == label)
			set_frame_down(frame, is_down, instant);
	}
	leave(thread);
}

void pmbpf_down_(struct pmbpf_site_ *site)
{
	set_down(site, true);
}

void pmbpf_up_(struct pmbpf_site_ *site)
{
	set_down(site, false);
}
