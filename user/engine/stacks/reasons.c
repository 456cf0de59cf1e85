#include "engine/stacks/reasons.h"

#include <stdbool.h>
#include <sys/syscall.h>

#include "core/alloc.h"
#include "core/str.h"

/* Newer than the oldest headers that pmbpf builds with. */
#define URETPROBE 335
#define UPROBE 336
#define OPENAT2 437
#define EPOLL_PWAIT2 441
#define FUTEX_WAITV 449
#define FUTEX_WAIT 455

#define END (-1)
#define SYSCALLS(...) ((const int[]){ __VA_ARGS__, END })

/* How far from its innermost frame a goroutine's stack tells what it waits for. */
#define GO_FRAMES 8

static const struct {
	uint8_t meaning;
	const int *numbers;
} syscalls[] = {
	{ WAIT_LOCK, SYSCALLS(SYS_futex, FUTEX_WAITV, FUTEX_WAIT, SYS_flock, SYS_fcntl, SYS_semop,
			      SYS_semtimedop) },
	/* Unless they wait for a disk, these wait for the lock on the address space. */
	{ WAIT_LOCK,
	  SYSCALLS(SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_brk) },
	{ WAIT_DISK, SYSCALLS(SYS_fsync, SYS_fdatasync, SYS_sync, SYS_syncfs, SYS_sync_file_range,
			      SYS_msync, SYS_fallocate, SYS_truncate, SYS_ftruncate, SYS_readahead,
			      SYS_fadvise64, SYS_copy_file_range, SYS_io_submit, SYS_io_getevents,
			      SYS_io_pgetevents, SYS_newfstatat, SYS_statx, SYS_faccessat,
			      SYS_getdents64, SYS_readlinkat, SYS_mkdirat, SYS_unlinkat, SYS_linkat,
			      SYS_symlinkat, SYS_renameat, SYS_renameat2) },
	{ WAIT_NETWORK,
	  SYSCALLS(SYS_accept, SYS_accept4, SYS_connect, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg,
		   SYS_sendto, SYS_sendmsg, SYS_sendmmsg, SYS_shutdown) },
	{ WAIT_SLEEP, SYSCALLS(SYS_nanosleep, SYS_clock_nanosleep) },
	{ WAIT_PIPE, SYSCALLS(SYS_tee, SYS_vmsplice) },
	{ WAIT_CHILD, SYSCALLS(SYS_wait4, SYS_waitid, SYS_clone, SYS_clone3) },
	{ WAIT_POLL, SYSCALLS(SYS_io_uring_enter) },
	{ WAIT_SIGNAL, SYSCALLS(SYS_rt_sigsuspend, SYS_rt_sigtimedwait) },
	{ SYSCALL_ON_FILE, SYSCALLS(SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_preadv2,
				    SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_pwritev2,
				    SYS_sendfile, SYS_splice, SYS_ioctl, SYS_fstat, SYS_lseek) },
	{ SYSCALL_POLL, SYSCALLS(SYS_ppoll) },
	{ SYSCALL_SELECT, SYSCALLS(SYS_pselect6) },
	{ SYSCALL_EPOLL, SYSCALLS(SYS_epoll_pwait, EPOLL_PWAIT2) },
	{ SYSCALL_OPEN, SYSCALLS(SYS_openat, OPENAT2) },
#ifdef __x86_64__
	{ WAIT_DISK,
	  SYSCALLS(SYS_stat, SYS_lstat, SYS_access, SYS_getdents, SYS_readlink, SYS_mkdir,
		   SYS_rmdir, SYS_unlink, SYS_link, SYS_symlink, SYS_rename) },
	{ WAIT_CHILD, SYSCALLS(SYS_vfork) },
	{ WAIT_SIGNAL, SYSCALLS(SYS_pause) },
	{ SYSCALL_POLL, SYSCALLS(SYS_poll) },
	{ SYSCALL_SELECT, SYSCALLS(SYS_select) },
	{ SYSCALL_EPOLL, SYSCALLS(SYS_epoll_wait) },
	{ SYSCALL_OPEN, SYSCALLS(SYS_open, SYS_creat) },
	{ SYSCALL_UPROBE, SYSCALLS(URETPROBE, UPROBE) },
#endif
};

void reasons_of_syscalls(volatile uint8_t table[MAX_SYSCALLS])
{
	for (size_t i = 0; i < ARRAY_SIZE(syscalls); i++) {
		for (const int *number = syscalls[i].numbers; *number != END; number++)
			table[*number] = syscalls[i].meaning;
	}
}

enum wait_reason reason_of_goroutine(const char *const *names, size_t depth)
{
	/* The first that is on the stack holds. A file that Go polls is seldom other than a pipe.
	 */
	static const struct {
		const char *start;
		enum wait_reason reason;
	} functions[] = {
		{ "runtime.Gosched", WAIT_RUN_QUEUE },
		{ "runtime.asyncPreempt", WAIT_RUN_QUEUE },
		{ "time.Sleep", WAIT_SLEEP },
		{ "runtime.semacquire", WAIT_LOCK },
		{ "sync.runtime_", WAIT_LOCK },
		{ "runtime.chan", WAIT_CHANNEL },
		{ "runtime.selectgo", WAIT_CHANNEL },
		{ "os.(*File).", WAIT_PIPE },
		{ "runtime.netpollblock", WAIT_NETWORK },
		{ "runtime.gopark", WAIT_SUSPENDED },
		{ "runtime.coroswitch", WAIT_SUSPENDED },
	};
	bool is_go = depth && starts_with(names[depth - 1], "runtime.goexit");

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		for (size_t at = 0; at < depth && at < GO_FRAMES; at++) {
			if (starts_with(names[at], functions[i].start))
				return functions[i].reason;
		}
	}
	/* It was preempted at a function's stack check, or found no thread after a system call. */
	return is_go ? WAIT_RUN_QUEUE : WAIT_SUSPENDED;
}

const char *reason_name(enum wait_reason reason)
{
	static const char *const names[WAIT_REASONS] = {
		[WAIT_OTHER] = "other",         [WAIT_LOCK] = "lock",
		[WAIT_DISK] = "disk",           [WAIT_NETWORK] = "network",
		[WAIT_SLEEP] = "sleep",         [WAIT_PAGE_FAULT] = "page fault",
		[WAIT_RUN_QUEUE] = "run queue", [WAIT_CPU_QUOTA] = "CPU quota",
		[WAIT_PIPE] = "pipe",           [WAIT_CHILD] = "child",
		[WAIT_POLL] = "poll",           [WAIT_SIGNAL] = "signal",
		[WAIT_STOPPED] = "stopped",     [WAIT_CHANNEL] = "channel",
		[WAIT_SUSPENDED] = "suspended",
	};

	return names[reason < WAIT_REASONS ? reason : WAIT_OTHER];
}
