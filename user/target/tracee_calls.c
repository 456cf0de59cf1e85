#include "target/tracee_calls.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "core/alloc.h"
#include "core/system.h"
#include "target/tracee_thread.h"

#ifdef __aarch64__
#define NATIVE_CALLS AUDIT_ARCH_AARCH64
#else
#define NATIVE_CALLS AUDIT_ARCH_X86_64
#endif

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

/* Filters are only ever added, so a process that pmbpf's container started has as many or more. */
bool seccomp_is_foreign(int id)
{
	long long mode = system_number(system_line("Seccomp:", "/proc/%d/status", id), 10, 0);
	const char *key = "Seccomp_filters:";

	if (mode != SECCOMP_MODE_FILTER)
		return mode != SECCOMP_MODE_DISABLED;
	return system_number(system_line(key, "/proc/%d/status", id), 10, -1) !=
	       system_number(system_line(key, "/proc/self/status"), 10, 0);
}

static bool holds(uint16_t code, uint32_t value, uint32_t operand)
{
	return BPF_OP(code) == BPF_JEQ   ? value == operand
	       : BPF_OP(code) == BPF_JGT ? value > operand
	       : BPF_OP(code) == BPF_JGE ? value >= operand
					 : (value & operand) != 0;
}

/* It knows the instructions that filters use to tell calls apart. Any other counts as a refusal. */
static bool allows(const struct sock_filter *filter, size_t length, const struct seccomp_data *data)
{
	uint32_t value = 0;

	for (const struct sock_filter *at = filter; at < filter + length; at++) {
		if (at->code == (BPF_LD | BPF_W | BPF_ABS) && at->k <= sizeof(*data) - 4)
			memcpy(&value, (const uint8_t *)data + at->k, sizeof(value));
		else if (at->code == (BPF_ALU | BPF_AND))
			value &= at->k;
		else if (at->code == (BPF_JMP | BPF_JA))
			at += at->k;
		else if (BPF_CLASS(at->code) == BPF_JMP && BPF_SRC(at->code) == BPF_K)
			at += holds(at->code, value, at->k) ? at->jt : at->jf;
		else
			return at->code == BPF_RET &&
			       ((at->k & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ALLOW ||
				(at->k & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_LOG);
	}
	return false;
}

bool seccomp_may_refuse_restart(const struct thread *thread, const struct system_call *call,
				uint64_t pc)
{
	struct seccomp_data data = { SYS_restart_syscall, NATIVE_CALLS, pc, { 0 } };

	if (!seccomp_is_foreign(thread->id))
		return false;
	struct sock_filter *filter = alloc_zeroed(BPF_MAXINSNS, sizeof(*filter));
	uint64_t index = 0;
	int length;

	memcpy(data.args, call->arguments, sizeof(data.args));
	do
		length = thread_request(thread, PTRACE_SECCOMP_GET_FILTER, index++,
					(uintptr_t)filter);
	while (length > 0 && allows(filter, (size_t)length, &data));
	free(filter);
	return length != -ENOENT;
}
