/*
 * The commands that put busy.c into a state that is hard to patch:
 *
 *   wait          starts threads in calls that a stop makes fail, or that have a timeout
 *   wake          ends those calls, and says "ok" if none had ended before
 *   nap MS        answers, sleeps, and says for how many milliseconds, or "interrupted"
 *   pause         answers, and says "interrupted" when a SIGUSR1 ends a call of pause()
 *   hold          answers, spins until a SIGUSR1, and says whether its registers were "kept"
 *   churn         keeps starting threads that end at once
 *   vfork         starts a thread whose child stays in its memory, and keeps calling mix_steps()
 *   unvfork       ends that child
 *   orphan        says the id of a new grandchild whose parent has ended
 *   leader-exit   ends the first thread, and carries on in another
 *   exec PATH     says the id of a new thread, which does so at a SIGUSR1; then perhaps "failed"
 *   outlive       answers, and stays for a minute, even if its parent ends
 *   load PATH     loads a library; says the address of its stride(), which it calls 100 times
 *   unload
 *   sandbox       from now on, seccomp kills it for mapping memory, or for restart_syscall
 *   isolate       becomes another user, in other namespaces, with an empty root
 *   lock          locks all its future memory
 *   deny-write-execute
 *   limit NAME    leaves itself no more "memory", or no more "files"
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "busy.h"

#define LONG_SECONDS 1000
#define NOBODY 65534
#define SET_MDWE 65

enum {
	IN_EPOLL,
	IN_RECV,
	IN_POLL,
	IN_SIGTIMEDWAIT,
	WAITERS
};

static pthread_t waiters[WAITERS];
static int sockets[2];
static volatile int is_signalled, is_in_vfork;
static void *library;
static char answer[32];

static const char *say(long number)
{
	snprintf(answer, sizeof answer, "%ld", number);
	return answer;
}

static void *wait_in(void *kind)
{
	struct epoll_event event = { .events = EPOLLIN };
	int fd = epoll_create1(0), is_woken;
	sigset_t signals;
	char byte;

	epoll_ctl(fd, EPOLL_CTL_ADD, sockets[0], &event);
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR2);
	if ((long)kind == IN_EPOLL)
		is_woken = epoll_wait(fd, &event, 1, LONG_SECONDS * 1000) == 1;
	else if ((long)kind == IN_RECV)
		is_woken = recv(sockets[0], &byte, 1, MSG_PEEK) == 1;
	else if ((long)kind == IN_POLL)
		is_woken = poll(&(struct pollfd){ sockets[0], POLLIN, 0 }, 1,
				LONG_SECONDS * 1000) == 1;
	else
		is_woken = sigtimedwait(&signals, NULL, &(struct timespec){ LONG_SECONDS, 0 }) > 0;
	return is_woken ? NULL : strerror(errno);
}

static const char *start_waiting(void)
{
	struct timeval timeout = { LONG_SECONDS, 0 };
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR2);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	socketpair(AF_UNIX, SOCK_STREAM, 0, sockets);
	setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
	for (long i = 0; i < WAITERS; i++)
		pthread_create(&waiters[i], NULL, wait_in, (void *)i);
	return "ok";
}

static const char *wake(void)
{
	const char *verdict = write(sockets[1], "", 1) == 1 ? "ok" : "not woken";
	void *problem;

	pthread_kill(waiters[IN_SIGTIMEDWAIT], SIGUSR2);
	for (long i = 0; i < WAITERS; i++) {
		pthread_join(waiters[i], &problem);
		verdict = problem ? problem : verdict;
	}
	return verdict;
}

static const char *nap(long ms)
{
	long start = clock_ns(CLOCK_MONOTONIC);

	puts("ok");
	if (nanosleep(&(struct timespec){ ms / 1000, ms % 1000 * 1000000 }, NULL))
		return "interrupted";
	return say((clock_ns(CLOCK_MONOTONIC) - start) / 1000000);
}

static void note_signal(int number)
{
	is_signalled = number;
}

static const char *await_signal(int spins)
{
	int has_sve = 0;

#ifdef __aarch64__
	has_sve = !!(getauxval(AT_HWCAP) & HWCAP_SVE);
#endif
	is_signalled = 0;
	signal(SIGUSR1, note_signal);
	puts("ok");
	if (spins)
		return hold_registers(&is_signalled, has_sve) ? "changed" : "kept";
	return pause() && errno == EINTR && is_signalled ? "interrupted" : "woken for nothing";
}

static void *step_once(void *unused)
{
	return mix_steps(0, &(long){ 0 }) == MIX_STEPS_ADDS ? unused
							    : (fail("a wrong result"), NULL);
}

static void *churn(void *unused)
{
	for (pthread_t thread; !pthread_create(&thread, NULL, step_once, NULL);)
		pthread_join(thread, NULL);
	return unused;
}

static int keep_stepping(void *unused)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (is_in_vfork = 1; is_in_vfork == 1;)
		step_once(unused);
	return 0;
}

static void *stay_in_vfork(void *unused)
{
	static _Alignas(16) char stack[1 << 16];
	int status;
	int child =
		clone(keep_stepping, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);

	if (waitpid(child, &status, 0) != child || status)
		fail("the child of vfork has failed");
	is_in_vfork = 0;
	return unused;
}

static const char *switch_vfork(int on)
{
	if (on)
		start_thread(stay_in_vfork, NULL);
	else
		is_in_vfork = 2;
	while (is_in_vfork != on)
		usleep(1000);
	return "ok";
}

/* The orphan ends when its grandparent does. */
static const char *orphan(void)
{
	int lifeline[2], ids[2], id = 0;

	if (pipe(lifeline) || pipe(ids))
		return "no pipe";
	if (!fork()) {
		id = fork();
		close(lifeline[1]);
		_exit(id ? write(ids[1], &id, sizeof id) < 0 : read(lifeline[0], &id, 1) < 0);
	}
	wait(NULL);
	return read(ids[0], &id, sizeof id) > 0 ? say(id) : "no child";
}

