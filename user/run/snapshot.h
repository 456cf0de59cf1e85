/* The figures so far, under the functions' names. */
#pragma once

#include "engine/uprobe/collector.h"
#include "run/selection.h"

/* Sets the profile's events, modules, functions and call tree, and adds warnings about losses. */
int snapshot_take(struct selection *selection, struct collector *collector,
		  struct profile *profile);
