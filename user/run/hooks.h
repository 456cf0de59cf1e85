/* The places where a thread is held, so that new code gets its probes before it runs. */
#pragma once

#include "collect/probes.h"
#include "run/modules.h"

struct hook_needs {
	bool exec;        /* even if no module seems to run other programs */
	bool thread_exit; /* the probes would vanish with the first thread */
};

/* For the present modules. */
int hooks_set(struct collector *collector, const struct modules *modules, struct hook_needs needs);
/* Does nothing for a file that is no dynamic loader. */
int hooks_set_in_loader(struct collector *collector, struct image *image);
