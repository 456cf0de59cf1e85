/* Runs a program's first thread from one breakpoint to the next. */
#pragma once

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "evaluate.h"
#include "symbols/values/path.h"

static pid_t stopped_pid;

static inline bool stopped_read(uint64_t address, void *bytes, size_t size)
{
	return process_vm_readv(stopped_pid, &(struct iovec){ bytes, size }, 1,
				&(struct iovec){ (void *)address, size }, 1, 0) == (ssize_t)size;
}

static inline void stopped_launch(const char *path)
{
	stopped_pid = fork();
	if (!stopped_pid) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execl(path, path, NULL);
		_exit(127);
	}
	assert_int_equal(waitpid(stopped_pid, NULL, 0), stopped_pid);
	assert_int_equal(ptrace(PTRACE_SETOPTIONS, stopped_pid, NULL, PTRACE_O_EXITKILL), 0);
}

static inline void stopped_kill(void)
{
	kill(stopped_pid, SIGKILL);
	waitpid(stopped_pid, NULL, 0);
}

static inline uint64_t stopped_load_bias(struct image *image)
{
	const struct image_info *info = image_info(image);

	return info->is_fixed ? 0
			      : strtoull(sh("grep -m 1 '/%s$' /proc/%d/maps", info->file_name,
					    stopped_pid),
					 NULL, 16);
}

static inline void stopped_run_to(uint64_t address, struct machine *machine)
{
	long code = ptrace(PTRACE_PEEKTEXT, stopped_pid, address, NULL);
	struct user_regs_struct r;
	struct iovec all = { &r, sizeof(r) };
	int status;

#ifdef __x86_64__
	ptrace(PTRACE_POKETEXT, stopped_pid, address, (code & ~0xffL) | 0xcc);
#else
	ptrace(PTRACE_POKETEXT, stopped_pid, address, (code & ~0xffffffffL) | 0xd4200000);
#endif
	do {
		ptrace(PTRACE_CONT, stopped_pid, NULL, NULL);
		assert_int_equal(waitpid(stopped_pid, &status, 0), stopped_pid);
		assert_true(WIFSTOPPED(status));
	} while (WSTOPSIG(status) == SIGURG);
	assert_int_equal(WSTOPSIG(status), SIGTRAP);
	ptrace(PTRACE_POKETEXT, stopped_pid, address, code);
	ptrace(PTRACE_GETREGSET, stopped_pid, NT_PRSTATUS, &all);
#ifdef __x86_64__
	r.rip = address;
	ptrace(PTRACE_SETREGSET, stopped_pid, NT_PRSTATUS, &all);
	*machine = (struct machine){ .registers = { r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi,
						    r.rdi, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13,
						    r.r14, r.r15 },
				     .load_bias = machine->load_bias };
#else
	memcpy(machine->registers, r.regs, sizeof(r.regs));
	machine->registers[31] = r.sp;
#endif
	machine->read = stopped_read;
}
