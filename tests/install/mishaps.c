#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/system.h"
#include "rig.h"
#include "scenarios.h"
#include "target/tracee_inject.h"

#define NOBODY 65534

/* A stand-in for pmbpf, in a process group of its own. It returns once the first patches are in. */
static int start_pmbpf(bool is_guarded, bool repeats)
{
	int ends[2], pmbpf;
	struct run run;
	char byte;

	EXPECT(!pipe(ends));
	pmbpf = fork();
	if (pmbpf) {
		close(ends[1]);
		EXPECT(read(ends[0], &byte, 1) == 1);
		/* The guardian has not kept it open. */
		EXPECT(read(ends[0], &byte, 1) == 0);
		close(ends[0]);
		return pmbpf;
	}
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	run_open(&run);
	run_want_usual(&run);
	if (is_guarded)
		EXPECT_OK(guardian_open(run.files.shared_fd, &run.guardian));
	EXPECT_OK(run_install(&run));
	EXPECT(write(ends[1], "", 1) == 1 && !close(ends[1]));
	for (;;)
		EXPECT_OK(repeats ? run_uninstall(&run) ?: run_install(&run) : pause());
}

/* Its guardian becomes a child of this process, which waits for that too. */
static void kill_pmbpf(int pmbpf, bool is_guarded)
{
	int status;

	EXPECT(!prctl(PR_SET_CHILD_SUBREAPER, 1) && !kill(-pmbpf, SIGKILL));
	EXPECT(waitpid(pmbpf, &status, 0) == pmbpf && status == SIGKILL);
	EXPECT(!is_guarded || (wait(&status) != target && status == 0));
	prctl(PR_SET_CHILD_SUBREAPER, 0);
}

static void kill_at_random(int rounds, bool is_guarded)
{
	unsigned seed = 1;

	start_target(8);
	size_t descriptors = count_descriptors();
	uint64_t start_ns = monotonic_ns();

	attach_and_detach();
	uint64_t cycle_us = (monotonic_ns() - start_ns) / 1000;

	for (int i = 0; i < rounds; i++) {
		int pmbpf = start_pmbpf(is_guarded, true);

		usleep((useconds_t)((uint64_t)rand_r(&seed) % cycle_us));
		kill_pmbpf(pmbpf, is_guarded);
		EXPECT_ANSWER("ok", "check");
		EXPECT(count_descriptors() == descriptors);
		EXPECT(!is_guarded || code_is_intact(target));
	}
	attach_and_detach();
	EXPECT_ANSWER("intact", "code");
	end_target();
}

void kills(int rounds)
{
	kill_at_random(rounds, true);
}

/* The child that injects calls may be left as an orphan, besides the guardian. */
void kills_sandboxed(int rounds)
{
	unsigned seed = 1;

	start_target(0);
	EXPECT_ANSWER("ok", "sandbox");
	for (int i = 0; i < rounds; i++) {
		int pmbpf = start_pmbpf(true, true);

		usleep((useconds_t)rand_r(&seed) % 10000);
		kill_pmbpf(pmbpf, false);
		for (size_t count = 2; count > 1; free(procfs_children(getpid(), &count)))
			EXPECT(waitpid(-1, NULL, WNOHANG) != target && !usleep(1000));
		EXPECT_ANSWER("intact", "code");
	}
	end_target();
}

void kills_unguarded(int rounds)
{
	kill_at_random(rounds, false);
}

struct doomed {
	struct tracee *tracee;
	struct address_space space;
	int steps;
};

static void step_or_die(struct doomed *doomed)
{
	if (!doomed->steps--)
		kill(getpid(), SIGKILL);
}

