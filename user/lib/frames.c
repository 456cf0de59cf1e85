/* The macros' work: each thread's stack of open regions. */
#include "lib/counting.h"
#include "lib/perf.h"

#define HOT static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)
/* A reader that sees the new count also sees what was written before it. */
#define COUNT(figure) atomic_store_explicit(&(figure), PEEK(figure) + 1, memory_order_release)

HOT struct instant read_clock(const struct thread *thread)
{
	struct perf_reading reading;

	if (!settings.counts_cycles)
		return (struct instant){ read_time_stamp(), 0 };
	if (RARELY(!thread->cycles || !perf_read_page(thread->cycles, false, &reading)))
		return (struct instant){ 1, CLOCK_FAILED };
	return (struct instant){ reading.count, reading.enabled_ns - reading.running_ns };
}

/* False in a signal handler that has interrupted another macro. */
HOT bool enter(struct thread *thread)
{
	if (RARELY(!thread || PEEK(thread->is_busy)))
		return false;
	POKE(thread->is_busy, true);
	atomic_signal_fence(memory_order_seq_cst);
	return true;
}

HOT void leave(struct thread *thread)
{
	atomic_signal_fence(memory_order_seq_cst);
	POKE(thread->is_busy, false);
}

HOT struct frame *frame_at(struct thread *thread, size_t depth)
{
	return &thread->frames[depth % MAX_DEPTH];
}

/* `ticks` is how much of it the frame below is not to count as its own. */
HOT void pop(struct thread *thread, const struct frame *frame, uint64_t ticks)
{
	thread->open_by_label[frame->region->label->id]--;
	if (--thread->top != thread->bottom)
		frame_at(thread, thread->top - 1)->inner_ticks += ticks;
}

static void unwind_top(struct thread *thread)
{
	struct frame *frame = frame_at(thread, thread->top - 1);

	if (frame->counter)
		COUNT(frame->counter->unwound);
	pop(thread, frame, frame->inner_ticks);
}

void frames_unwind_all(struct thread *thread)
{
	while (thread->top != thread->bottom)
		unwind_top(thread);
}

/* The oldest makes room, since it is the likeliest to have been left without a TOC. */
static void lose_bottom(struct thread *thread)
{
	struct frame *frame = frame_at(thread, thread->bottom++);

	if (frame->counter)
		COUNT(frame->counter->lost);
	thread->open_by_label[frame->region->label->id]--;
}

HOT struct counter *count_call(struct thread *thread, struct region *region)
{
	struct counter *counter = PEEK(thread->counters[region->id]);

	if (RARELY(!counter) && !(counter = threads_add_counter(thread, region)))
		region->unrecorded++;
	else
		COUNT(counter->calls);
	return counter;
}

HOT void open_region(struct region *region)
{
	struct thread *thread = RARELY(!this_thread) ? threads_join() : this_thread;
	bool is_down = PEEK(region->label->is_down);

	if (!enter(thread)) {
		region->unrecorded += !is_down;
		return;
	}
	if (RARELY(thread->top - thread->bottom == MAX_DEPTH))
		lose_bottom(thread);

	/* A call that is switched off gets a frame too, for its TOC to find. */
	struct counter *counter = RARELY(is_down) ? NULL : count_call(thread, region);
	struct frame *frame = frame_at(thread, thread->top++);

	thread->open_by_label[region->label->id]++;
	frame->region = region;
	frame->counter = counter;
	frame->total_at_start = counter ? PEEK(counter->total) : 0;
	frame->inner_ticks = frame->paused_at_ticks = 0;
	frame->start = read_clock(thread);
	leave(thread);
}

void frames_reopen(const struct thread *old)
{
	for (size_t depth = old->bottom; depth != old->top; depth++) {
		if (old->frames[depth % MAX_DEPTH].region)
			open_region(old->frames[depth % MAX_DEPTH].region);
	}
}