static void *execute(void *path)
{
	is_signalled = 0;
	signal(SIGUSR1, note_signal);
	puts(say(gettid()));
	while (!is_signalled)
		usleep(1000);
	execl(path, path, "0", (char *)NULL);
	return NULL;
}

static const char *load(const char *path)
{
	library = dlopen(path, RTLD_NOW);
	long (*stride)(long) = library ? dlsym(library, "stride") : NULL;
	long sum = 0;

	for (long i = 0; stride && i < 100; i++)
		sum += stride(i);
	return sum == 14950 ? say((long)stride) : "miscalculated";
}

#define KILL_FOR(number)                                                                           \
	BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)

static int sandbox(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		KILL_FOR(SYS_mmap),
		KILL_FOR(SYS_socketpair),
		KILL_FOR(SYS_restart_syscall),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
		       &(struct sock_fprog){ sizeof filter / sizeof *filter, filter });
}

/* The first process of a pid namespace carries on, and its id is the answer. */
static const char *isolate(void)
{
	int ends[2], child;

	if (unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID) || pipe(ends))
		return strerror(errno);
	child = fork();
	if (child)
		_exit(write(ends[1], &child, sizeof child) < 0 || wait(&child) < 0 || child);
	if (read(ends[0], &child, sizeof child) < 0 || chroot("/proc/self/fdinfo") ||
	    setgid(NOBODY) || setuid(NOBODY))
		return strerror(errno);
	return say(child);
}

static int limit(const char *name)
{
	return setrlimit(strcmp(name, "files") ? RLIMIT_AS : RLIMIT_NOFILE,
			 &(struct rlimit){ 0, 0 });
}

static const char *outcome(int has_failed)
{
	return has_failed ? strerror(errno) : "ok";
}

const char *enter_state(const char *verb, const char *argument)
{
	pthread_t thread;

	if (!strcmp(verb, "wait"))
		return start_waiting();
	if (!strcmp(verb, "wake"))
		return wake();
	if (!strcmp(verb, "nap"))
		return nap(strtol(argument, NULL, 10));
	if (!strcmp(verb, "pause") || !strcmp(verb, "hold"))
		return await_signal(*verb == 'h');
	if (!strcmp(verb, "vfork") || !strcmp(verb, "unvfork"))
		return switch_vfork(*verb == 'v');
	if (!strcmp(verb, "orphan"))
		return orphan();
	if (!strcmp(verb, "load"))
		return load(argument);
	if (!strcmp(verb, "unload"))
		return outcome(dlclose(library));
	if (!strcmp(verb, "sandbox"))
		return outcome(sandbox());
	if (!strcmp(verb, "isolate"))
		return isolate();
	if (!strcmp(verb, "lock"))
		return outcome(mlockall(MCL_CURRENT | MCL_FUTURE));
	if (!strcmp(verb, "deny-write-execute"))
		return outcome(prctl(SET_MDWE, 1, 0, 0, 0));
	if (!strcmp(verb, "limit"))
		return outcome(limit(argument));
	if (!strcmp(verb, "outlive"))
		exit(prctl(PR_SET_PDEATHSIG, 0) || puts("ok") < 0 || sleep(60));
	if (!strcmp(verb, "churn")) {
		start_thread(churn, NULL);
		return "ok";
	}
	if (!strcmp(verb, "exec")) {
		pthread_create(&thread, NULL, execute, (void *)argument);
		pthread_join(thread, NULL);
		return "failed";
	}
	if (!strcmp(verb, "leader-exit")) {
		start_thread(serve, "ok");
		syscall(SYS_exit, 0);
	}
	return "unknown command";
}
