#include "target/launch_environment.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "core/rights.h"

static const int changed_signals[CHANGED_SIGNAL_COUNT] = { SIGPIPE, SIGCHLD, SIGXFSZ,
							   SIGBUS,  SIGUSR1, SIGUSR2 };

void launch_environment_save(struct launch_environment *environment)
{
	*environment = (struct launch_environment){ 0 };
	sigprocmask(SIG_BLOCK, NULL, &environment->blocked);
	for (size_t i = 0; i < CHANGED_SIGNAL_COUNT; i++)
		sigaction(changed_signals[i], NULL, &environment->actions[i]);
	getrlimit(RLIMIT_NOFILE, &environment->files);
}

int launch_environment_restore(const struct launch_environment *environment)
{
	for (size_t i = 0; i < CHANGED_SIGNAL_COUNT; i++) {
		/* This discards one that was sent by name, while the child still had pmbpf's. */
		signal(changed_signals[i], SIG_IGN);
		sigaction(changed_signals[i], &environment->actions[i], NULL);
	}
	setrlimit(RLIMIT_NOFILE, &environment->files);
	sigprocmask(SIG_SETMASK, &environment->blocked, NULL);
	if (environment->hides_terminal && isatty(STDIN_FILENO) &&
	    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0)
		return errno;
	return -rights_become_invoker();
}
