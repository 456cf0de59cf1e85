/* The signals that ask pmbpf to end. All in the header, as libpmbpf must not import sigaction(). */
#pragma once

#include <signal.h>
#include <stddef.h>
#include <sys/signalfd.h>

static inline void signals_add_ending(sigset_t *signals)
{
	struct sigaction hangup;

	sigaddset(signals, SIGINT);
	sigaddset(signals, SIGTERM);
	sigaddset(signals, SIGQUIT);
	/* A shell ignores SIGINT for any background job, but SIGHUP only when told to. */
	if (sigaction(SIGHUP, NULL, &hangup) || hangup.sa_handler != SIG_IGN)
		sigaddset(signals, SIGHUP);
}

/* A descriptor that is readable while one of them is blocked and pending. The caller closes it. */
static inline int signals_watch_ending(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	signals_add_ending(&signals);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}
