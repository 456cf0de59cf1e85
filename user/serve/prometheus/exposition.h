/* A profile in Prometheus's text format. docs/servers.md lists the metrics, whose names are fixed.
 */
#pragma once

#include <stdio.h>

#include "serve/prometheus/series.h"

#define EXPOSITION_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* `set` has been updated with the profile. */
void exposition_write(FILE *out, const struct profile *profile, const struct series_set *set);
/* What the calling process has used, under the names that every exporter gives it. */
void exposition_write_process(FILE *out);
