#include "engine/sample/choice.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/perf.h"
#include "core/system.h"
#include "engine/stacks/records.h"

/* A prime, so as not to keep step with what a program does every millisecond. */
#define DEFAULT_HZ 997
/* Its timers interrupt every CPU, whoever runs there. */
#define OFF_CPU_DEFAULT_HZ 499

struct perf_event_attr software_event(uint64_t config)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .config = config,
					 .sample_type = RECORD_ID_FIELDS,
					 .read_format = PERF_FORMAT_LOST,
					 .exclude_kernel = 1,
					 .exclude_hv = 1,
					 .sample_id_all = 1,
					 .use_clockid = 1,
					 .clockid = CLOCK_MONOTONIC };
}

int sample_events_explain(const struct sample_events *events, int error, const char *what,
			  enum perf_need need)
{
	const char *refusal = perf_refusal(error, need);

	if (refusal)
		return log_error(-error, "may not sample %s: %s", what, refusal);
	if (error == -EMFILE || error == -ENFILE)
		return log_error(
			-error,
			"cannot sample %s: each thread takes %zu descriptors, two for each "
			"CPU, and they ran out; raise `ulimit -n`, or use --cgroup, which "
			"takes that many in all",
			what, 2 * events->cpu_count);
	if (error == -ENOSYS)
		return log_error(-error, "cannot sample: this kernel has no perf events; boot one "
					 "built with CONFIG_PERF_EVENTS=y");
	return log_error(-error, "cannot sample %s: %s%s", what, strerror(-error),
			 error == -EINVAL ? "; pmbpf needs Linux 6.1 or later" : "");
}

static void find_cpus(struct sample_events *events)
{
	char *list = system_line("", "/sys/devices/system/cpu/online");

	if (!list)
		list = alloc_printf("0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
	for (char *at = list; *at; at += *at != '\0') {
		size_t first = strtoul(at, &at, 10);
		size_t last = *at == '-' ? strtoul(at + 1, &at, 10) : first;

		while (first <= last)
			*ARRAY_APPEND(events->cpus, events->cpu_count) = first++;
	}
	free(list);
}

static int try_everywhere(const struct sample_events *events, struct perf_event_attr attribute)
{
	attribute.disabled = 1;
	for (size_t i = 0; i < events->cpu_count; i++) {
		int fd = perf_open(&attribute, 0, (int)events->cpus[i], -1, 0);

		if (fd < 0)
			return fd;
		close(fd);
	}
	return 0;
}

/* Leaves out kernel mode, if that is what it takes. */
static int choose_modes(struct sample_events *events)
{
	struct perf_event_attr *sampling = &events->sampling;

	sampling->exclude_kernel = sampling->exclude_callchain_kernel = 0;
	events->kernel_error = try_everywhere(events, *sampling);
	if (!events->kernel_error)
		return 0;
	/* On Linux 7.3 even an empty call chain of the kernel's takes privileges. */
	sampling->exclude_kernel = sampling->exclude_callchain_kernel = 1;
	return try_everywhere(events, *sampling);
}

/* Leaves out the copies of stack and registers, if that is what it takes. */
static int choose_fields(struct sample_events *events)
{
	struct perf_event_attr *sampling = &events->sampling;

	sampling->sample_type = RECORD_SAMPLE_FIELDS | RECORD_COPY_FIELDS;
	sampling->sample_regs_user = RECORD_REGISTERS;
	events->copies_error = kernel_hides("stack-copies") ? -EACCES : choose_modes(events);
	if (!events->copies_error)
		return 0;
	sampling->sample_type = RECORD_SAMPLE_FIELDS;
	sampling->sample_regs_user = 0;
	return choose_modes(events);
}

int sample_events_choose(struct sample_events *events, const struct engine_options *options)
{
	uint64_t wanted_hz = options->frequency_hz;
	uint64_t default_hz = options->off_cpu ? OFF_CPU_DEFAULT_HZ : DEFAULT_HZ;
	uint64_t most_hz = (uint64_t)system_number(
		system_line("", "/proc/sys/kernel/perf_event_max_sample_rate"), 10, DEFAULT_HZ);
	struct perf_event_attr *sampling = &events->sampling;

	if (wanted_hz > most_hz)
		return log_error(EINVAL,
				 "cannot sample %" PRIu64
				 " times a second: ask for at most %" PRIu64
				 ", or raise kernel.perf_event_max_sample_rate",
				 wanted_hz, most_hz);
	find_cpus(events);
	*sampling = software_event(PERF_COUNT_SW_CPU_CLOCK);
	sampling->freq = 1;
	sampling->sample_freq = wanted_hz ? wanted_hz : most_hz < default_hz ? most_hz : default_hz;

	int error = choose_fields(events);
	if (error)
		return sample_events_explain(events, error, "any process", PERF_NEED_SELF);

	struct perf_event_attr cycles = *sampling;
	cycles.type = PERF_TYPE_HARDWARE;
	cycles.config = PERF_COUNT_HW_CPU_CYCLES;
	/* Only time adds up with waits. */
	if (!options->off_cpu && try_everywhere(events, cycles) == 0) {
		*sampling = cycles;
		events->name = events->weight_name = "cycles";
	} else {
		sampling->exclude_idle = 1;
		events->name = "cpu-clock";
		events->weight_name = "cpu-ns";
	}
	return 0;
}
