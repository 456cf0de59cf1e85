/* The events that have a name of their own. A new one is a row in the table. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What is measured without -e, besides the times. The second is for want of cycles. */
#define DEFAULT_EVENTS "cycles,instructions,context-switches"
#define FALLBACK_EVENT "tsc"

enum event_source {
	EVENT_TIME,     /* `config` is its slot */
	EVENT_HARDWARE, /* `config` is perf's generic id */
	EVENT_TASK,     /* `config` is an enum task_count */
	EVENT_TSC,
};

struct event_kind {
	const char *name;
	const char *alias; /* perf's other name for it, or NULL */
	enum event_source source;
	uint64_t config;
	const char *description;
};

const struct event_kind *event_kinds(size_t *count);
/* NULL if no row has that name or alias. */
const struct event_kind *event_kind_find(const char *name);
