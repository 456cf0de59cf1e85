/* A process that restores the targets' code if pmbpf dies without doing so. */
#pragma once

struct guardian;

/* `shared_fd` is that of struct hook_files. Logs nothing. */
int guardian_open(int shared_fd, struct guardian **guardian);
/* Call it before the process gets a patch, as often as you like. Its descendants are restored too.
 */
void guardian_add(struct guardian *guardian, int pid);
/* For struct install_request: 0 unless the guardian needs a target's leave to trace it. */
int guardian_needs_leave(const struct guardian *guardian);
/* Restores them all, warns of each that keeps its patches, and ends the guardian. Accepts NULL. */
void guardian_close(struct guardian *guardian);
