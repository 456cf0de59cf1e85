/* From the ring of ended calls to the listener. A timer paces that, so no call wakes pmbpf. */
#include "engine/uprobe/state.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "core/log.h"
#include "core/system.h"

#define INTERVAL_NS (25 * NS_PER_MS)
/* Then the event loop gets its turn. */
#define MOST_AT_ONCE 4096
#define RING_BYTES (16 << 20)
#define LIMITED_RING_BYTES (1 << 20)

void records_configure(struct uprobes *uprobes)
{
	const struct call_listener *listener = &uprobes->options.listener;
	uint32_t bytes = listener->most_per_second ? LIMITED_RING_BYTES : RING_BYTES;

	uprobes->bpf->rodata->slower_than_ns = uprobes->options.slower_than_ns;
	uprobes->bpf->rodata->ring_bytes = listener->take ? bytes : 0;
	bpf_map__set_max_entries(uprobes->bpf->maps.ended_calls,
				 listener->take ? bytes : (uint32_t)getpagesize());
}

static int on_record(void *engine, void *data, size_t size)
{
	struct uprobes *uprobes = engine;
	const struct sent_call *sent = data;
	size_t call_bytes = sent_call_bytes((uint32_t)uprobes->counters.slot_count);
	struct kept_call kept = { 0 };

	memcpy(&kept.call, &sent->call, call_bytes - sizeof(sent->function));
	memcpy(&kept.values, (const char *)data + call_bytes,
	       MIN(size - call_bytes, sizeof(kept.values)));
	readout_tell_call(&uprobes->records.source, (uint32_t)sent->function, &kept);
	return --uprobes->records.left ? 0 : -EAGAIN;
}

static void wake_in(const struct records *records, uint64_t wait_ns)
{
	timerfd_settime(records->timer_fd, 0,
			&(struct itimerspec){ .it_value = timespec_from_ns(wait_ns) }, NULL);
}

int records_open(struct uprobes *uprobes)
{
	struct records *records = &uprobes->records;

	if (!uprobes->options.listener.take)
		return 0;
	records->ring = ring_buffer__new(bpf_map__fd(uprobes->bpf->maps.ended_calls), on_record,
					 uprobes, NULL);
	if (!records->ring)
		return kernel_fail(errno, "map the ring buffer");
	records->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (records->timer_fd < 0 ||
	    epoll_ctl(ring_buffer__epoll_fd(uprobes->requests), EPOLL_CTL_ADD, records->timer_fd,
		      &(struct epoll_event){ .events = EPOLLIN }))
		return log_error(errno, "cannot make a timer: %s", strerror(errno));
	/* Calibration had no allowance. */
	uprobes->control->records_missed = 0;
	return 0;
}

void records_drain(struct uprobes *uprobes, bool is_final)
{
	const struct call_listener *listener = &uprobes->options.listener;
	struct records *records = &uprobes->records;
	struct control *control = uprobes->control;

	if (!records->ring)
		return;
	uint64_t now_ns = monotonic_ns();

	if (now_ns >= records->next_allowance_ns) {
		__atomic_store_n(&control->record_allowance,
				 (int64_t)listener->most_per_second ?: INT64_MAX, __ATOMIC_RELAXED);
		records->next_allowance_ns = now_ns + NS_PER_SECOND;
	}
	records->source = maps_source(uprobes);
	records->left = is_final ? RING_BYTES / sent_call_bytes(0) : MOST_AT_ONCE;
	ring_buffer__consume(records->ring);

	uint64_t missed = __atomic_exchange_n(&control->records_missed, 0, __ATOMIC_RELAXED);

	if (missed)
		listener->miss(listener->context, missed);
	wake_in(records, !records->left ? 1 : uprobes->state == ENGINE_COUNTING ? INTERVAL_NS : 0);
}

void records_close(struct records *records)
{
	if (records->ring && records->timer_fd >= 0)
		close(records->timer_fd);
	ring_buffer__free(records->ring);
}
