/*
 * Reading memory that may not be there. The hook cannot catch a fault, so the kernel reads for it.
 * Those are the hook's only system calls, and it gives them up before a seccomp filter can mind.
 */
#pragma once

#include <linux/errno.h>
#include <linux/uio.h>

#include "seccomp_filter.h"
#include "state.h"

#define PAGE_BYTES 4096 /* the least */
#define MAX_READER_WAIT_NS 250000000
#define MAX_READER_SPINS (1 << 26)

/* A thread's visit to a site, as far as values are read from it. */
struct hit {
	const struct registers *registers;
	__u64 sp;      /* as it was at the function's entry */
	void *vectors; /* see system_call() */
	long tid;      /* 0 until it is needed. A process's id fails once its first thread ends */
};

HOT bool may_read(void)
{
	return READ_ONCE(given.permit.may_read) &&
	       !__atomic_load_n(&heap.is_filtered, __ATOMIC_SEQ_CST);
}

/* Returns the number of bytes, or a negative errno. */
RARE long kernel_read(struct hit *hit, void *to, __u64 address, __u32 bytes)
{
	const struct iovec local = { to, bytes }, remote = { (void *)address, bytes };
	long result = -EPERM;

	__atomic_fetch_add(&process.readers, 1, __ATOMIC_SEQ_CST);
	if (may_read() && !is_streaming(&given.settings)) {
		hit->tid = hit->tid ?: system_call(__NR_gettid, 0, NULL, NULL, hit->vectors);
		result =
			system_call(__NR_process_vm_readv, hit->tid, &local, &remote, hit->vectors);
	}
	__atomic_fetch_sub(&process.readers, 1, __ATOMIC_RELEASE);
	return result;
}

/* Only the page that the thread is running on is sure to be there, and to stay. */
RARE bool memory_read(struct hit *hit, void *to, __u64 address, __u32 bytes)
{
	__u64 offset = address - (hit->sp & ~(PAGE_BYTES - 1ULL));

	if (hit->sp % PAGE_BYTES && offset < PAGE_BYTES && offset + bytes <= PAGE_BYTES) {
		for (__u32 i = 0; i < bytes; i++)
			((__u8 *)to)[i] = READ_ONCE(((const __u8 *)address)[i]);
		return true;
	}
	long result = kernel_read(hit, to, address, bytes);

	if (result < 0 && result != -EFAULT)
		raise_flag(&shared.control.read_was_refused);
	return result == bytes;
}

HOT bool filter_allows(struct hit *hit, const struct sock_fprog *program, __u32 number)
{
	const __u32 known[] = { number, NATIVE_CALLS };
	struct filter_run run = { .known = known, .known_bytes = sizeof(known) };
	struct sock_filter insn = { 0 };

	while (run.next < program->len &&
	       kernel_read(hit, &insn, (__u64)(program->filter + run.next), sizeof(insn)) ==
		       sizeof(insn) &&
	       filter_step(&run, &insn))
		;
	return run.action == SECCOMP_RET_ALLOW;
}

/* The kernel sets no filter that it cannot read, and libseccomp tries out flags in that way. */
RARE bool filter_is_harmless(__u64 address)
{
	struct hit hit = { 0 };
	struct sock_fprog program = { 0 };
	long result = kernel_read(&hit, &program, address, sizeof(program));

	return result == sizeof(program)
		       ? filter_allows(&hit, &program, __NR_gettid) &&
				 filter_allows(&hit, &program, __NR_process_vm_readv)
		       : !address;
}

/* A filter can be set for all threads at once, so those that are reading must finish first. */
RARE void reading_end(void)
{
	__u64 start_ns = now_ns();

	if (__atomic_exchange_n(&heap.is_filtered, true, __ATOMIC_SEQ_CST) &&
	    !READ_ONCE(process.readers))
		return;
	for (int turn = 0; __atomic_load_n(&process.readers, __ATOMIC_SEQ_CST) &&
			   turn < MAX_READER_SPINS && now_ns() - start_ns < MAX_READER_WAIT_NS;
	     turn++)
		spin();
}

/* At the entry of prctl() or syscall(): what the thread is about to forbid itself. */
RARE void heed_restrictions(const struct hook_site *site, const struct registers *registers)
{
	bool is_in_go = site->hook_roles & HOOK_IN_GO, first = site->hook_roles & HOOK_SYSCALL;
	__u32 number = first ? (__u32)argument(registers, 0, is_in_go) : __NR_prctl;

	if (number != __NR_prctl && number != __NR_seccomp)
		return;
	bool is_prctl = number == __NR_prctl;
	__u32 option = (__u32)argument(registers, first, is_in_go);
	__u32 mode = (__u32)argument(registers, first + 1, is_in_go);
	bool is_strict = is_prctl ? option == PR_SET_SECCOMP && mode == SECCOMP_MODE_STRICT
				  : option == SECCOMP_SET_MODE_STRICT && !mode;
	bool is_filter = is_prctl ? option == PR_SET_SECCOMP && mode == SECCOMP_MODE_FILTER
				  : option == SECCOMP_SET_MODE_FILTER;

	if (is_strict || (is_prctl && option == PR_SET_SYSCALL_USER_DISPATCH && mode) ||
	    (is_filter && !filter_is_harmless(argument(registers, first + 2, is_in_go))))
		reading_end();
	if ((is_strict && STRICT_MODE_TAKES_TICKS) ||
	    (is_prctl && option == PR_SET_TSC && mode == PR_TSC_SIGSEGV)) {
		heap.lacks_ticks = true;
		raise_flag(&shared.control.lost_ticks);
	}
}
