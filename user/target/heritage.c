#include "target/heritage.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "core/rights.h"

static const int changed_signals[CHANGED_SIGNAL_COUNT] = { SIGPIPE, SIGCHLD, SIGXFSZ,
							   SIGBUS,  SIGUSR1, SIGUSR2 };

void heritage_save(struct heritage *heritage)
{
	*heritage = (struct heritage){ 0 };
	sigprocmask(SIG_BLOCK, NULL, &heritage->blocked);
	for (size_t i = 0; i < CHANGED_SIGNAL_COUNT; i++)
		sigaction(changed_signals[i], NULL, &heritage->actions[i]);
	getrlimit(RLIMIT_NOFILE, &heritage->files);
}

int heritage_restore(const struct heritage *heritage)
{
	for (size_t i = 0; i < CHANGED_SIGNAL_COUNT; i++) {
		/* This discards one that was sent by name, while the child still had pmbpf's. */
		signal(changed_signals[i], SIG_IGN);
		sigaction(changed_signals[i], &heritage->actions[i], NULL);
	}
	setrlimit(RLIMIT_NOFILE, &heritage->files);
	sigprocmask(SIG_SETMASK, &heritage->blocked, NULL);
	if (heritage->hides_terminal && isatty(STDIN_FILENO) &&
	    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0)
		return errno;
	return -rights_become_invoker();
}
