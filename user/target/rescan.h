/* The tracker's look at what processes have mapped, and the filter and hooks that follow from it.
 */
#pragma once

#include "target/state.h"

/* The first look at the scope, before there are members. */
int rescan_scope(struct tracker *tracker);
/* Only finds the modules that it would, for a run whose tracker reads no code. */
int rescan_preview(const struct scope *scope, struct modules *modules);
/* One that has ended is no error. */
int rescan_process(struct tracker *tracker, int pid, bool is_late);
/* One that is stopped just after an exec. The libraries that it is to load stay present. */
int rescan_new_program(struct tracker *tracker, int pid);
int rescan_members(struct tracker *tracker, bool is_late);
/* Tells the listener of the modules as they are, and sets the hooks that they call for. */
int rescan_announce(struct tracker *tracker, const struct procfs *procfs, bool is_late);
/* Warns if the process is being traced. */
void rescan_tracer(struct tracker *tracker, int pid, const struct procfs *procfs);
/* Has the members looked at again in a while. */
void rescan_later(struct tracker *tracker);

/* The kernel's pid filter compares with the first thread's memory, which that thread gives up. */
int rescan_drop_filter(struct tracker *tracker);
/* Says that uprobes trap other processes too, if they do. */
void rescan_warn_of_filter(struct tracker *tracker);
/* Call it before attaching anything. */
int rescan_mend_filter(struct tracker *tracker);
