/*
 * Makes a process's code hold exactly the wanted patches. All that this needs to know of earlier
 * ones is read from the process, so it serves for a forked child, a second attach and a repair
 * alike.
 */
#pragma once

#include "engine/patch/install_request.h"

/*
 * If it fails, the code is as it was. Logs nothing: see tracee_explain(). Both of these leave the
 * child of a vfork alone, whose memory is its parent's.
 */
int install(struct tracee *tracee, const struct install_request *request,
	    struct install_result *result);
/* Restores all the code that this run, or one that has ended, has patched. It reads no file. */
int uninstall(int pid, int shared_fd);
