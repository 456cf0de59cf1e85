/* The event loop: the target's end, signals, notices from the kernel side, and one timer. */
#include "run/run.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/system.h"
#include "run/measurement.h"

/* After a signal, a launched program gets this long to end before the report comes anyway. */
#define GRACE_NS NS_PER_SECOND
/* A signal that the program gets within these times of pmbpf is taken for the same one. */
#define SAME_SIGNAL_BEFORE_NS (200 * NS_PER_MS)
#define SAME_SIGNAL_AFTER_NS (20 * NS_PER_MS)

struct loop {
	struct measurement *measurement;
	int signal_fd, timer_fd;
	uint64_t report_at_ns, finish_at_ns, forward_at_ns; /* 0 for never */
	int sent_signal;     /* the last one that a process, and not the terminal, sent */
	bool leaves_program; /* pmbpf was told to end, and the program will not */
	bool has_failed;
};

static int catch_signals(void)
{
	struct sigaction hangup;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGQUIT);
	/* A shell ignores SIGINT for any background job, but SIGHUP only when told to. */
	if (sigaction(SIGHUP, NULL, &hangup) || hangup.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* Each CPU's counters, each module, and on older kernels each probe, take a descriptor. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static bool is_measuring(const struct loop *loop)
{
	return loop->measurement->collector != NULL;
}

/* A signal to the whole process group has reached the program already, and must not do so twice. */
static void forward_signal(struct loop *loop)
{
	const struct measurement *measurement = loop->measurement;

	if (!is_measuring(loop) ||
	    collector_signalled_at_ns(measurement->collector, loop->sent_signal) +
			    SAME_SIGNAL_BEFORE_NS <
		    loop->forward_at_ns)
		pidfd_send_signal(measurement->target.pidfd, loop->sent_signal, NULL, 0);
	loop->forward_at_ns = 0;
}

static void finish(struct loop *loop)
{
	if (loop->forward_at_ns)
		forward_signal(loop);
	if (is_measuring(loop) && measurement_finish(loop->measurement))
		loop->has_failed = true;
}

/* Probes that could not be kept right are not left in place. */
static void check(struct loop *loop, int error)
{
	if (!error)
		return;
	loop->has_failed = true;
	finish(loop);
}

static void on_signal(struct loop *loop)
{
	struct target *target = &loop->measurement->target;
	struct signalfd_siginfo info;

	if (read(loop->signal_fd, &info, sizeof(info)) != sizeof(info))
		return;
	if (!target->path || target->has_ended) {
		finish(loop);
		return;
	}
	loop->finish_at_ns = earlier_deadline(loop->finish_at_ns, monotonic_ns() + GRACE_NS);
	/* The terminal signals the program itself, except that a hang-up goes to the leader alone.
	 */
	int number = (int)info.ssi_signo;
	if (info.ssi_code == SI_KERNEL && (number != SIGHUP || getsid(0) != getpid()))
		return;
	if (loop->forward_at_ns && number != loop->sent_signal)
		forward_signal(loop);
	loop->leaves_program =
		(loop->sent_signal && !is_measuring(loop)) || target_ignores(target, number);
	loop->sent_signal = number;
	loop->forward_at_ns = monotonic_ns() + SAME_SIGNAL_AFTER_NS;
	if (loop->leaves_program || !is_measuring(loop))
		forward_signal(loop);
	if (loop->leaves_program)
		finish(loop);
}

static void on_timer(struct loop *loop)
{
	struct measurement *measurement = loop->measurement;
	uint64_t now_ns = monotonic_ns(), interval_ns = measurement->options->interval_ns;

	if (loop->forward_at_ns && now_ns >= loop->forward_at_ns)
		forward_signal(loop);
	if (loop->finish_at_ns && now_ns >= loop->finish_at_ns) {
		finish(loop);
		if (measurement->target.path && !measurement->target.has_ended)
			log_note("the probes are gone; waiting for the program to end");
		return;
	}
	check(loop, follow_timer(&measurement->follower));
	if (is_measuring(loop) && loop->report_at_ns && now_ns >= loop->report_at_ns) {
		loop->report_at_ns +=
			((now_ns - loop->report_at_ns) / interval_ns + 1) * interval_ns;
		check(loop, measurement_report(measurement));
	}
}

static void set_timer(const struct loop *loop)
{
	uint64_t at_ns = earlier_deadline(
		earlier_deadline(loop->report_at_ns, loop->finish_at_ns),
		earlier_deadline(loop->forward_at_ns,
				 follow_deadline_ns(&loop->measurement->follower)));
	struct itimerspec timer = {
		.it_value = { (time_t)(at_ns / NS_PER_SECOND), (long)(at_ns % NS_PER_SECOND) },
	};

	timerfd_settime(loop->timer_fd, TFD_TIMER_ABSTIME, &timer, NULL);
}

static uint64_t children_left(const struct loop *loop)
{
	const struct measurement *measurement = loop->measurement;

	return is_measuring(loop) && measurement->options->children
		       ? collector_processes(measurement->collector)
		       : 0;
}

static void on_target_end(struct loop *loop)
{
	target_reap(&loop->measurement->target);
	if (children_left(loop) && !loop->finish_at_ns)
		log_note("the target has ended; measuring its children until they do, or Ctrl-C");
}

static void turn(struct loop *loop)
{
	struct measurement *measurement = loop->measurement;
	struct target *target = &measurement->target;
	struct pollfd sources[] = {
		{ is_measuring(loop) ? collector_notice_fd(measurement->collector) : -1, POLLIN,
		  0 },
		{ target->has_ended ? -1 : target->pidfd, POLLIN, 0 },
		{ loop->signal_fd, POLLIN, 0 },
		{ is_measuring(loop) ? loop->timer_fd : -1, POLLIN, 0 },
		{ is_measuring(loop) ? measurement->selection.modules.watch_fd : -1, POLLIN, 0 },
	};

	set_timer(loop);
	if (poll(sources, ARRAY_SIZE(sources), -1) <= 0)
		return;
	if (is_measuring(loop))
		follow_files(&measurement->follower);
	if (sources[0].revents)
		check(loop, follow_notices(&measurement->follower));
	if (sources[1].revents)
		on_target_end(loop);
	if (target->has_ended && !children_left(loop))
		finish(loop);
	if (sources[2].revents)
		on_signal(loop);
	if (sources[3].revents && is_measuring(loop))
		on_timer(loop);
}

static int run_loop(struct loop *loop)
{
	const struct run_options *options = loop->measurement->options;
	const struct target *target = &loop->measurement->target;
	uint64_t start_ns = loop->measurement->start_ns;

	loop->report_at_ns = options->interval_ns ? start_ns + options->interval_ns : 0;
	loop->finish_at_ns = options->duration_ns ? start_ns + options->duration_ns : 0;
	if (!target->path && !options->duration_ns && isatty(STDERR_FILENO))
		log_note("measuring process %d; Ctrl-C prints the report", target->pid);
	while (is_measuring(loop) || (target->path && !target->has_ended && !loop->leaves_program))
		turn(loop);
	if (loop->has_failed)
		return EXIT_PMBPF_ERROR;
	if (!target->path)
		return 0;
	return target->has_ended ? target->exit_status : 128 + loop->sent_signal;
}

int run_measurement(const struct run_options *options)
{
	struct measurement measurement;
	struct loop loop = { .measurement = &measurement, .signal_fd = -1, .timer_fd = -1 };
	int error = measurement_open(options, &measurement);

	if (!error) {
		raise_file_limit();
		loop.signal_fd = catch_signals();
		loop.timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
		if (loop.signal_fd < 0 || loop.timer_fd < 0)
			error = log_error(errno, "cannot wait for signals: %s", strerror(errno));
	}
	if (!error)
		error = measurement_start(&measurement);
	int status = error ? measurement.target.exit_status : run_loop(&loop);

	measurement_close(&measurement);
	if (loop.signal_fd >= 0)
		close(loop.signal_fd);
	if (loop.timer_fd >= 0)
		close(loop.timer_fd);
	return status;
}
