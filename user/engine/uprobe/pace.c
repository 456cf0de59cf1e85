#include "engine/uprobe/pace.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/perf_refusal.h"
#include "core/system.h"
#include "engine/uprobe/progress.h"

#define RING_BYTES (1 << 16)
#define MAX_SAMPLES (1 << 14)
#define MIN_SAMPLES 4
#define SHORTEST_PERIOD_NS 20000
/* In a virtual machine, closer samples overstate the time in user mode. */
#define INTERRUPTS_IN_A_PERIOD 7
#define PERIOD_SPREAD 0.2
#define SPELLS_FOR_A_QUIET_ONE 4
#define TIMED_INTERRUPTS 33
#define SHORTEST_INTERRUPT_NS 300
#define REFINEMENTS 6
#define LEAST_TELLING_SAMPLES 3

struct sample {
	uint64_t address;
	bool is_free;
};

struct spells {
	double cpu_ns, probes_ns;
};

struct pace {
	int fd;
	struct perf_event_mmap_page *ring;
	struct pace_rate rate;
	struct sample *samples;
	size_t count;
	bool has_missed;
	unsigned short random[3];

	uint64_t period_ns; /* of the present spell; 0 for a quiet one */
	unsigned spell_count;
	double clock_ns; /* at its start */
	struct spells sampled, quiet;
	double ticks; /* of the timer, in any mode, while probed */
	uint64_t free_period_ns;
	bool is_free;
};

