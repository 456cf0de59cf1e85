/*
 * When links are closed. A multi link's close takes its probes out at once, and then waits until no
 * thread is held. A perf event's waits first, and keeps the lock that every attach needs meanwhile
 * (bpf_event_mutex), so it must not begin during a hold that still needs one.
 */
#include "engine/uprobe/state.h"

#include "core/alloc.h"
#include "core/system.h"

#define WITHDRAW_NS (20 * NS_PER_MS)
#define WITHDRAW_NS_PER_PROBE 100000
#define WITHDRAW_EVENTS_NS (100 * NS_PER_MS)
#define WITHDRAW_DEADLY_NS (300 * NS_PER_MS)

static bool hold_is_unanswered(const void *context)
{
	const struct collector *collector = context;
	const struct control *control = collector->control;
	uint32_t ticket = __atomic_load_n(&control->last_ticket, __ATOMIC_SEQ_CST);

	return !collector->probes.is_settling &&
	       !__atomic_load_n(&control->abandoned, __ATOMIC_SEQ_CST) &&
	       __atomic_load_n(&control->released[ticket % HOLD_PLACES], __ATOMIC_SEQ_CST) !=
		       ticket;
}

bool probes_close_unwanted(struct collector *collector)
{
	struct probes *probes = &collector->probes;
	bool takes_turns =
		!collector->options.features.uprobe_multi && !collector->control->abandoned;
	size_t kept = 0;

	for (size_t i = 0; i < probes->closing_count; i++) {
		if (closing_wait(probes->closings[i], 0))
			closing_finish(probes->closings[i]);
		else
			probes->closings[kept++] = probes->closings[i];
	}
	probes->closing_count = kept;
	if (!probes->turnstile.is_shut)
		probes->turnstile = (struct turnstile){
			.turn = PTHREAD_MUTEX_INITIALIZER,
			.is_shut = hold_is_unanswered,
			.context = collector,
			.patience_ns = collector->options.hold_limit_ns,
		};
	/* Rests close links all the time, so holds would often run into a close. */
	if (probes->function_count)
		probes->turnstile.is_closing = &collector->bpf->bss->close_is_under_way;
	if (probes->unwanted.count)
		*ARRAY_APPEND(probes->closings, probes->closing_count) =
			links_close(&probes->unwanted, takes_turns ? &probes->turnstile : NULL);
	return !probes->closing_count;
}

void collector_settle(struct collector *collector)
{
	struct probes *probes = &collector->probes;
	bool must_wait =
		(probes->some_may_harm || probes->some_would_kill) && probes->unwanted.count;
	uint64_t limit_ns = collector->options.hold_limit_ns / 2;
	uint64_t wait_ns = collector->options.features.uprobe_multi
				   ? WITHDRAW_NS + collector->site_count * WITHDRAW_NS_PER_PROBE
				   : WITHDRAW_EVENTS_NS;

	if (probes->some_would_kill)
		wait_ns += WITHDRAW_DEADLY_NS;
	probes->some_may_harm = probes->some_would_kill = false;
	probes->is_settling = must_wait;
	probes_close_unwanted(collector);
	if (must_wait)
		closing_wait(probes->closings[probes->closing_count - 1],
			     wait_ns < limit_ns ? wait_ns : limit_ns);
	probes->is_settling = false;
}
