/*
 * Which processes are measured and which modules they have, now. It tells its listener of each
 * change, and with BPF it holds a thread until the listener has dealt with the code that comes.
 */
#pragma once

#include "target/state.h"

/* Looks at the scope, and changes nothing. Call tracker_close() in any case. */
int tracker_open(const struct tracker_options *options, struct scope *scope,
		 struct tracker *tracker);
int tracker_load(struct tracker *tracker);
/* Begins to follow the processes. It begins switched on, unless it is `paused`. */
int tracker_start(struct tracker *tracker, bool paused);
/* When off, the targets have no hooks. Switch it on before the engines, and off after them. */
int tracker_switch(struct tracker *tracker, bool on);
/* Ends all holds, and begins to remove the hooks and the engines' unwanted probes. */
void tracker_end(struct tracker *tracker);
/* The same, and waits until they are gone. */
void tracker_finish(struct tracker *tracker);
void tracker_close(struct tracker *tracker);

/* Call it when `members->fd` or `modules.watch_fd` is readable, before anything reads a module. */
int tracker_drain(struct tracker *tracker, uint64_t now_ns);
/* When tracker_timer() has something to do; 0 for never. */
uint64_t tracker_deadline_ns(const struct tracker *tracker);
int tracker_timer(struct tracker *tracker, uint64_t now_ns);
/* Tells the listener of the modules again, after something that no process did has changed a plan.
 */
int tracker_refresh(struct tracker *tracker);
/* From now on, no thread is held at a load or an exec, and new code is found by polling. */
int tracker_give_up_hooks(struct tracker *tracker);
/* For an engine that sees forks, which a tracker without BPF does not. */
int tracker_note_child(struct tracker *tracker, int pid);
/* For an engine that sets the hooks: one of them holds a thread. */
int tracker_note_hold(struct tracker *tracker, const struct notice *notice);

/* For how long a thread may be held. */
uint64_t tracker_hold_limit_ns(const struct tracker *tracker);
/* Whether processes that the targets started are measured, and alive. */
bool tracker_has_children(const struct tracker *tracker);
/*
 * Whether the launched program has just got this signal, as pmbpf has. Ask once for each. A closed
 * tracker may be asked too.
 */
bool tracker_saw_signal(struct tracker *tracker, int number, uint64_t since_ns);

void tracker_reset(struct tracker *tracker);
/* Adds the modules, and warnings. */
void tracker_describe(const struct tracker *tracker, struct profile *profile);
