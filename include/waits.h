/* Why a thread was off its CPU, as BPF programs and user space share it. */
#pragma once

enum wait_reason {
	WAIT_OTHER,
	WAIT_LOCK,
	WAIT_DISK,
	WAIT_NETWORK,
	WAIT_SLEEP,
	WAIT_PAGE_FAULT,
	WAIT_RUN_QUEUE,
	WAIT_CPU_QUOTA,
	WAIT_PIPE,
	WAIT_CHILD,
	WAIT_POLL,
	WAIT_SIGNAL,
	WAIT_STOPPED,
	WAIT_CHANNEL,
	WAIT_SUSPENDED, /* a coroutine or a goroutine, while its thread runs others */
	WAIT_REASONS,
};

/* What a wait in a system call means, where its number alone gives no reason. */
enum syscall_wait {
	SYSCALL_ON_FILE = WAIT_REASONS, /* its first argument is a descriptor */
	SYSCALL_POLL,
	SYSCALL_SELECT,
	SYSCALL_EPOLL,
	SYSCALL_OPEN,
	SYSCALL_UPROBE, /* the kernel's own way into a probe */
};

#define MAX_SYSCALLS 512
