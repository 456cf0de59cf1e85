/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Why a thread is off its CPU: from its state, its system call and the kinds of file
 * that this waits for. It uses no kernel symbol, since those differ from release to release.
 */
#pragma once

#include "subject.h"
#include "waits.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct super_block {
	unsigned long s_magic;
};

struct inode___waits {
	unsigned short i_mode;
	struct super_block *i_sb;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct qstr d_name;
};

struct path {
	struct dentry *dentry;
};

struct file___waits {
	struct path f_path;
	struct inode___waits *f_inode;
	void *private_data;
};

struct fdtable {
	unsigned int max_fds;
	struct file___waits **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct rb_node {
	struct rb_node *rb_right, *rb_left;
};

struct rb_root {
	struct rb_node *rb_node;
};

struct rb_root_cached {
	struct rb_root rb_root;
};

struct eventpoll {
	struct rb_root_cached rbr;
};

/* It begins with its node. The type of `ffd` has been renamed, but always begins with the file. */
struct epitem {
	struct {
		void *file;
	} ffd;
};

struct cfs_rq___waits {
	__u64 throttled_clock_self_time, throttled_clock_pelt_time;
};

struct task_struct___waits {
	struct files_struct *files;
	unsigned int in_iowait : 1, frozen : 1;
};

#pragma clang attribute pop

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_FROZEN 0x8000
#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFREG 0100000
#define S_IFBLK 0060000
#define S_IFDIR 0040000
#define S_IFIFO 0010000
#define ANON_INODE_FS_MAGIC 0x09041934
#define PID_FS_MAGIC 0x50494446
#define TIMERFD_NAME 0x646672656d69745bULL /* "[timerfd" */

/* How much of a set of files is looked at. */
#define MAX_POLLED 32
#define MAX_SELECT_TURNS 256
#define EPOLL_LEVELS 4
/* A time limit runs from a little before its wait. */
#define LIMIT_SLACK_INVERTED 16

/* An enum wait_reason or an enum syscall_wait for each system call. User space fills it in. */
const volatile __u8 syscall_waits[MAX_SYSCALLS] = {};

static __always_inline __u32 syscall_wait_of(__u64 number)
{
	barrier_var(number);
	return number < MAX_SYSCALLS ? syscall_waits[number] : WAIT_OTHER;
}

static __always_inline struct file___waits *file_of(subject who, __u32 fd)
{
	struct fdtable *table =
		BPF_CORE_READ((struct task_struct___waits *)subject_task(who), files, fdt);
	struct file___waits *file = NULL;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
	return file;
}

static __always_inline __u32 reason_of_file(struct file___waits *file)
{
	struct inode___waits *inode = file ? BPF_CORE_READ(file, f_inode) : NULL;

	if (!inode)
		return WAIT_OTHER;
	__u32 type = BPF_CORE_READ(inode, i_mode) & S_IFMT;

	if (type == S_IFSOCK)
		return WAIT_NETWORK;
	if (type == S_IFIFO)
		return WAIT_PIPE;
	__u64 magic = BPF_CORE_READ(inode, i_sb, s_magic), name = 0;

	if (magic == PID_FS_MAGIC)
		return WAIT_CHILD;
	if (magic != ANON_INODE_FS_MAGIC)
		return type == S_IFREG || type == S_IFBLK || type == S_IFDIR ? WAIT_DISK
									     : WAIT_OTHER;
	bpf_probe_read_kernel(&name, sizeof(name), BPF_CORE_READ(file, f_path.dentry, d_name.name));
	return name == TIMERFD_NAME ? WAIT_SLEEP : WAIT_OTHER;
}

struct file_search {
	__u64 set, other_set; /* addresses */
	__u64 bits;
	__u32 next, count;
	__u32 reasons; /* a bit for each */
	subject who;
};

/* Returns whether that settles it. */
static __always_inline long search_note(struct file_search *search, struct file___waits *file)
{
	search->reasons |= 1U << reason_of_file(file);
	return search->reasons >> WAIT_NETWORK & 1;
}

static long search_poll(__u32 turn, struct file_search *search)
{
	const __u64 pollfd_bytes = 8;
	int fd = -1;

	subject_read(search->who, &fd, sizeof(fd), search->set + turn * pollfd_bytes);
	return fd < 0 ? 0 : search_note(search, file_of(search->who, fd));
}

static __always_inline __u64 fd_set_word(subject who, __u64 set, __u32 fd)
{
	__u64 word = 0;

	if (set)
		subject_read(who, &word, sizeof(word), set + fd / 8);
	return word;
}

static long search_select(__u32 turn, struct file_search *search)
{
	__u32 fd = search->next;

	if (fd >= search->count)
		return 1;
	__u64 bits = fd % 64 ? search->bits
			     : fd_set_word(search->who, search->set, fd) |
				       fd_set_word(search->who, search->other_set, fd);

	search->bits = bits >> 1;
	search->next = bits >> 1 ? fd + 1 : (fd | 63) + 1;
	return bits & 1 ? search_note(search, file_of(search->who, fd)) : 0;
}

/* The bits of a node's number, below the highest, are the way to it from the tree's root. */
static long search_epoll(__u32 turn, struct file_search *search)
{
	struct rb_node *node = (struct rb_node *)search->set;
	struct file___waits *file = NULL;
	__u32 way = turn + 1;

	for (int level = 1; level < EPOLL_LEVELS && node && way > 1; level++, way >>= 1)
		node = way & 1 ? BPF_CORE_READ(node, rb_right) : BPF_CORE_READ(node, rb_left);
	if (!node)
		return 0;
	bpf_core_read(&file, sizeof(file), &((struct epitem *)node)->ffd);
	return search_note(search, file);
}

static __always_inline __u32 reason_of_files(subject who, const registers *saved, __u32 kind)
{
	struct file_search search = { 0 };
	__u64 first = saved_syscall_argument(saved, 0), second = saved_syscall_argument(saved, 1);

	/* Hides its values, or Linux 6.12 follows each one that the loops can lead to. */
	bpf_probe_read_kernel(&search, sizeof(search), &search);
	search.who = who;
	if (kind == SYSCALL_POLL) {
		/* With neither files nor a time limit, this is arm64's pause(). */
		if (!(__u32)second && !saved_syscall_argument(saved, 2))
			return WAIT_SIGNAL;
		search.set = first;
		bpf_loop((__u32)second < MAX_POLLED ? second : MAX_POLLED, search_poll, &search, 0);
	} else if (kind == SYSCALL_SELECT) {
		search.count = first;
		search.set = second;
		search.other_set = saved_syscall_argument(saved, 2);
		bpf_loop(MAX_SELECT_TURNS, search_select, &search, 0);
	} else if (bpf_core_field_exists(((struct epitem *)0)->ffd)) {
		struct file___waits *file = file_of(who, first);
		struct eventpoll *epoll = BPF_CORE_READ(file, private_data);

		search.set = (__u64)BPF_CORE_READ(epoll, rbr.rb_root.rb_node);
		bpf_loop((1 << EPOLL_LEVELS) - 1, search_epoll, &search, 0);
	} else {
		return WAIT_POLL;
	}
	if (search.reasons >> WAIT_NETWORK & 1)
		return WAIT_NETWORK;
	if (search.reasons == 1U << WAIT_PIPE)
		return WAIT_PIPE;
	return search.reasons & ~(1U << WAIT_SLEEP) ? WAIT_POLL : WAIT_SLEEP;
}

/* For a thread that fell asleep with that state, and has not gone on since. */
static __always_inline __u32 reason_of_sleep(subject who, __u32 state)
{
	struct task_struct___waits *task = (void *)subject_task(who);
	const registers *saved = saved_registers(who);
	long number = saved_syscall(saved);

	/* A cgroup's freezer lets its tasks sleep lightly. One in vfork() has the flag too. */
	if (state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN) ||
	    (!(state & TASK_UNINTERRUPTIBLE) && bpf_core_field_exists(task->frozen) &&
	     BPF_CORE_READ_BITFIELD_PROBED(task, frozen)))
		return WAIT_STOPPED;
	if (number < 0)
		return WAIT_PAGE_FAULT;
	__u32 kind = syscall_wait_of(number);

