/* The server for /metrics. It has a thread of its own, and sees only finished profiles. */
#pragma once

#include "core/profile.h"

struct metrics;

/* `address` is [HOST]:PORT as typed. The caller has blocked the signals that it handles. */
int metrics_open(const char *address, struct metrics **metrics);
void metrics_close(struct metrics *metrics);

/* Readable while a client waits for fresh figures. */
int metrics_fd(const struct metrics *metrics);
/* Answers those clients. It never waits for one, and keeps no pointer into the profile. */
void metrics_publish(struct metrics *metrics, const struct profile *profile);
