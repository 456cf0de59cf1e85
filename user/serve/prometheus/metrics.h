/*
 * The server for /metrics. It has a thread of its own, and sees only finished profiles. Every
 * scrape gets figures that were read after it came; scrapes that come close together share them.
 */
#pragma once

#include "core/profile.h"

struct metrics;

/* `address` is [HOST]:PORT as typed. Says where it listens. Its thread takes no signals. */
int metrics_open(const char *address, struct metrics **metrics);
void metrics_close(struct metrics *metrics);

/* Readable while a client waits for fresh figures, but never for much of the caller's time. */
int metrics_fd(const struct metrics *metrics);
/* Answers those clients. It never waits for one, and keeps no pointer into the profile. */
void metrics_publish(struct metrics *metrics, const struct profile *profile);
