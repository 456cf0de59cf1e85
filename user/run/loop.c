#include "run/loop.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/signals.h"
#include "core/system.h"
#include "target/witness.h"

/* After a signal, a launched program gets this long to end before the report comes anyway. */
#define GRACE_NS NS_PER_SECOND
/* A signal that the program gets within these times of pmbpf is taken for the same one. */
#define SAME_SIGNAL_BEFORE_NS (200 * NS_PER_MS)
#define SAME_SIGNAL_AFTER_NS (20 * NS_PER_MS)

enum source {
	SOURCE_TARGETS = MEASUREMENT_FDS, /* the measurement's come first */
	SOURCE_SIGNALS,
	SOURCE_KEYS,
	SOURCE_SCRAPES,
	SOURCE_REPORT,
	SOURCE_COUNT,
};

struct loop {
	struct measurement *measurement;
	struct outputs *outputs;
	int signal_fd;
	uint64_t tick_at_ns, finish_at_ns, forward_at_ns; /* 0 for never */
	int sent_signal;     /* the last one that a process, and not the terminal, sent */
	bool leaves_program; /* pmbpf was told to end, and the program will not */
	unsigned ending_signals;
	bool has_failed;
};

int loop_catch_signals(bool minds_terminal)
{
	static const int of_terminal[] = { SIGWINCH, SIGTSTP, SIGCONT };
	sigset_t signals;

	sigemptyset(&signals);
	signals_add_ending(&signals);
	sigaddset(&signals, SIGUSR1);
	sigaddset(&signals, SIGUSR2);
	for (size_t i = 0; minds_terminal && i < ARRAY_SIZE(of_terminal); i++)
		sigaddset(&signals, of_terminal[i]);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);

	/* Between poll and read, the kernel can withdraw the SIGCONT of a timer that is set again.
	 */
	int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return fd < 0 ? log_error(errno, "cannot wait for signals: %s", strerror(errno)) : fd;
}

static bool is_measuring(const struct loop *loop)
{
	return !loop->measurement->has_ended;
}

/* NULL if none was launched, or it has ended. */
static const struct target *running_program(const struct loop *loop)
{
	const struct target *launched = loop->measurement->scope.launched;

	return launched && !launched->has_ended ? launched : NULL;
}

/* A signal to the whole process group has reached the program already, and must not do so twice. */
static void forward_signal(struct loop *loop)
{
	struct measurement *measurement = loop->measurement;

	if (!tracker_saw_signal(&measurement->tracker, loop->sent_signal,
				loop->forward_at_ns - SAME_SIGNAL_BEFORE_NS))
		pidfd_send_signal(measurement->scope.launched->pidfd, loop->sent_signal, NULL, 0);
	loop->forward_at_ns = 0;
}

static void finish(struct loop *loop)
{
	struct scope *scope = &loop->measurement->scope;

	if (loop->forward_at_ns)
		forward_signal(loop);
	if (!is_measuring(loop))
		return;
	/* The tracker's BPF programs are about to go, and with them its sight of signals. */
	if (running_program(loop) && !scope->witness)
		scope->witness = witness_open();
	loop->has_failed |= outputs_finish(loop->outputs, loop->measurement) != 0;
	log_debug("reported");
	measurement_end(loop->measurement);
	log_debug("detached");
}

static void finish_early(struct loop *loop)
{
	finish(loop);
	if (running_program(loop))
		log_note("measuring has ended; waiting for the program to end");
}

/* Probes that could not be kept right are not left in place. */
static void check(struct loop *loop, int error)
{
	if (!error)
		return;
	loop->has_failed = true;
	if (is_measuring(loop))
		finish_early(loop);
}

static void on_request(struct loop *loop, enum screen_request request)
{
	struct measurement *measurement = loop->measurement;
	bool is_reset = request == SCREEN_RESET;

	if (request == SCREEN_QUIT) {
		finish_early(loop);
		return;
	}
	check(loop, is_reset ? measurement_reset(measurement) : measurement_switch(measurement));
	if (is_measuring(loop) && loop->outputs->screen)
		check(loop, outputs_refresh(loop->outputs, measurement));
	else if (is_measuring(loop))
		log_note("%s", is_reset                  ? "reset the figures"
			       : measurement->is_stopped ? "stopped counting"
							 : "started counting");
}

