/* A process's threads by their ids in pmbpf's namespace, which /proc need not be. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The caller frees `*tids`, also on failure. Logs nothing. */
int threads_list(int pid, int **tids, size_t *count);
bool threads_proc_is_ours(void);
