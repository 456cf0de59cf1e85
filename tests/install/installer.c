/*
 * usage: installer SCENARIO [ROUNDS]
 *
 * Drives install.h and guardian.h against tests/targets/busy.c, with a hook that only counts. It
 * exits with 0 if all is as it should be. tests/e2e/install.bats says what each scenario shows.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include <sys/wait.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/system.h"
#include "rig.h"
#include "scenarios.h"

#define TIME_LIMIT_SECONDS 140
#ifdef __x86_64__
#define STEP_BYTES 3
#else
#define STEP_BYTES 4
#endif

static void attaches(int rounds)
{
	start_target(8);
	EXPECT_ANSWER("ok", "churn");
	size_t descriptors = count_descriptors();

	for (int i = 0; i < rounds; i++) {
		struct run run;

		run_open(&run);
		run_want_usual(&run);
		if (i % 2)
			run_want_library(&run, 1 + (size_t)i % 40);
		EXPECT_OK(run_install(&run));
		expect_counting(&run);
		EXPECT(!run.refusals && !code_is_intact(target));
		EXPECT_OK(run_uninstall(&run));
		EXPECT(code_is_intact(target));
		run_close(&run);
	}
	EXPECT_ANSWER("intact", "code");
	EXPECT(count_descriptors() == descriptors && !count_mappings("rwx"));
	end_target();
}

static void no_growth(int rounds)
{
	start_target(0);
	attach_and_detach();
	long size = status_number("VmSize:"), resident = status_number("RssAnon:");
	size_t mappings = count_mappings("");

	for (int i = 0; i < rounds; i++)
		attach_and_detach();
	EXPECT(status_number("VmSize:") == size && status_number("RssAnon:") <= resident);
	EXPECT(count_mappings("") == mappings && !count_mappings("memfd"));
	end_target();
}

static void changes(int rounds)
{
	struct run run;

	start_target(4);
	run_open(&run);
	for (int i = 0; i < rounds; i++) {
		run_want_nothing(&run);
		run_want(&run, "tick", COUNTS_TICK, false);
		run_want_bytes(&run, "mix_steps", i % 4 * STEP_BYTES, (i % 4 + 2) * STEP_BYTES);
		EXPECT_OK(run_install(&run));
		EXPECT(run.result.written == (i ? 1 : 2) && run.result.restored == !!i);
		expect_counting(&run);
		EXPECT_OK(run_install(&run));
		EXPECT(!run.result.paused_ns && !run.result.written && run.result.hook_address);
	}
	run_want_nothing(&run);
	EXPECT_OK(run_install(&run));
	EXPECT(code_is_intact(target) && run.fresh_starts == 1);
	run_close(&run);
	end_target();
}

static void resume(void)
{
	EXPECT_ANSWER("ok", "resume");
	EXPECT_ANSWER("ok", "check");
}

/* Of the two threads, one has a signal stack.
 */
static void frame_in_window(int rounds)
{
	struct run run;

	start_target(2);
	run_open(&run);
	run_want_bytes(&run, "mix_steps", 0, 6 * STEP_BYTES);
	for (int i = 0; i < rounds; i++) {
		EXPECT_ANSWER("ok", "stall");
		EXPECT_OK(run_install(&run));
		uint64_t before = run.counts[COUNTS_OTHER];

		resume();
		EXPECT(run.counts[COUNTS_OTHER] > before);
		EXPECT_OK(run_uninstall(&run));
	}
	run_close(&run);
	end_target();
}

/* The thread's way back is to the third step, which the second window's jump covers. */
static void thread_in_hook(int rounds)
{
	struct run first, second;

	start_target(2);
	run_open(&first);
	run_open(&second);
	run_want_bytes(&second, "mix_steps", STEP_BYTES, 3 * STEP_BYTES);
	for (int i = 0; i < rounds; i++) {
		struct run *next = i % 2 ? &first : &second;

		run_want_nothing(&first);
		run_want_bytes(&first, "mix_steps", 0, 2 * STEP_BYTES);
		EXPECT_OK(run_install(&first));
		uint64_t hook = first.result.hook_address;

		EXPECT_ANSWER("ok", "park %" PRIu64 " %" PRIu64, hook,
			      hook + first.files.code_size);
		if (next == &second)
			EXPECT_OK(run_uninstall(&first));
		run_want_nothing(&first);
		run_want_bytes(&first, "mix_steps", STEP_BYTES, 3 * STEP_BYTES);
		EXPECT_OK(run_install(next));
		EXPECT((next->result.hook_address == hook) == (next == &first));
		resume();
		EXPECT_OK(run_uninstall(next));
	}
	EXPECT(code_is_intact(target));
	run_close(&first);
	run_close(&second);
	end_target();
}

