/* Sampling whole stacks, and counting the distinct ones. */
#pragma once

#include "core/profile.h"

struct sampler_options {
	const int *pids; /* none for every process on the machine */
	size_t pid_count;
	const char *cgroup;    /* its processes instead of `pids`; or NULL */
	bool from_exec;        /* the one process waits to run its program */
	bool children;         /* the processes that they start, too */
	bool is_stopped;       /* until sampler_switch() */
	bool beside_probes;    /* the same processes may have uprobes and uretprobes */
	uint64_t frequency_hz; /* 0 for the default */
};

struct sampler;

int sampler_open(const struct sampler_options *options, struct sampler **sampler);
void sampler_close(struct sampler *sampler);

/* Readable when sampler_drain() should be called. */
int sampler_fd(const struct sampler *sampler);
/* Unwinds and counts the samples that wait. */
void sampler_drain(struct sampler *sampler);

void sampler_switch(struct sampler *sampler, bool on);
/* Forgets the samples so far. */
void sampler_reset(struct sampler *sampler);
/* Drains; then sets the profile's `sampling`, and adds warnings. */
void sampler_read(struct sampler *sampler, struct profile *profile);
