/* What the sampler's files share. */
#pragma once

#include "engine/sample/events.h"
#include "engine/sample/kernel_names.h"
#include "engine/sample/off_cpu.h"
#include "engine/sample/scheduler.h"
#include "engine/stacks/unwinder.h"

struct sampler {
	struct engine_options options;
	struct tracker *tracker;
	struct sample_events events;
	const char *kernel_refusal; /* NULL if kernel mode is sampled */
	int epoll_fd, timer_fd;
	uint64_t ticks;
	bool is_on, has_rival_events, has_new_child;
	int error; /* of the tracker, while records were drained */
	struct stacks stacks;
	struct tasks tasks;
	struct kernel_names kernel_names;
	uint32_t truncated_frame, probes_frame, kernel_frame;
	uint64_t ends[UNWOUND_END_COUNT]; /* samples, by how their unwinding ended */
	uint64_t lost, lost_at_reset, lost_others;
	uint64_t taken, heirs, switches, sampled_switches; /* since the start */
	enum sampling_state limited;
	uint64_t paused_ticks, counted_ticks;
	uint64_t starts; /* of sampled threads */
	bool was_throttled;
	/* With --off-cpu: */
	struct scheduler *scheduler; /* else NULL */
	struct off_cpu off_cpu;
	bool awaits_exec; /* the launched process is still pmbpf's copy */
};
