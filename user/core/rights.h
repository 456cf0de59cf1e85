/*
 * The one place where a path that someone else controls is opened or looked at. Under sudo that
 * happens with the rights of the user who ran it, the invoker, or with those of the target whose
 * path it is. What they are refused stays refused. Without an invoker, all is done as pmbpf.
 *
 * Functions that return an int give a descriptor or 0, or else a negative errno. None logs.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/types.h>

struct account {
	uid_t user;
	gid_t group, *groups;
	size_t group_count;
	char *name, *home; /* NULL where they are not known */
};

/* NULL for NULL. */
struct account *account_copy(const struct account *account);
void account_free(struct account *account);

/* NULL for none. Fails if pmbpf cannot act as that user. Call it before there are threads. */
int rights_set_invoker(const struct account *account);
bool rights_have_invoker(void);
/* The end of a message about an errno: how to get past a refusal of the invoker, or else "". */
const char *rights_advice(int cause);

/* As open(2), always with O_CLOEXEC. /dev/fd/N opens if pmbpf inherited it, whoever owns it. */
int rights_open(const char *path, int flags);
/* For reading. NULL and errno, as fopen() gives. */
FILE *rights_open_stream(const char *path);
int rights_stat(const char *path, struct stat *status);
int rights_access(const char *path, int mode);
/* Allocated; NULL and errno, as realpath() gives. */
char *rights_real_path(const char *path);

/*
 * Opens a regular file for reading; a device, a FIFO or a folder gives -EINVAL, unopened. With a
 * `root_fd` other than -1, the path and its links stay inside that folder.
 */
int open_regular_file(int root_fd, const char *path);
/* The same for a path that a target controls. NULL stands for the invoker. */
int open_regular_file_as(const struct account *target, int root_fd, const char *path);
/* The same with pmbpf's own rights, for a path that the kernel made, such as one in map_files. */
int open_kernel_link(const char *path);
/* The same, but only if the path leads to that very file, which a target has mapped. */
int open_known_file(const char *path, dev_t device, ino_t inode);
/* The same, but only if the file really lies below `folder`, which is the system's. */
int open_system_file(const char *folder, const char *path);

/*
 * Between these two the calling thread is the invoker: for work of several steps, and for a library
 * that opens paths by itself. They nest, and keep errno.
 */
void rights_enter(void);
void rights_leave(void);
/* Makes a forked child the invoker for good, with their HOME, USER and LOGNAME. */
int rights_become_invoker(void);
