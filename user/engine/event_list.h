/* The events that the user asked for, and how to ask the kernel for each. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#include "core/events.h"

struct event {
	char *name;
	const struct event_kind *kind; /* NULL for a raw or libpfm4 event */
	struct perf_event_attr attribute;
	bool is_fallback; /* left out if `cycles` can be measured */
	char *reason;     /* why it cannot be measured; else NULL */
	int slot;         /* where the kernel side keeps it, if it is measured */
};

struct event_list {
	struct event *events; /* the three times come first */
	size_t count;
	bool are_defaults;
};

/* Adds the comma-separated names, or for NULL the default ones. The list starts zeroed. */
int event_list_add(struct event_list *list, const char *names);
void event_list_free(struct event_list *list);

bool event_is_counter(const struct event *event);
bool event_counts_in_user_mode(const struct event *event, enum perf_hw_id id);
bool event_list_counts_faults(const struct event_list *list);

typedef void named_visitor(void *context, const char *name, const char *description);

/* Calls `visit` with each name that libpfm4 knows for this machine's CPU. */
void event_list_named(named_visitor *visit, void *context);
