/*
 * One request to the servers in DEBUGINFOD_URLS. A child process makes it, as the user who ran
 * sudo: the client can wait for minutes, and opens what paths the environment names.
 */
#pragma once

#include "symbols/elf/bytes.h"

struct download;

/* NULL if it cannot be started. */
struct download *download_start(struct bytes build_id);
/* Whether it has ended. A pending signal that asks pmbpf to end cuts the wait short. */
bool download_wait(struct download *download, uint64_t timeout_ns);
/* Once it has ended: the debug file's path, and that of its dwz file. Each may be NULL. */
const char *download_path(const struct download *download);
const char *download_shared_path(const struct download *download);
/* Stops one that has not ended. */
void download_close(struct download *download);
