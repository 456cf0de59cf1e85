/*
 * A multi link's close takes its probes out at once, and then waits until no thread is held. A perf
 * event's waits first, and keeps the lock that every attach needs meanwhile (bpf_event_mutex), so
 * those take turns, and none begins during a hold that may still need an attach.
 */
#include "target/detach.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/system.h"
#include "tracker_maps.h"

#define MAX_CLOSERS 32
#define WAIT_NS (20 * NS_PER_MS)
#define WAIT_NS_PER_PROBE 100000
#define WAIT_FOR_EVENTS_NS (100 * NS_PER_MS)
#define WAIT_FOR_DEADLY_NS (300 * NS_PER_MS)

struct batch {
	struct detacher *detacher;
	struct links links;
	bool takes_turns;
	atomic_size_t next;
	pthread_t threads[MAX_CLOSERS];
	size_t thread_count;
};

struct detacher {
	struct detacher_options options;
	struct links unwanted;
	enum harm harm; /* the worst of those */
	struct batch **batches;
	size_t batch_count;
	pthread_mutex_t turn;
	atomic_bool is_waiting;
};

struct detacher *detacher_open(const struct detacher_options *options)
{
	struct detacher *detacher = alloc_zeroed(1, sizeof(*detacher));

	*detacher = (struct detacher){ .options = *options, .turn = PTHREAD_MUTEX_INITIALIZER };
	return detacher;
}

static bool hold_is_unanswered(const struct tracker_state *state)
{
	uint32_t ticket = __atomic_load_n(&state->last_ticket, __ATOMIC_SEQ_CST);

	return !__atomic_load_n(&state->abandoned, __ATOMIC_SEQ_CST) &&
	       __atomic_load_n(&state->released[ticket % HOLD_PLACES], __ATOMIC_SEQ_CST) != ticket;
}

static void close_in_turn(struct detacher *detacher, int fd)
{
	struct tracker_state *state = detacher->options.state;

	pthread_mutex_lock(&detacher->turn);
	uint64_t deadline_ns = monotonic_ns() + detacher->options.hold_limit_ns;
	while (!detacher->is_waiting && hold_is_unanswered(state) && monotonic_ns() < deadline_ns)
		nanosleep(&(struct timespec){ .tv_nsec = NS_PER_MS }, NULL);
	__atomic_store_n(&state->close_is_under_way, detacher->options.closes_often,
			 __ATOMIC_SEQ_CST);
	close(fd);
	__atomic_store_n(&state->close_is_under_way, false, __ATOMIC_SEQ_CST);
	pthread_mutex_unlock(&detacher->turn);
}

static void *close_some(void *argument)
{
	struct batch *batch = argument;

	for (size_t i; (i = atomic_fetch_add(&batch->next, 1)) < batch->links.count;) {
		if (batch->takes_turns)
			close_in_turn(batch->detacher, batch->links.fds[i]);
		else
			close(batch->links.fds[i]);
	}
	return NULL;
}

static struct batch *begin_batch(struct detacher *detacher)
{
	struct batch *batch = alloc_zeroed(1, sizeof(*batch));

	batch->detacher = detacher;
	batch->takes_turns =
		!detacher->options.has_multi_links && !detacher->options.state->abandoned;
	links_move(&batch->links, &detacher->unwanted);
	/* Closes that wait at the same time share their grace periods. */
	while (batch->thread_count < batch->links.count &&
	       batch->thread_count < (batch->takes_turns ? 1 : MAX_CLOSERS) &&
	       !pthread_create(&batch->threads[batch->thread_count], NULL, close_some, batch))
		batch->thread_count++;
	return *ARRAY_APPEND(detacher->batches, detacher->batch_count) = batch;
}

/* Returns whether its threads have ended by then. */
static bool await_batch(struct batch *batch, uint64_t timeout_ns)
{
	struct timespec deadline = timespec_from_ns(monotonic_ns() + timeout_ns);

	while (batch->thread_count && !pthread_clockjoin_np(batch->threads[batch->thread_count - 1],
							    NULL, CLOCK_MONOTONIC, &deadline))
		batch->thread_count--;
	return !batch->thread_count;
}

static void finish_batch(struct batch *batch)
{
	close_some(batch);
	while (batch->thread_count)
		pthread_join(batch->threads[--batch->thread_count], NULL);
	free(batch->links.fds);
	free(batch);
}

void detacher_add(struct detacher *detacher, struct links *links, enum harm harm)
{
	if (links->count && harm > detacher->harm)
		detacher->harm = harm;
	links_move(&detacher->unwanted, links);
}

static uint64_t patience_ns(const struct detacher *detacher)
{
	uint64_t limit_ns = detacher->options.hold_limit_ns / 2;
	uint64_t wait_ns = detacher->options.has_multi_links
				   ? WAIT_NS + detacher->unwanted.place_count * WAIT_NS_PER_PROBE
				   : WAIT_FOR_EVENTS_NS;

	wait_ns += detacher->harm == HARM_DEADLY ? WAIT_FOR_DEADLY_NS : 0;
	return !detacher->harm ? 0 : wait_ns < limit_ns ? wait_ns : limit_ns;
}

bool detacher_settle(struct detacher *detacher)
{
	uint64_t wait_ns = patience_ns(detacher);
	size_t kept = 0;

	detacher->is_waiting = wait_ns;
	if (detacher->unwanted.count)
		await_batch(begin_batch(detacher), wait_ns);
	detacher->is_waiting = false;
	detacher->harm = HARM_NONE;
	for (size_t i = 0; i < detacher->batch_count; i++) {
		if (await_batch(detacher->batches[i], 0))
			finish_batch(detacher->batches[i]);
		else
			detacher->batches[kept++] = detacher->batches[i];
	}
	detacher->batch_count = kept;
	return !kept;
}

void detacher_close(struct detacher *detacher)
{
	if (!detacher)
		return;
	begin_batch(detacher);
	for (size_t i = 0; i < detacher->batch_count; i++)
		finish_batch(detacher->batches[i]);
	free(detacher->batches);
	free(detacher);
}