static void waits(int rounds)
{
	start_target(0);
	EXPECT_ANSWER("ok", "wait");
	for (int i = 0; i < rounds; i++) {
		struct run run;

		run_open(&run);
		run_want_usual(&run);
		await_sleep();
		EXPECT_OK(run_install(&run));
		await_sleep();
		EXPECT_OK(run_uninstall(&run));
		run_close(&run);
	}
	EXPECT_ANSWER("ok", "wake");
	end_target();
}

static bool is_in_call_to_read(void)
{
	char *channel = system_line("", "/proc/%d/wchan", target);
	bool reads = channel && strstr(channel, "pipe_read");

	free(channel);
	return reads;
}

/* A sleep that began anew at each stop would never end. */
static void sleeps(int milliseconds)
{
	start_target(0);
	EXPECT_ANSWER("ok", "nap %d", milliseconds);
	do {
		attach_and_detach();
		await_sleep();
	} while (!is_in_call_to_read());
	EXPECT(strtol(hear(), NULL, 10) >= milliseconds);
	end_target();
}

static void signal_in_stop(int rounds)
{
	start_target(0);
	for (int i = 0; i < rounds; i++) {
		struct run run;

		run_open(&run);
		run_want_usual(&run);
		run.signal_in_stop = SIGUSR1;
		EXPECT_ANSWER("ok", "pause");
		await_sleep();
		EXPECT_OK(run_install(&run));
		EXPECT(!strcmp(hear(), "interrupted"));
		EXPECT_OK(run_uninstall(&run));
		run_close(&run);
	}
	end_target();
}

static void registers(int rounds)
{
	start_target(0);
	EXPECT_ANSWER("ok", "hold");
	for (int i = 0; i < rounds; i++)
		attach_and_detach();
	kill(target, SIGUSR1);
	EXPECT(!strcmp(hear(), "kept"));
	end_target();
}

static void group_stop(int rounds)
{
	int status;

	start_target(2);
	for (int i = 0; i < rounds; i++) {
		kill(target, SIGSTOP);
		EXPECT(waitpid(target, &status, WUNTRACED) == target && WIFSTOPPED(status));
		attach_and_detach();
		await_state('T');
		kill(target, SIGCONT);
		EXPECT_ANSWER("ok", "check");
	}
	end_target();
}

static void leader_exit(int rounds)
{
	start_target(2);
	EXPECT_ANSWER("ok", "leader-exit");
	for (int i = 0; i < rounds; i++)
		count_once();
	EXPECT_ANSWER("intact", "code");
	end_target();
}

static void in_vfork(int rounds)
{
	start_target(0);
	EXPECT_ANSWER("ok", "vfork");
	for (int i = 0; i < rounds; i++)
		count_once();
	size_t count;
	int *children = procfs_children(target, &count);
	struct run run;

	run_open(&run);
	run_want_usual(&run);
	EXPECT_OK(run_install(&run));
	EXPECT(count == 1 && !uninstall(*children, run.files.shared_fd));
	expect_counting(&run);
	run_close(&run);
	free(children);
	EXPECT_ANSWER("ok", "unvfork");
	end_target();
}

static void sandboxed(int rounds)
{
	start_target(0);
	EXPECT_ANSWER("ok", "wait");
	await_sleep();
	EXPECT_ANSWER("ok", "sandbox");
	EXPECT_ANSWER("ok", "nap 300");
	for (int i = 0; i < rounds; i++) {
		await_sleep();
		attach_and_detach();
	}
	EXPECT(strtol(hear(), NULL, 10) >= 300);
	count_once();
	EXPECT(!count_mappings("memfd"));
	end_target();
}

static void isolated(int rounds)
{
	start_target(0);
	target = (int)strtol(ask("isolate"), NULL, 10);
	size_t descriptors = count_descriptors();

	for (int i = 0; i < rounds; i++)
		count_once();
	EXPECT(count_descriptors() == descriptors && code_is_intact(target));
	end_target();
}

static void locked(int rounds)
{
	start_target(0);
	EXPECT_ANSWER("ok", "lock");
	/* Kernels before 6.3 do not know it. */
	ask("deny-write-execute");
	long resident_kb = status_number("VmRSS:");

	for (int i = 0; i < rounds; i++)
		count_once();
	EXPECT(status_number("VmHWM:") < resident_kb + 4096);
	end_target();
}

