/* --why: the stacks, waits, samples and callees of slow calls. Without it, these do nothing. */
#pragma once

#include "engine/uprobe/state.h"

/* Before the programs are loaded. */
void why_configure(struct uprobes *uprobes);
/* Once they are. It makes the engine's descriptor readable when a drain is due. */
int why_load(struct uprobes *uprobes);
/* With the scheduler's hooks. */
void why_switch(struct uprobes *uprobes, bool on);
void why_drain(struct uprobes *uprobes);
void why_process_event(struct uprobes *uprobes, const struct process_event *event);
void why_reset(struct uprobes *uprobes);
/* As in struct readout_source. */
void why_explain(void *engine, uint32_t function, const struct slow_call *call,
		 struct ended_call *ended);
void why_warn(struct uprobes *uprobes, struct notes *warnings);
void why_free(struct uprobes *uprobes);
