#include "target/witness.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/alloc.h"
#include "target/procfs.h"

/* Not a fork of pmbpf, which `pkill pmbpf` would signal too. It ends when its pipe closes. */
#define PROGRAM "/bin/cat"

struct witness {
	int pid; /* 0 if it could not be started, and then it sees nothing */
	int pipe_fd;
	uint64_t seen; /* by its forerunners */
};

static void start(struct witness *witness)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t all;
	int ends[2];

	witness->pid = 0;
	if (pipe2(ends, O_CLOEXEC))
		return;
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, ends[0], STDIN_FILENO);
	if (posix_spawn(&witness->pid, PROGRAM, &files, &attributes,
			(char *[]){ (char[]){ "cat" }, NULL }, (char *[]){ NULL })) {
		witness->pid = 0;
		close(ends[1]);
	}
	witness->pipe_fd = ends[1];
	close(ends[0]);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
}

static void stop(const struct witness *witness)
{
	if (!witness->pid)
		return;
	kill(witness->pid, SIGKILL);
	waitpid(witness->pid, NULL, 0);
	close(witness->pipe_fd);
}

struct witness *witness_open(void)
{
	struct witness *witness = alloc_zeroed(1, sizeof(*witness));

	start(witness);
	return witness;
}

void witness_close(struct witness *witness)
{
	if (witness)
		stop(witness);
	free(witness);
}

/* A pending signal cannot be taken back, so the next one needs a new process. */
bool witness_saw(struct witness *witness, int pid, int number)
{
	struct witness former = *witness;
	uint64_t bit = 1ULL << (number - 1);

	start(witness);
	uint64_t seen = former.seen | (former.pid ? procfs_signals(former.pid, "ShdPnd:") : 0);

	stop(&former);
	witness->seen = seen & ~bit;
	return seen & bit && getpgid(pid) == getpgrp();
}
