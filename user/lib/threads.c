/* Each thread's own counters, and their sum. */
#include <errno.h>
#include <pthread.h>
#include <sys/param.h>

#include "lib/frames.h"

static struct thread *_Atomic threads;
static pthread_key_t ending;
static atomic_bool watches_endings;

static void end_thread(void *value)
{
	struct thread *thread = value;

	if (thread != this_thread)
		return;
	quick_thread = NULL;
	atomic_signal_fence(memory_order_seq_cst);
	this_thread = NULL;
	atomic_signal_fence(memory_order_seq_cst);
	frames_unwind_to(thread, thread->frames);
	cycles_close(&thread->cycles);
	thread->is_busy = false;
	thread->is_taken = false;
}

bool threads_start(void)
{
	watches_endings = pthread_key_create(&ending, end_thread) == 0;
	return watches_endings;
}

/* Linked into a plugin, end_thread() may be about to be unloaded. */
void threads_stop(void)
{
	watches_endings = false;
	pthread_key_delete(ending);
}

static struct thread *take_thread(void)
{
	struct thread *thread;

	for (thread = threads; thread; thread = thread->next) {
		if (!thread->is_taken && !atomic_exchange(&thread->is_taken, true))
			return thread;
	}
	thread = map_memory(sizeof(*thread));
	if (!thread)
		return NULL;
	thread->is_taken = true;
	thread->top = thread->frames;
	thread->next = threads;
	while (!atomic_compare_exchange_weak(&threads, &thread->next, thread))
		continue;
	return thread;
}

struct thread *threads_join(void)
{
	int saved_errno = errno;
	struct thread *thread = take_thread();

	if (thread) {
		if (settings.counts_cycles)
			cycles_open(&thread->cycles);
		atomic_signal_fence(memory_order_seq_cst);
		this_thread = thread;
		atomic_signal_fence(memory_order_seq_cst);
		quick_thread = !settings.counts_cycles || thread->cycles.only ? thread : NULL;
		if (watches_endings)
			pthread_setspecific(ending, thread);
	}
	errno = saved_errno;
	return thread;
}

void threads_restart(void)
{
	struct thread *old = this_thread;

	threads = NULL;
	quick_thread = NULL;
	this_thread = NULL;
	if (!old)
		return;
	/* A signal handler may have forked in the middle of a macro, which then goes on. */
	old->cycles = (struct cycles){ 0 };
	if (threads_join())
		frames_reopen(this_thread, old);
}

static void add_counter(struct totals *totals, const struct counter *counter, uint64_t *histogram)
{
	/* The calls come last, so that no call is seen to end and not to start. */
	uint64_t samples = counter->samples, inner = counter->inner, sum = counter->sum;

	totals->samples += samples;
	totals->returned += samples + counter->unmeasured;
	totals->unwound += counter->unwound;
	totals->lost += counter->lost;
	totals->total += counter->total;
	totals->self += sum - inner;
	totals->sum += sum;
	totals->sum_of_squares +=
		(unsigned __int128)counter->squares_high << 64 | counter->squares_low;
	totals->calls += counter->calls;

	uint64_t min = counter->min, max = counter->max;
	totals->min = MIN(totals->min, min);
	totals->max = MAX(totals->max, max);
	for (uint32_t i = bucket_of(min); histogram && i <= bucket_of(max); i++)
		histogram[i] += counter->histogram[i] + (i == counter->latest_bucket);
}

struct totals threads_add_up(const struct region *region, uint64_t *histogram)
{
	struct totals totals = { .min = UINT64_MAX };

	totals.calls = totals.lost = region->unrecorded;
	for (const struct thread *thread = threads; thread; thread = thread->next) {
		const struct counter *counter = thread->counters[region->id];

		if (counter)
			add_counter(&totals, counter, histogram);
	}
	totals.open = totals.calls - totals.returned - totals.unwound - totals.lost;
	return totals;
}
