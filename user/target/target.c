#include "target/target.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/rights.h"
#include "core/system.h"
#include "target/procfs.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

static int check_runnable(const char *path)
{
	struct stat status;
	int error = rights_stat(path, &status);

	if (error)
		return -error;
	if (S_ISDIR(status.st_mode))
		return EISDIR;
	return S_ISREG(status.st_mode) && rights_access(path, X_OK) == 0 ? 0 : EACCES;
}

static int search_path(const char *name, char **path, bool *has_closed_folder)
{
	const char *folders = getenv("PATH");
	int error = ENOENT;

	for (folders = folders ? folders : DEFAULT_PATH;; folders++) {
		int length = (int)strcspn(folders, ":");

		*path = alloc_printf("%.*s%s%s", length, folders, length ? "/" : "./", name);
		int problem = check_runnable(*path);
		if (!problem)
			return 0;
		/* Root's PATH may hold folders that are closed to the user, who finds nothing
		 * there. */
		if (problem == EACCES && (!rights_have_invoker() || !rights_access(*path, F_OK)))
			error = problem;
		else if (problem == EACCES)
			*has_closed_folder = true;
		free(*path);
		folders += length;
		if (!*folders)
			return error;
	}
}

static const char *advice_to_run(const char *name, int error)
{
	if (*rights_advice(error))
		return " for the user who ran sudo; --keep-root runs it as root";
	if (error == EACCES)
		return "; is it executable?";
	return error == ENOENT && !rights_access(name, F_OK) ? " (its interpreter is missing)" : "";
}

static int fail_to_run(const char *name, int error, int *exit_status)
{
	*exit_status = error == ENOENT || error == ENOTDIR ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	return log_error(error, "cannot run %s: %s%s", name, strerror(error),
			 advice_to_run(name, error));
}

int target_find_program(const char *name, char **path, int *exit_status)
{
	bool has_closed_folder = false;
	int error = strchr(name, '/') ? check_runnable(name)
				      : search_path(name, path, &has_closed_folder);

	if (error == ENOENT && !strchr(name, '/')) {
		*exit_status = EXIT_NOT_FOUND;
		log_error(error, "%s: command not found%s", name,
			  !rights_access(name, F_OK) ? "; for the file here, put ./ before it"
			  : has_closed_folder        ? rights_advice(EACCES)
						     : "");
	} else if (error) {
		fail_to_run(name, error, exit_status);
	}
	if (error) {
		*path = NULL;
		return -ENOENT;
	}
	if (strchr(name, '/'))
		*path = alloc_string(name);
	return 0;
}

static _Noreturn void wait_and_exec(int gate_fd, const char *path, char *const *argv,
				    const struct launch_environment *environment)
{
	char go;

	if (TEMP_FAILURE_RETRY(read(gate_fd, &go, 1)) == 1) {
		int error = launch_environment_restore(environment);

		if (!error && execv(path, argv))
			error = errno;
		send(gate_fd, &error, sizeof(error), MSG_NOSIGNAL);
	}
	_exit(EXIT_PMBPF_ERROR);
}

int target_launch(char *const *argv, const struct launch_environment *environment,
		  struct target *target)
{
	int gate[2];

	*target = (struct target){ .pidfd = -1, .gate_fd = -1, .exit_status = EXIT_PMBPF_ERROR };
	int error = target_find_program(argv[0], &target->path, &target->exit_status);
	if (error)
		return error;
	for (char *const *argument = argv; *argument; argument++)
		*ARRAY_APPEND(target->command, target->command_count) = alloc_string(*argument);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate))
		return log_error(errno, "cannot start %s: %s", argv[0], strerror(errno));
	target->pid = fork();
	if (target->pid == 0) {
		close(gate[0]);
		wait_and_exec(gate[1], target->path, argv, environment);
	}
	error = errno;
	target->gate_fd = gate[0];
	close(gate[1]);
	if (target->pid < 0)
		return log_error(error, "cannot start %s: %s", argv[0], strerror(error));
	/* Ignored, it would take the program's exit status with it. */
	signal(SIGCHLD, SIG_DFL);
	target->pidfd = pidfd_open(target->pid, 0);
	if (target->pidfd < 0)
		return log_error(errno, "cannot watch a process (pidfd_open, Linux 5.3): %s",
				 strerror(errno));
	return 0;
}

int target_start(struct target *target)
{
	int error = 0;

	/* The other end closes at the exec, or reports why there was none. */
	if (send(target->gate_fd, "", 1, MSG_NOSIGNAL) == 1 &&
	    TEMP_FAILURE_RETRY(read(target->gate_fd, &error, sizeof(error))) == sizeof(error))
		return fail_to_run(target->path, error, &target->exit_status);
	close(target->gate_fd);
	target->gate_fd = -1;
	return 0;
}

static void read_command(const struct procfs *procfs, struct target *target)
{
	char *path = alloc_printf("/proc/%d/cmdline", procfs->id), *argument = NULL;
	FILE *file = fopen(path, "re");
	size_t capacity = 0;

	while (file && getdelim(&argument, &capacity, '\0', file) > 0) {
		if (*argument)
			*ARRAY_APPEND(target->command, target->command_count) =
				alloc_string(argument);
	}
	if (file)
		fclose(file);
	free(argument);
	free(path);
}

int target_attach(int pid, struct target *target)
{
	struct procfs procfs;

	*target = (struct target){ .pid = pid,
				   .pidfd = pidfd_open(pid, 0),
				   .gate_fd = -1,
				   .exit_status = EXIT_PMBPF_ERROR };
	if (target->pidfd < 0) {
		int error = errno;
		long long group =
			system_number(system_line("Tgid:", "/proc/%d/status", pid), 10, pid);

		if (group != pid)
			return log_error(error,
					 "%d is a thread; attach to its process with -p %lld, "
					 "and add --by thread",
					 pid, group);
		if (error == ESRCH)
			return log_error(error, "no process has the id %d; `pgrep NAME` finds one",
					 pid);
		return log_error(error, "cannot attach to process %d: %s", pid, strerror(error));
	}
	if (pid == getpid())
		return log_error(EINVAL, "process %d is pmbpf itself", pid);
	int error = procfs_open(pid, &procfs);
	if (error == -EACCES || error == -EPERM)
		return log_error(-error,
				 "cannot look into process %d: run pmbpf as root (sudo), or "
				 "with CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE",
				 pid);
	if (error)
		return log_error(-error,
				 "process %d runs no program: it has exited, or is a kernel thread",
				 pid);
	read_command(&procfs, target);
	procfs_close(&procfs);
	return 0;
}

bool target_ignores(const struct target *target, int signal_number)
{
	return procfs_signals(target->pid, "SigIgn:") >> (signal_number - 1) & 1;
}

void target_reap(struct target *target)
{
	int status;

	target->has_ended = true;
	if (target->path && TEMP_FAILURE_RETRY(waitpid(target->pid, &status, 0)) > 0)
		target->exit_status =
			WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void target_close(struct target *target)
{
	if (target->gate_fd >= 0) {
		close(target->gate_fd);
		if (target->pid > 0 && !target->has_ended)
			waitpid(target->pid, NULL, 0);
	}
	if (target->pidfd >= 0)
		close(target->pidfd);
	for (size_t i = 0; i < target->command_count; i++)
		free(target->command[i]);
	free(target->command);
	free(target->path);
}
