#include "target/heritage.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"

static int parse_id(const char *variable, unsigned *id)
{
	const char *text = getenv(variable);
	char *end = NULL;
	long long number = text ? strtoll(text, &end, 10) : -1;

	/* All ones would leave the id as it is. */
	if (number < 0 || number >= UINT_MAX || end == text || *end)
		return log_error(EINVAL,
				 "cannot tell who ran sudo, as %s is '%s'; --keep-root runs the "
				 "program as root",
				 variable, text ? text : "");
	*id = (unsigned)number;
	return 0;
}

static int find_invoker(struct heritage *heritage)
{
	int error = parse_id("SUDO_UID", &heritage->user);

	if (error || !heritage->user)
		return error;
	error = parse_id("SUDO_GID", &heritage->group);
	if (error)
		return error;
	heritage->has_user = true;

	const struct passwd *account = getpwuid(heritage->user);
	if (!account)
		return 0;
	heritage->name = alloc_string(account->pw_name);
	heritage->home = alloc_string(account->pw_dir);
	heritage->groups = alloc_zeroed(NGROUPS_MAX, sizeof(gid_t));
	heritage->group_count = NGROUPS_MAX;
	if (getgrouplist(heritage->name, heritage->group, heritage->groups,
			 &heritage->group_count) < 0)
		heritage->group_count = NGROUPS_MAX;
	return 0;
}

int heritage_save(bool keep_root, struct heritage *heritage)
{
	*heritage = (struct heritage){ 0 };
	sigprocmask(SIG_BLOCK, NULL, &heritage->blocked);
	sigaction(SIGPIPE, NULL, &heritage->on_pipe);
	sigaction(SIGCHLD, NULL, &heritage->on_child);
	getrlimit(RLIMIT_NOFILE, &heritage->files);
	return keep_root || getuid() || !getenv("SUDO_UID") ? 0 : find_invoker(heritage);
}

static int become_invoker(const struct heritage *heritage)
{
	if (setgroups((size_t)heritage->group_count, heritage->groups) ||
	    setresgid(heritage->group, heritage->group, heritage->group) ||
	    setresuid(heritage->user, heritage->user, heritage->user))
		return errno;
	/* sudo has set these for root. */
	if (heritage->name &&
	    (setenv("HOME", heritage->home, true) || setenv("USER", heritage->name, true) ||
	     setenv("LOGNAME", heritage->name, true)))
		return errno;
	return 0;
}

int heritage_restore(const struct heritage *heritage)
{
	sigaction(SIGPIPE, &heritage->on_pipe, NULL);
	sigaction(SIGCHLD, &heritage->on_child, NULL);
	setrlimit(RLIMIT_NOFILE, &heritage->files);
	sigprocmask(SIG_SETMASK, &heritage->blocked, NULL);
	if (heritage->hides_terminal && isatty(STDIN_FILENO) &&
	    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0)
		return errno;
	return heritage->has_user ? become_invoker(heritage) : 0;
}

void heritage_free(struct heritage *heritage)
{
	free(heritage->groups);
	free(heritage->name);
	free(heritage->home);
}