HOT void add_sample(const struct frame *frame, uint64_t ticks)
{
	struct counter *counter = frame->counter;
	unsigned __int128 squares = (unsigned __int128)ticks * ticks + PEEK(counter->squares_low);

	/* This replaces what a recursion's inner calls have added. */
	POKE(counter->total, frame->total_at_start + ticks);
	ADD(counter->self, ticks > frame->inner_ticks ? ticks - frame->inner_ticks : 0);
	ADD(counter->sum, ticks);
	POKE(counter->squares_low, (uint64_t)squares);
	if (RARELY(squares >> 64))
		ADD(counter->squares_high, (uint64_t)(squares >> 64));
	if (RARELY(ticks < PEEK(counter->min)))
		POKE(counter->min, ticks);
	if (RARELY(ticks > PEEK(counter->max)))
		POKE(counter->max, ticks);
	ADD(counter->histogram[bucket_of_natively(ticks)], 1);
	COUNT(counter->samples);
	if (RARELY(settings.last_calls)) {
		uint64_t place = frame->region->last_count++ % settings.last_calls;

		POKE(frame->region->last[place], ticks);
	}
}

HOT void close_top(struct thread *thread, struct frame *frame, struct instant end)
{
	uint64_t ticks = (RARELY(frame->paused_at_ticks) ? frame->paused_at_ticks : end.ticks) -
			 frame->start.ticks;
	/* The counter may have been off the hardware, or two CPUs' time stamps may disagree. */
	bool is_sound = end.idle_ns == frame->start.idle_ns && end.idle_ns != CLOCK_FAILED &&
			(int64_t)ticks >= 0;

	if (frame->counter)
		COUNT(frame->counter->returned);
	if (RARELY(!frame->counter || !is_sound))
		ticks = frame->inner_ticks;
	else
		add_sample(frame, ticks);
	pop(thread, frame, ticks);
}

HOT struct region *label_of(struct pmbpf_site_ *site)
{
	struct region *label = __atomic_load_n(&site->region, __ATOMIC_ACQUIRE);

	return RARELY(!label) ? regions_resolve_label(site) : label;
}

void pmbpf_tic_(struct pmbpf_site_ *site)
{
	struct region *region = __atomic_load_n(&site->region, __ATOMIC_ACQUIRE);

	if (!RARELY(!region) || (region = regions_resolve(site)))
		open_region(region);
}

void pmbpf_toc_(struct pmbpf_site_ *site)
{
	struct thread *thread = this_thread;

	if (!enter(thread)) {
		if (!thread && label_of(site))
			label_of(site)->unmatched++;
		return;
	}

	struct instant end = read_clock(thread);
	struct region *label = label_of(site);

	if (!RARELY(!label || !thread->open_by_label[label->id])) {
		while (RARELY(frame_at(thread, thread->top - 1)->region->label != label))
			unwind_top(thread);
		close_top(thread, frame_at(thread, thread->top - 1), end);
	} else if (label) {
		label->unmatched++;
	}
	leave(thread);
}

static void set_paused(struct frame *frame, bool is_paused, struct instant now)
{
	if (now.idle_ns == CLOCK_FAILED) {
		frame->start.idle_ns = CLOCK_FAILED;
	} else if (is_paused && !frame->paused_at_ticks) {
		frame->paused_at_ticks = now.ticks;
	} else if (!is_paused && frame->paused_at_ticks) {
		frame->start.ticks += now.ticks - frame->paused_at_ticks;
		frame->paused_at_ticks = 0;
	}
}

static void set_down(struct pmbpf_site_ *site, bool is_down)
{
	struct region *label = label_of(site);
	struct thread *thread = this_thread;

	if (!label)
		return;
	POKE(label->is_down, is_down);
	if (!enter(thread))
		return;

	struct instant now = read_clock(thread);
	for (size_t depth = thread->top, left = thread->open_by_label[label->id]; left;) {
		struct frame *frame = frame_at(thread, --depth);

		if (frame->region->label == label) {
			set_paused(frame, is_down, now);
			left--;
		}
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
