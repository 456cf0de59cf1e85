#include "lib/cycles.h"

#include <errno.h>
#include <unistd.h>

/*
 * The events' clocks start a system call apart, and so never add up exactly. This is the most CPU
 * time that can go uncounted unnoticed in a thread's life, after an event has lost its counter.
 */
#define SLACK_NS 200000

int cycles_open(struct cycles *cycles)
{
	int fds[PERF_MAX_KINDS], error = 0;
	size_t count = 0;

	*cycles = (struct cycles){ 0 };
	while (!error && count < perf_kind_count()) {
		int fd = perf_open_hardware(count, PERF_COUNT_HW_CPU_CYCLES, -1, true);

		if (fd < 0)
			error = fd;
		else
			fds[count++] = fd;
	}
	/* A mapping keeps its event alive, so the program loses no descriptor. */
	for (size_t kind = 0; kind < count; kind++) {
		cycles->pages[kind] = perf_map(fds[kind]);
		close(fds[kind]);
		if (!error && !cycles->pages[kind])
			error = -ENODATA;
	}
	if (!error && cycles_read_all(cycles).idle_ns == CLOCK_FAILED)
		error = -ENODATA;
	if (error)
		cycles_close(cycles);
	else if (count == 1)
		cycles->only = cycles->pages[0];
	return error;
}

void cycles_close(struct cycles *cycles)
{
	for (size_t kind = 0; kind < PERF_MAX_KINDS; kind++)
		perf_unmap(cycles->pages[kind]);
	*cycles = (struct cycles){ 0 };
}

/* It changes whenever the thread comes on or off a CPU. */
static uint32_t sequence_of(const struct cycles *cycles)
{
	const volatile struct perf_event_mmap_page *page;
	uint32_t sequence = 0;

	for (size_t kind = 0; kind < PERF_MAX_KINDS && (page = cycles->pages[kind]); kind++)
		sequence += page->lock;
	return sequence;
}

/* The mapping of an event that is off the hardware holds its whole count. */
static struct instant add_pages(const struct cycles *cycles)
{
	const volatile struct perf_event_mmap_page *page;
	uint64_t ticks = 0, idle_ns = CLOCK_FAILED, elsewhere_ns = 0;
	size_t present = 0;

	for (size_t kind = 0; kind < PERF_MAX_KINDS && (page = cycles->pages[kind]); kind++) {
		struct perf_reading reading;

		if (perf_read_page(page, false, &reading)) {
			ticks += reading.count;
			idle_ns = reading.enabled_ns - reading.running_ns;
			present = kind;
		} else {
			ticks += (uint64_t)page->offset;
			elsewhere_ns += page->time_running;
		}
	}
	if (idle_ns == CLOCK_FAILED)
		return (struct instant){ 0, CLOCK_FAILED };
	/* If the others have not made up for its idle time, only a stay on one kind is sound. */
	if (idle_ns > elsewhere_ns + SLACK_NS)
		return (struct instant){ ticks, idle_ns * PERF_MAX_KINDS + present };
	return (struct instant){ ticks, 0 };
}

struct instant cycles_read_all(const struct cycles *cycles)
{
	struct instant instant;
	uint32_t sequence;

	do {
		sequence = sequence_of(cycles);
		instant = add_pages(cycles);
	} while (sequence_of(cycles) != sequence);
	return instant;
}