static int compare_numbers(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

/* To a thread that only reads the clock, an interrupt is a jump in it. */
static double time_interrupts(uint64_t period_ns)
{
	uint64_t jumps_ns[TIMED_INTERRUPTS] = { 0 }, last_ns = monotonic_ns();
	int fd = progress_open_clock(0, period_ns);

	if (fd < 0)
		return INFINITY;
	uint64_t end_ns = last_ns + 100 * period_ns * TIMED_INTERRUPTS;
	for (size_t count = 0; count < TIMED_INTERRUPTS && last_ns < end_ns;) {
		uint64_t now_ns = monotonic_ns();

		if (now_ns - last_ns > SHORTEST_INTERRUPT_NS)
			jumps_ns[count++] = now_ns - last_ns;
		last_ns = now_ns;
	}
	close(fd);
	qsort(jumps_ns, TIMED_INTERRUPTS, sizeof(*jumps_ns), compare_numbers);
	uint64_t median_ns = jumps_ns[TIMED_INTERRUPTS / 2];
	return (double)median_ns;
}

struct pace_rate pace_fastest_rate(void)
{
	long long most_hz = system_number(
		system_line("", "/proc/sys/kernel/perf_event_max_sample_rate"), 10, 1);
	/* Well below the rate at which the kernel throttles. */
	uint64_t period_ns = MAX(SHORTEST_PERIOD_NS, 2 * NS_PER_SECOND / (uint64_t)MAX(most_hz, 1));
	double interrupt_ns = period_ns < NS_PER_MS ? time_interrupts(3 * period_ns) : INFINITY;

	if (interrupt_ns > NS_PER_MS)
		return (struct pace_rate){ 0 };
	return (struct pace_rate){
		MAX(period_ns, (uint64_t)(INTERRUPTS_IN_A_PERIOD * interrupt_ns)), interrupt_ns
	};
}

void pace_warn_of_refusal(struct notes *warnings)
{
	int fd = progress_open_clock(0, 0);
	const char *refusal = fd < 0 ? perf_refusal(-errno, PERF_NEED_SELF) : NULL;

	if (fd >= 0)
		close(fd);
	if (refusal)
		notes_add(warnings,
			  "estimates of calls may be missing or rough, because the threads' "
			  "progress could not be watched: %s",
			  refusal);
}

static size_t mapped_bytes(void)
{
	return (size_t)getpagesize() + MAX((size_t)getpagesize(), RING_BYTES);
}

static void set_period(struct pace *pace, uint64_t period_ns)
{
	pace->has_missed |= ioctl(pace->fd, PERF_EVENT_IOC_PERIOD, &period_ns) != 0;
}

/*
 * A steady timer would lock on to one phase of a tight loop, so the period varies. Quiet spells
 * show how fast the hits come when no interrupt disturbs them.
 */
static void begin_spell(struct pace *pace)
{
	double spread = PERIOD_SPREAD * (erand48(pace->random) - 0.5);

	pace->period_ns = ++pace->spell_count % SPELLS_FOR_A_QUIET_ONE
				  ? (uint64_t)((double)pace->rate.period_ns * (1 + spread))
				  : 0;
	set_period(pace, pace->period_ns ? pace->period_ns : NS_PER_SECOND);
}

static void end_spell(struct pace *pace, double probes_ns)
{
	struct spells *kind = pace->period_ns ? &pace->sampled : &pace->quiet;
	double cpu_ns = progress_clock_ns(pace->fd) - pace->clock_ns;

	pace->clock_ns += cpu_ns;
	/* Reading the clock and setting the period each interrupt the thread too. */
	kind->cpu_ns += fmax(cpu_ns - 2 * pace->rate.interrupt_ns, cpu_ns / 2);
	kind->probes_ns += probes_ns;
	/* A new period restarts the timer. */
	if (pace->period_ns)
		pace->ticks += floor(cpu_ns / (double)pace->period_ns);
}

struct pace *pace_open(int tid, struct pace_rate rate)
{
	int fd = progress_open_clock(tid, NS_PER_SECOND);

	if (fd < 0)
		return NULL;
	void *ring = mmap(NULL, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED) {
		close(fd);
		return NULL;
	}
	struct pace *pace = alloc_zeroed(1, sizeof(*pace));
	*pace = (struct pace){ .fd = fd,
			       .ring = ring,
			       .rate = rate,
			       .random = { 0, (unsigned short)monotonic_ns() } };
	return pace;
}

void pace_close(struct pace *pace)
{
	if (!pace)
		return;
	munmap(pace->ring, mapped_bytes());
	close(pace->fd);
	free(pace->samples);
	free(pace);
}

/* Every record is made of whole words, so none of those wraps around the ring's end. */
static const void *word_at(const struct perf_event_mmap_page *ring, uint64_t position)
{
	return (const char *)ring + ring->data_offset + position % ring->data_size;
}

static void take_samples(struct pace *pace)
{
	struct perf_event_mmap_page *ring = pace->ring;

	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	for (uint64_t at = ring->data_tail; at < head;) {
		const struct perf_event_header *header = word_at(ring, at);

		pace->has_missed |=
			header->type != PERF_RECORD_SAMPLE || pace->count == MAX_SAMPLES;
		if (!pace->has_missed)
			*ARRAY_APPEND(pace->samples, pace->count) =
				(struct sample){ *(const uint64_t *)word_at(ring,
									    at + sizeof(*header)),
						 pace->is_free };
		at += header->size;
	}
	pace->has_missed |= head - ring->data_tail > ring->data_size / 8 * 7;
	__atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
}

void pace_update(struct pace *pace, double probes_ns)
{
	if (pace->is_free) {
		take_samples(pace);
		return;
	}
	if (pace->spell_count)
		end_spell(pace, probes_ns);
	else
		pace->clock_ns = progress_clock_ns(pace->fd);
	if (pace->free_period_ns)
		set_period(pace, pace->free_period_ns);
	else
		begin_spell(pace);
	take_samples(pace);
	pace->is_free = pace->free_period_ns;
}

void pace_set_free(struct pace *pace, uint64_t period_ns)
{
	pace->free_period_ns = period_ns;
}

/*
 * An interrupt costs more than its own time: it leaves the caches cold for the next trap. Quiet
 * spells tell how much, unless the thread's work changed between spells.
 */
static double undisturbed_ns(const struct pace *pace)
{
	const struct spells *sampled = &pace->sampled, *quiet = &pace->quiet;
	double expected = pace->rate.interrupt_ns / (double)pace->rate.period_ns, taken = expected;

	if (sampled->probes_ns > 0 && quiet->probes_ns > 0)
		taken = 1 - quiet->cpu_ns / quiet->probes_ns * sampled->probes_ns / sampled->cpu_ns;
	return quiet->cpu_ns +
	       sampled->cpu_ns * (1 - fmin(fmax(taken, expected / 2), expected * 2));
}

struct sample_counts {
	double probed, free;
};

/*
 * An interrupt that the kernel holds back during a trap lands where the thread resumes, so those
 * addresses have far more samples than their share. They are left out, and so are the addresses
 * that cannot be judged because no other free sample fell there.
 */
static struct sample_counts count_usual(const struct pace *pace, double probed_per_free,
					struct sample_counts *busiest)
{
	struct sample_counts usual = { 0 };

	*busiest = usual;
	for (size_t i = 0; i < pace->count;) {
		uint64_t address = pace->samples[i].address;
		struct sample_counts here = { 0 };

		for (; i < pace->count && pace->samples[i].address == address; i++)
			*(pace->samples[i].is_free ? &here.free : &here.probed) += 1;
		double expected = (here.free + 2 * sqrt(here.free)) * probed_per_free;
		if (!here.free || here.probed > 2 * expected + 3 * sqrt(expected) + 1)
			continue;
		if (here.probed > busiest->probed)
			*busiest = here;
		usual.probed += here.probed;
		usual.free += here.free > 1 ? here.free : 0;
	}
	return usual;
}

/*
 * The first return after a trap stalls. In a very short loop that is most of the sampled time, and
 * the address has too many free samples to stand out, but the other addresses then get too few.
 */
static bool is_lopsided(struct sample_counts usual, struct sample_counts busiest)
{
	double expected_elsewhere = usual.probed * (1 - busiest.free / usual.free);

	return expected_elsewhere >= LEAST_TELLING_SAMPLES &&
	       usual.probed - busiest.probed < expected_elsewhere / 2;
}

bool pace_compare(struct pace *pace, double *ratio, double *error)
{
	double probed_per_free = INFINITY;
	struct sample_counts usual = { 0 }, busiest = { 0 };

	take_samples(pace);
	if (!pace->is_free || pace->has_missed || !pace->count || !pace->ticks)
		return false;
	qsort(pace->samples, pace->count, sizeof(struct sample), compare_numbers);
	for (int round = 0; round < REFINEMENTS; round++) {
		usual = count_usual(pace, probed_per_free, &busiest);
		if (usual.probed < MIN_SAMPLES || usual.free < MIN_SAMPLES)
			return false;
		probed_per_free = usual.probed / usual.free;
	}
	/* Dividing by a random count comes out too high on average; by one more, it does not. */
	*ratio = usual.free * ((double)pace->free_period_ns - pace->rate.interrupt_ns) /
		 ((usual.probed + 1) / pace->ticks * undisturbed_ns(pace));
	*error = is_lopsided(usual, busiest) ? INFINITY : sqrt(1 / usual.probed + 1 / usual.free);
	return true;
}
