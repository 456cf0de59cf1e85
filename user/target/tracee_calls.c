#include "target/tracee_calls.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "core/alloc.h"
#include "core/system.h"
#include "seccomp_filter.h"
#include "target/tracee_thread.h"

static bool is_listed(long number, const long *calls, size_t count)
{
	while (count && calls[count - 1] != number)
		count--;
	return count;
}

bool call_may_be_on_socket(long number)
{
	static const long calls[] = { SYS_accept,   SYS_accept4,  SYS_connect, SYS_read,
				      SYS_readv,    SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg,
				      SYS_write,    SYS_writev,   SYS_sendto,  SYS_sendmsg,
				      SYS_sendmmsg, SYS_sendfile, SYS_splice,  SYS_preadv2,
				      SYS_pwritev2 };

	return is_listed(number, calls, ARRAY_SIZE(calls));
}

bool call_fails_on_stop(long number)
{
	static const long calls[] = {
#ifdef SYS_epoll_wait
		SYS_epoll_wait,
#endif
		SYS_epoll_pwait, SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_semop,
		SYS_semtimedop,  SYS_io_getevents, SYS_io_uring_enter,
	};

	return is_listed(number, calls, ARRAY_SIZE(calls)) || call_may_be_on_socket(number);
}

int seccomp_mode(int id)
{
	return (int)system_number(system_line("Seccomp:", "/proc/%d/status", id), 10, 0);
}

/* Filters are only ever added, so a process that pmbpf's container started has as many or more. */
bool seccomp_is_foreign(int id)
{
	int mode = seccomp_mode(id);
	const char *key = "Seccomp_filters:";

	if (mode != SECCOMP_MODE_FILTER)
		return mode != SECCOMP_MODE_DISABLED;
	return system_number(system_line(key, "/proc/%d/status", id), 10, -1) !=
	       system_number(system_line(key, "/proc/self/status"), 10, 0);
}

static bool allows(const struct sock_filter *filter, size_t length, struct filter_run run,
		   bool may_log)
{
	while (run.next < length && filter_step(&run, &filter[run.next]))
		;
	return run.action == SECCOMP_RET_ALLOW || (may_log && run.action == SECCOMP_RET_LOG);
}

static bool all_allow(const struct thread *thread, const struct seccomp_data *data,
		      uint32_t known_bytes, bool may_log)
{
	struct sock_filter *filter = alloc_zeroed(BPF_MAXINSNS, sizeof(*filter));
	uint32_t words[sizeof(*data) / sizeof(uint32_t)];
	struct filter_run run = { .known = words, .known_bytes = known_bytes };
	uint64_t index = 0;
	int length;

	memcpy(words, data, sizeof(words));
	do
		length = thread_request(thread, PTRACE_SECCOMP_GET_FILTER, index++,
					(uintptr_t)filter);
	while (length > 0 && allows(filter, (size_t)length, run, may_log));
	free(filter);
	return length == -ENOENT;
}

bool seccomp_may_refuse_restart(const struct thread *thread, const struct system_call *call,
				uint64_t pc)
{
	struct seccomp_data data = { SYS_restart_syscall, NATIVE_CALLS, pc, { 0 } };

	memcpy(data.args, call->arguments, sizeof(data.args));
	return seccomp_is_foreign(thread->id) && !all_allow(thread, &data, sizeof(data), true);
}

bool seccomp_allows(const struct thread *thread, long number)
{
	struct seccomp_data data = { .nr = (int)number, .arch = NATIVE_CALLS };

	return seccomp_mode(thread->id) == SECCOMP_MODE_DISABLED ||
	       all_allow(thread, &data, offsetof(struct seccomp_data, instruction_pointer), false);
}