static void on_keys(struct loop *loop)
{
	for (enum screen_request request;
	     loop->outputs->screen && (request = screen_read_keys(loop->outputs->screen));)
		on_request(loop, request);
}

static void on_ending_signal(struct loop *loop, int number, bool is_from_terminal)
{
	const struct target *program = running_program(loop);

	loop->ending_signals++;
	if (!program) {
		finish(loop);
		return;
	}
	loop->finish_at_ns = earlier_deadline(loop->finish_at_ns, monotonic_ns() + GRACE_NS);
	/* The terminal signals the program itself, except that a hang-up goes to the leader alone.
	 */
	if (is_from_terminal && (number != SIGHUP || getsid(0) != getpid())) {
		tracker_saw_signal(&loop->measurement->tracker, number, 0);
		return;
	}
	if (loop->forward_at_ns && number != loop->sent_signal)
		forward_signal(loop);
	loop->leaves_program =
		(loop->sent_signal && !is_measuring(loop)) || target_ignores(program, number);
	loop->sent_signal = number;
	loop->forward_at_ns = monotonic_ns() + SAME_SIGNAL_AFTER_NS;
	if (loop->leaves_program || !is_measuring(loop))
		forward_signal(loop);
	if (loop->leaves_program)
		finish(loop);
}

/* While pmbpf is stopped, nobody would hold the probes to their limit, or answer a hook. */
static void on_terminal_signal(struct loop *loop, int number)
{
	struct measurement *measurement = loop->measurement;
	bool must_pause = number == SIGTSTP &&
			  engine_needs_watchdog(&measurement->options->engine) &&
			  !measurement->is_stopped;

	if (must_pause)
		check(loop, measurement_switch(measurement));
	if (loop->outputs->screen)
		screen_signal(loop->outputs->screen, number);
	else if (number == SIGTSTP)
		raise(SIGSTOP);
	if (must_pause && is_measuring(loop))
		check(loop, measurement_switch(measurement));
}

static void on_signal(struct loop *loop)
{
	struct signalfd_siginfo info;

	if (read(loop->signal_fd, &info, sizeof(info)) != sizeof(info))
		return;
	int number = (int)info.ssi_signo;

	if (number == SIGUSR1 || number == SIGUSR2) {
		if (is_measuring(loop))
			on_request(loop, number == SIGUSR1 ? SCREEN_SWITCH : SCREEN_RESET);
	} else if (number == SIGWINCH || number == SIGTSTP || number == SIGCONT) {
		on_terminal_signal(loop, number);
	} else {
		on_ending_signal(loop, number, info.ssi_code == SI_KERNEL);
	}
}

static uint64_t deadline_ns(const struct loop *loop)
{
	if (!is_measuring(loop))
		return 0;
	return earlier_deadline(
		earlier_deadline(loop->tick_at_ns, loop->finish_at_ns),
		earlier_deadline(loop->forward_at_ns, measurement_deadline_ns(loop->measurement)));
}

static void on_timer(struct loop *loop, uint64_t now_ns)
{
	uint64_t interval_ns = outputs_interval_ns(loop->outputs);

	if (loop->forward_at_ns && now_ns >= loop->forward_at_ns)
		forward_signal(loop);
	if (loop->finish_at_ns && now_ns >= loop->finish_at_ns) {
		finish_early(loop);
		return;
	}
	check(loop, measurement_timer(loop->measurement));
	if (is_measuring(loop) && loop->tick_at_ns && now_ns >= loop->tick_at_ns) {
		loop->tick_at_ns += ((now_ns - loop->tick_at_ns) / interval_ns + 1) * interval_ns;
		check(loop, outputs_tick(loop->outputs, loop->measurement));
	}
}

