/* Closing links in the background: each close waits for grace periods, and for held threads. */
#pragma once

#include "target/links.h"

/* What the probes would do to the target if it ran on with them. */
enum harm {
	HARM_NONE,
	HARM_POSSIBLE,
	HARM_DEADLY,
};

struct tracker_state;

struct detacher_options {
	struct tracker_state *state; /* it outlives the detacher */
	uint64_t hold_limit_ns;
	bool has_multi_links;
	bool closes_often; /* as with throttling, so that holds would often run into a close */
};

struct detacher;

struct detacher *detacher_open(const struct detacher_options *options);
/* Waits until every link is closed. */
void detacher_close(struct detacher *detacher);

/* Only takes note, as a close that waits for a held thread can block all attaching. */
void detacher_add(struct detacher *detacher, struct links *links, enum harm harm);
/*
 * Begins to close them, and waits a while for harmful ones. Call it after attaching, and before a
 * held thread is released. Returns whether all are closed.
 */
bool detacher_settle(struct detacher *detacher);
