/* The places where a thread is held, so that the probes suit what it is about to do. */
#pragma once

#include "engine/uprobe/probes.h"
#include "run/selection.h"

struct hook_needs {
	bool exec;        /* even if no module seems to run other programs */
	bool thread_exit; /* the probes would vanish with the first thread */
};

/* For the present modules. It takes those out that lie in code which must hold no probe. */
int hooks_set(struct collector *collector, const struct selection *selection,
	      struct hook_needs needs);
/* Does nothing for a file that is no dynamic loader. */
int hooks_set_in_loader(struct collector *collector, const struct selection *selection,
			struct code *code);