/* Whatever has woken the loop, a module's file may have changed, and must not be read then. */
static void on_processes(struct loop *loop, bool has_target_ended)
{
	struct measurement *measurement = loop->measurement;

	if (has_target_ended)
		scope_reap(&measurement->scope);
	if (is_measuring(loop))
		check(loop, measurement_drain(measurement));
	check(loop, outputs_flush(loop->outputs));
	if (!scope_has_ended(&measurement->scope))
		return;
	if (!tracker_has_children(&measurement->tracker))
		finish(loop);
	else if (has_target_ended && !loop->finish_at_ns)
		log_note("the target has ended; measuring its children until they do, or Ctrl-C");
}

static void await(const struct loop *loop, struct pollfd *sources)
{
	const struct measurement *measurement = loop->measurement;
	const struct outputs *outputs = loop->outputs;
	int fds[SOURCE_COUNT] = {
		[SOURCE_TARGETS] = measurement->scope.fd,
		[SOURCE_SIGNALS] = loop->signal_fd,
		[SOURCE_KEYS] = outputs->screen ? screen_fd(outputs->screen) : -1,
		[SOURCE_SCRAPES] = outputs->metrics ? metrics_fd(outputs->metrics) : -1,
		[SOURCE_REPORT] = outputs_fd(outputs),
	};
	uint64_t at_ns = deadline_ns(loop), now_ns = monotonic_ns();
	struct timespec wait = timespec_from_ns(at_ns > now_ns ? at_ns - now_ns : 0);

	measurement_fds(measurement, fds);
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		sources[i] = (struct pollfd){ fds[i], POLLIN, 0 };
	ppoll(sources, SOURCE_COUNT, at_ns ? &wait : NULL, NULL);
}

/* Any step may end the measurement, and so close the sources of the later ones. */
static void turn(struct loop *loop)
{
	struct measurement *measurement = loop->measurement;
	struct pollfd sources[SOURCE_COUNT];

	await(loop, sources);
	on_processes(loop, sources[SOURCE_TARGETS].revents);
	if (sources[SOURCE_SIGNALS].revents)
		on_signal(loop);
	if (sources[SOURCE_KEYS].revents)
		on_keys(loop);
	if (sources[SOURCE_SCRAPES].revents && loop->outputs->metrics)
		check(loop, outputs_answer_scrape(loop->outputs, measurement));
	if (sources[SOURCE_REPORT].revents)
		check(loop, outputs_attend(loop->outputs));

	uint64_t at_ns = deadline_ns(loop), now_ns = monotonic_ns();
	if (at_ns && now_ns >= at_ns)
		on_timer(loop, now_ns);
}

static void greet(const struct loop *loop)
{
	const struct measurement *measurement = loop->measurement;
	const struct run_options *options = measurement->options;

	if (options->live)
		return;
	if (options->engine.paused)
		log_note("not counting yet; `kill -USR1 %d` starts and stops, and -USR2 resets",
			 getpid());
	else if (!measurement->scope.launched && !options->duration_ns && isatty(STDERR_FILENO))
		log_note("measuring; Ctrl-C prints the report");
}

struct loop_end loop_run(struct measurement *measurement, struct outputs *outputs, int signal_fd)
{
	const struct target *launched = measurement->scope.launched;
	uint64_t start_ns = measurement->start_ns, interval_ns = outputs_interval_ns(outputs);
	uint64_t duration_ns = measurement->options->duration_ns;
	struct loop loop = {
		.measurement = measurement,
		.outputs = outputs,
		.signal_fd = signal_fd,
		.tick_at_ns = interval_ns ? start_ns + interval_ns : 0,
		.finish_at_ns = duration_ns ? start_ns + duration_ns : 0,
	};

	greet(&loop);
	check(&loop, outputs_refresh(outputs, measurement));
	while (is_measuring(&loop) || (running_program(&loop) && !loop.leaves_program))
		turn(&loop);

	struct loop_end end = { .ending_signals = loop.ending_signals };
	if (loop.has_failed)
		end.status = EXIT_PMBPF_ERROR;
	else if (launched)
		end.status = launched->has_ended ? launched->exit_status : 128 + loop.sent_signal;
	return end;
}
