/* A process that restores the targets' code if pmbpf dies without doing so. */
#pragma once

struct guardian;

/* `shared_fd` is that of struct hook_files. */
int guardian_open(int shared_fd, struct guardian **guardian);
/* Call it before the process gets a patch. Its descendants are restored too. */
int guardian_add(struct guardian *guardian, int pid);
/* Restores them all, and waits for that. */
void guardian_close(struct guardian *guardian);