static void reloads(int rounds)
{
	char *path = beside("libstride.so");
	struct run run;

	start_target(0);
	ask("load %s", path);
	run_open(&run);
	run_want(&run, "stride", COUNTS_TICK, false);
	for (int i = 0; i < rounds; i++) {
		EXPECT_OK(run_install(&run));
		EXPECT(run.result.written == 1);
		EXPECT(strtol(ask("load %s", path), NULL, 10) > 0);
		EXPECT(run.counts[COUNTS_TICK] == 100 * (uint64_t)(i + 1));
		EXPECT_ANSWER("ok", "unload");
		EXPECT_ANSWER("ok", "unload");
		EXPECT_OK(run_install(&run));
		EXPECT(!run.result.paused_ns && !run.refusals);
		ask("load %s", path);
	}
	EXPECT_OK(run_uninstall(&run));
	EXPECT_ANSWER("intact", "code");
	run_close(&run);
	free(path);
	end_target();
}

static void execs(int rounds)
{
	char *path = beside("busy");
	struct tracee *tracee;
	struct run run;

	start_target(2);
	EXPECT_OK(tracee_open(target, &tracee) ?: tracee_expect_exec(tracee, target));
	tracee_close(tracee);
	for (int i = 0; i < 2 * rounds; i++) {
		int tid = (int)strtol(ask("exec %s", i % 2 ? path : "/"), NULL, 10);

		EXPECT_OK(tracee_open(target, &tracee));
		EXPECT_OK(tracee_expect_exec(tracee, tid));
		tgkill(target, tid, SIGUSR1);
		EXPECT_ERROR(tracee_await_exec(tracee), i % 2 ? 0 : -ENOEXEC);
		run_open(&run);
		run_want(&run, "main", COUNTS_TICK, false);
		EXPECT_OK(run_install_in(&run, tracee));
		tracee_close(tracee);
		EXPECT(i % 2 || !strcmp(hear(), "failed"));
		EXPECT_ANSWER("ok", "check");
		EXPECT(run.counts[COUNTS_TICK] == (uint64_t)i % 2);
		run_close(&run);
	}
	free(path);
	end_target();
}

/* For the manual, and no test. */
static void pauses(int rounds)
{
	struct run run;

	start_target(16);
	run_open(&run);
	run_want_library(&run, 280);
	for (int i = 0; i < rounds; i++) {
		EXPECT_OK(run_install(&run));
		printf("%zu windows: %.2f ms\n", run.result.written,
		       (double)run.result.paused_ns / NS_PER_MS);
		EXPECT_OK(run_uninstall(&run));
	}
	run_close(&run);
	end_target();
}

static const struct {
	const char *name;
	void (*play)(int rounds);
	int rounds;
} scenarios[] = {
	{ "attaches", attaches, 10 },
	{ "no-growth", no_growth, 20 },
	{ "changes", changes, 20 },
	{ "frame-in-window", frame_in_window, 4 },
	{ "thread-in-hook", thread_in_hook, 4 },
	{ "waits", waits, 3 },
	{ "sleeps", sleeps, 500 },
	{ "signal-in-stop", signal_in_stop, 2 },
	{ "registers", registers, 10 },
	{ "group-stop", group_stop, 3 },
	{ "leader-exit", leader_exit, 3 },
	{ "vfork", in_vfork, 10 },
	{ "sandboxed", sandboxed, 2 },
	{ "isolated", isolated, 2 },
	{ "locked", locked, 2 },
	{ "reloads", reloads, 3 },
	{ "execs", execs, 2 },
	{ "pauses", pauses, 11 },
	{ "kills", kills, 10 },
	{ "kills-unguarded", kills_unguarded, 10 },
	{ "kills-sandboxed", kills_sandboxed, 30 },
	{ "kills-in-stub", kills_in_stub, 3 },
	{ "guardian", guardian_outlives, 1 },
	{ "rival", rival, 1 },
	{ "foreign-bytes", foreign_bytes, 1 },
	{ "obstacles", obstacles, 1 },
	{ "unprivileged", unprivileged, 2 },
};

int main(int argc, char **argv)
{
	alarm(argc > 2 ? 0 : TIME_LIMIT_SECONDS);
	signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(scenarios); i++) {
		if (strcmp(argv[1], scenarios[i].name) != 0)
			continue;
		scenarios[i].play(argc > 2 ? (int)strtol(argv[2], NULL, 10) : scenarios[i].rounds);
		return EXIT_SUCCESS;
	}
	fputs("usage: installer SCENARIO [ROUNDS]\n", stderr);
	return 2;
}