	/* io_uring sets that flag whatever it waits for. */
	if (kind != WAIT_POLL && BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
		return WAIT_DISK;
	if (kind < WAIT_REASONS)
		return kind;
	if (kind == SYSCALL_ON_FILE)
		return reason_of_file(file_of(who, saved_syscall_argument(saved, 0)));
	/* To open a named pipe or a device is a wait that a signal can end. */
	if (kind == SYSCALL_OPEN)
		return state & TASK_UNINTERRUPTIBLE ? WAIT_DISK : WAIT_OTHER;
	return kind == SYSCALL_UPROBE ? WAIT_OTHER : reason_of_files(who, saved, kind);
}

/*
 * The time limit of the poll or epoll that the thread is in, or 0. Where it is an address, it reads
 * as one that is never reached.
 */
static __always_inline __u64 poll_limit_ns(subject who)
{
	const registers *saved = saved_registers(who);
	__u32 kind = syscall_wait_of(saved_syscall(saved));
	__u64 limit_ms = kind == SYSCALL_EPOLL  ? saved_syscall_argument(saved, 3)
			 : kind == SYSCALL_POLL ? saved_syscall_argument(saved, 2)
						: 0;

	return limit_ms >> 31 ? 0 : limit_ms * 1000000;
}

/* Servers sleep in a poll that only their own signals can cut short. */
static __always_inline bool poll_ran_out(__u64 limit_ns, __u64 waited_ns)
{
	return limit_ns && waited_ns >= limit_ns - limit_ns / LIMIT_SLACK_INVERTED;
}

/* The queue that holds the task's cgroup on its CPU; 0 if the kernel has none. */
static __always_inline __u64 cgroup_queue_of(struct task_struct *task)
{
	return bpf_core_field_exists(task->se.cfs_rq) ? (__u64)BPF_CORE_READ(task, se.cfs_rq) : 0;
}

/* For how long a quota, its own or an ancestor's, has held that queue. It rises at each release. */
static __always_inline __u64 cgroup_throttled_ns(__u64 cgroup_queue)
{
	struct cfs_rq___waits *queue = (void *)cgroup_queue;

	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return BPF_CORE_READ(queue, throttled_clock_self_time);
	if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
		return BPF_CORE_READ(queue, throttled_clock_pelt_time);
	return 0;
}
