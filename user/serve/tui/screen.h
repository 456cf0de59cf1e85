/* The full-screen view, on the controlling terminal. It sees only finished profiles. */
#pragma once

#include "report/request.h"

/* What the user's keys ask of the run. */
enum screen_request {
	SCREEN_NOTHING,
	SCREEN_SWITCH, /* start or stop */
	SCREEN_RESET,
	SCREEN_QUIT,
};

struct screen;

/* Checks the terminal, but leaves it as it is until the first profile. */
int screen_open(const struct output_options *options, struct screen **screen);
/* Restores the terminal. */
void screen_close(struct screen *screen);

/* Readable when there are keys. */
int screen_fd(const struct screen *screen);
/* Acts on the keys that wait, up to the first that asks something of the run. */
enum screen_request screen_read_keys(struct screen *screen);
/* For SIGWINCH, SIGTSTP and SIGCONT, which the caller has blocked. */
void screen_signal(struct screen *screen, int signal_number);
/* Takes over a cumulative profile, and zeroes the caller's. */
void screen_show(struct screen *screen, struct profile *profile);