static int inject_until_death(void *context)
{
	const uint64_t flags = MAP_PRIVATE | MAP_ANONYMOUS;
	struct doomed *doomed = context;
	struct injection *injection;
	struct workspace workspace;
	int fds[] = { STDERR_FILENO, STDERR_FILENO };

	EXPECT_OK(injection_begin(doomed->tracee, &doomed->space, NULL, &injection));
	step_or_die(doomed);
	workspace.code = (uint64_t)INJECT(injection, SYS_mmap, 0, WORKSPACE_CODE_BYTES,
					  PROT_READ | PROT_EXEC, flags);
	workspace.data = (uint64_t)INJECT(injection, SYS_mmap, 0, WORKSPACE_DATA_BYTES,
					  PROT_READ | PROT_WRITE, flags);
	step_or_die(doomed);
	EXPECT_OK(injection_end(injection));
	EXPECT_OK(injection_begin(doomed->tracee, &doomed->space, &workspace, &injection));
	EXPECT_OK(injection_give(injection, fds, ARRAY_SIZE(fds)));
	return kill(getpid(), SIGKILL);
}

static void die_in_stub(int steps)
{
	struct doomed doomed = { .steps = steps };
	int status, pmbpf = fork();

	if (!pmbpf) {
		EXPECT_OK(tracee_open(target, &doomed.tracee));
		EXPECT_OK(address_space_read(doomed.tracee, &doomed.space));
		_exit(tracee_while_stopped(doomed.tracee, inject_until_death, &doomed,
					   &(uint64_t){ 0 }));
	}
	EXPECT(waitpid(pmbpf, &status, 0) == pmbpf && status == SIGKILL);
}

void kills_in_stub(int rounds)
{
	start_target(0);
	size_t descriptors = count_descriptors();
	long blocked = status_number("SigBlk:");

	for (int i = 0; i < rounds; i++) {
		EXPECT_ANSWER("ok", "hold");
		die_in_stub(i % 3);
		kill(target, SIGUSR1);
		EXPECT(!strcmp(hear(), "kept"));
		await_sleep();
		die_in_stub(i % 3);
		EXPECT_ANSWER("intact", "code");
		EXPECT_ANSWER("ok", "check");
		EXPECT(count_descriptors() == descriptors && status_number("SigBlk:") == blocked);
	}
	end_target();
}

static bool has_own_name(int pid, const char *file)
{
	char *name = system_line("", "/proc/%d/%s", pid, file);
	bool has = strstr(name, "installer");

	free(name);
	return has;
}

void guardian_outlives(int rounds)
{
	struct run run;
	size_t count;

	start_target(0);
	for (int i = 0; i < rounds; i++) {
		int pmbpf = start_pmbpf(true, false), *children = procfs_children(pmbpf, &count);
		int orphan = (int)strtol(ask("orphan"), NULL, 10);

		EXPECT(count == 1 && has_own_name(pmbpf, "comm") && has_own_name(pmbpf, "cmdline"));
		EXPECT(!has_own_name(*children, "comm") && !has_own_name(*children, "cmdline"));
		EXPECT(!kill(*children, SIGTERM) && !code_is_intact(orphan));
		kill_pmbpf(pmbpf, true);
		EXPECT(code_is_intact(target) && code_is_intact(orphan) &&
		       !count_mappings("memfd"));
		free(children);
	}
	run_open(&run);
	run_want_usual(&run);
	EXPECT_OK(guardian_open(run.files.shared_fd, &run.guardian));
	EXPECT_OK(run_install(&run));
	int orphan = (int)strtol(ask("orphan"), NULL, 10);

	guardian_close(run.guardian);
	EXPECT(code_is_intact(target) && code_is_intact(orphan));
	run_close(&run);
	end_target();
	EXPECT(wait(NULL) < 0);
}

void rival(int rounds)
{
	struct run run;

	start_target(2);
	run_open(&run);
	run_want(&run, "tick", COUNTS_TICK, false);
	for (int i = 0; i < rounds; i++) {
		int pmbpf = start_pmbpf(false, false);

		EXPECT_ERROR(run_install(&run), TRACEE_PATCHED);
		EXPECT_OK(run_uninstall(&run));
		kill_pmbpf(pmbpf, false);
		EXPECT(!code_is_intact(target));
		EXPECT_OK(run_install(&run));
		EXPECT(run.result.restored > 1 && run.result.written == 1);
		expect_counting(&run);
		EXPECT_OK(run_uninstall(&run));
		EXPECT(code_is_intact(target));
	}
	run_close(&run);
	end_target();
}

