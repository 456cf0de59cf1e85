/*
 * Whether the processes' memory holds the probes that are attached. The kernel tells nobody when it
 * does not: when a page of code is discarded, say, or overlayfs has copied a mapped file up.
 */
#pragma once

#include "engine/uprobe/state.h"

/* No hook holds a static program as it starts, so its exit's check is prepared from its file. */
void presence_predict(struct uprobes *uprobes);
/* Checks one process, or for NULL as many as there is time for, and puts missing probes back. */
int presence_check(struct uprobes *uprobes, const struct procfs *procfs);
/* The same for all, but with no repair. Call it before the probes are taken out. */
void presence_check_last(struct uprobes *uprobes);
void presence_reset(struct uprobes *uprobes);
/* Marks the functions that have lacked a probe in this epoch, and says why. */
void presence_describe(struct uprobes *uprobes, const size_t *rows, struct profile *profile);
