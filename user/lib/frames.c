/*
 * The macros' work: each thread's stack of open regions. The usual TIC and TOC are compiled once
 * for each clock, and leave all that is rare to other functions, so that they save no registers.
 */
#include <string.h>

#include "lib/counting.h"
#include "lib/perf.h"

#define INLINED static inline __attribute__((always_inline))
#define APART static __attribute__((noinline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)
/* A reader that sees the new count also sees what was written before it. */
#define COUNT(figure) atomic_store_explicit(&(figure), PEEK(figure) + 1, memory_order_release)

INLINED struct instant read_clock(const struct thread *thread, bool counts_cycles)
{
	return counts_cycles ? cycles_read_only(&thread->cycles)
			     : (struct instant){ read_time_stamp(), 0 };
}

INLINED struct instant now(const struct thread *thread)
{
	if (thread->cycles.only)
		return read_clock(thread, true);
	return settings.counts_cycles ? cycles_read_all(&thread->cycles)
				      : read_clock(thread, false);
}

/* It is not in a signal handler that has interrupted another macro. */
INLINED bool is_free(const struct thread *thread)
{
	return thread && !PEEK(thread->is_busy);
}

INLINED void enter(struct thread *thread)
{
	POKE(thread->is_busy, true);
	atomic_signal_fence(memory_order_seq_cst);
}

INLINED void leave(struct thread *thread)
{
	atomic_signal_fence(memory_order_seq_cst);
	POKE(thread->is_busy, false);
}

INLINED struct region *region_in(struct pmbpf_site_ *site)
{
	return __atomic_load_n(&site->region, __ATOMIC_ACQUIRE);
}

static const struct region *label_of(const struct frame *frame)
{
	return frame->label ? frame->label : frame->label_if_down;
}

/* `ticks` is how much of it the frame below is not to count as its own. */
INLINED void pop(struct thread *thread, struct frame *top, uint64_t ticks)
{
	thread->top = top - 1;
	top[-1].inner_ticks += ticks;
}

static void unwind_to(struct thread *thread, const struct frame *kept)
{
	for (struct frame *top; (top = thread->top) != kept;) {
		if (top->counter)
			COUNT(top->counter->unwound);
		pop(thread, top, top->inner_ticks);
	}
}

void frames_unwind_all(struct thread *thread)
{
	unwind_to(thread, thread->frames);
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

/* Takes what the library has spent on setting itself up out of the calls that are open. */
static void discount_since(struct thread *thread, struct instant start)
{
	struct instant end = now(thread);

	if (start.idle_ns == CLOCK_FAILED || end.idle_ns == CLOCK_FAILED)
		return;
	for (struct frame *frame = thread->top; frame != thread->frames; frame--) {
		if (frame->label)
			frame->start.ticks += end.ticks - start.ticks;
	}
}

INLINED void push(struct thread *thread, const struct region *label, struct counter *counter,
		  bool counts_cycles)
{
	struct frame *frame = ++thread->top;

	COUNT(counter->calls);
	frame->label = label;
	frame->counter = counter;
	frame->total_at_start = PEEK(counter->total);
	frame->inner_ticks = 0;
	if (counts_cycles)
		frame->start = read_clock(thread, true);
	else
		frame->start.ticks = read_time_stamp();
}

static void open_region(struct thread *thread, struct region *region)
{
	struct counter *counter = thread->counters[region->id];
	bool is_down = region->label->is_down;

	if (thread->top == thread->frames + MAX_DEPTH)
		lose_oldest(thread);
	if (!is_down && !counter) {
		struct instant start = now(thread);

		counter = threads_add_counter(thread, region);
		region->unrecorded += !counter;
		discount_since(thread, start);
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
			open_region(thread, frame->counter->region);
		else
			*++thread->top = *frame;
	}
	leave(thread);
}

/* `thread` is NULL unless it has been entered. */
static struct region *resolve(struct thread *thread, struct pmbpf_site_ *site,
			      struct region *(*find)(struct pmbpf_site_ *))
{
	struct region *region = region_in(site);

	if (region || !thread)
		return region ? region : find(site);

	struct instant start = now(thread);
	region = find(site);
	discount_since(thread, start);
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
	if (!settings_read())
		return;

	struct thread *thread = try_to_enter(this_thread ? this_thread : threads_join());
	struct region *region = resolve(thread, site, regions_resolve);

	if (region && thread)
		open_region(thread, region);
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

static bool close_region(struct thread *thread, const struct region *label)
{
	struct instant end = now(thread);
	struct frame *frame = thread->top;

	while (frame != thread->frames && label_of(frame) != label)
		frame--;
	if (frame == thread->frames)
		return false;
	unwind_to(thread, frame);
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
	struct region *label = resolve(thread, site, regions_resolve_label);

	if (label && (thread ? !close_region(thread, label) : !this_thread))
		label->unmatched++;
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