void foreign_bytes(int rounds)
{
	struct tracee *tracee;
	uint8_t original = 0, changed, found = 0;
	struct run run;

	start_target(0);
	run_open(&run);
	run_want(&run, "tick", COUNTS_TICK, false);
	run_want(&run, "mix_steps", COUNTS_OTHER, false);
	uint64_t address = run_address(&run, "mix_steps") + 1;

	EXPECT_OK(tracee_open(target, &tracee) ?: tracee_read(tracee, address, &original, 1));
	changed = ~original;
	for (int i = 0; i < rounds; i++) {
		EXPECT_OK(tracee_write(tracee, address, &changed, 1) ?: run_install(&run));
		EXPECT(run.refusals == (size_t)i + 1 && run.result.written == 1);
		expect_counting(&run);
		EXPECT_OK(run_uninstall(&run) ?: tracee_read(tracee, address, &found, 1));
		EXPECT(found == changed);
	}
	EXPECT_OK(tracee_write(tracee, address, &original, 1));
	EXPECT(code_is_intact(target));
	tracee_close(tracee);
	run_close(&run);
	end_target();
}

static void expect_refusal(int error, const char *advice)
{
	size_t descriptors = count_descriptors();
	struct run run;

	run_open(&run);
	run_want_usual(&run);
	EXPECT_ERROR(run_install(&run), error);
	char *text = tracee_explain(target, error);

	EXPECT(strstr(text, advice) && code_is_intact(target));
	EXPECT(count_descriptors() == descriptors && !count_mappings("memfd"));
	free(text);
	run_close(&run);
}

void obstacles(int rounds)
{
	for (int i = 0; i < rounds; i++) {
		start_target(0);
		EXPECT_ANSWER("ok", "limit memory");
		expect_refusal(TRACEE_NO_MEMORY, "prlimit");
		end_target();

		start_target(0);
		EXPECT_ANSWER("ok", "limit files");
		expect_refusal(-EMFILE, "open files");
		end_target();

		start_target(2);
		EXPECT(!ptrace(PTRACE_SEIZE, target, NULL, NULL));
		expect_refusal(TRACEE_TRACED, "installer");
		end_target();
	}
}

#define FAIL_FOR(number)                                                                           \
	BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM)

/* As Docker's default profile does, without CAP_SYS_PTRACE. */
static void enter_container(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		FAIL_FOR(SYS_pidfd_getfd),

		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};

	EXPECT(!setgid(NOBODY) && !setuid(NOBODY) && !prctl(PR_SET_DUMPABLE, 1));
	EXPECT(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	EXPECT(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		      &(struct sock_fprog){ ARRAY_SIZE(filter), filter }));
}

/* The pmbpf that is killed has to be the target's parent, for Yama's sake. */
static void orphan_a_target(void)
{
	int ends[2], status;
	struct run run;

	EXPECT(!pipe(ends) && !prctl(PR_SET_CHILD_SUBREAPER, 1));
	int pmbpf = fork();

	if (!pmbpf) {
		start_target(0);
		EXPECT_ANSWER("ok", "outlive");
		run_open(&run);
		run_want_usual(&run);
		EXPECT_OK(guardian_open(run.files.shared_fd, &run.guardian) ?: run_install(&run));
		EXPECT(write(ends[1], &target, sizeof(target)) > 0);
		kill(getpid(), SIGKILL);
	}
	close(ends[1]);
	EXPECT(read(ends[0], &target, sizeof(target)) > 0 && waitpid(pmbpf, NULL, 0) == pmbpf);
	bool is_restored = wait(&status) != target && status == 0 && code_is_intact(target);

	kill(target, SIGKILL);
	EXPECT(is_restored);
}

void unprivileged(int rounds)
{
	enter_container();
	start_target(2);
	for (int i = 0; i < rounds; i++)
		count_once();
	end_target();

	start_target(0);
	EXPECT_ANSWER("ok", "sandbox");
	expect_refusal(TRACEE_FILTERED, "seccomp");
	end_target();
	orphan_a_target();
}
