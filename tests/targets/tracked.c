/*
 * Changes as each line of its input says, for the tests of the tracker. It greets with its thread's
 * id, and answers each line with a number: that id, unless another is named here.
 *
 *   load PATH     loads a library
 *   unload        unloads it
 *   path PATH     notes the program for the next two, and says at which address
 *   exec          runs it, through the C library
 *   raw-exec      runs it, by the system call
 *   thread        carries on in a new thread
 *   leader-exit   likewise, and ends the first thread
 *   breed N       leaves N generations that live as long as the input, and says the last one's id
 */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static char path[4096];
static void *library;

static void say(long number)
{
	dprintf(STDOUT_FILENO, "%ld\n", number);
}

static void breed(long generations)
{
	if (fork())
		return;
	while (--generations > 0 && fork() == 0)
		continue;
	if (!generations)
		say(getpid());
	poll(&(struct pollfd){ .fd = STDIN_FILENO }, 1, -1);
	_exit(0);
}

static void load(const char *name)
{
#ifdef STATIC
	library = (void *)name;
#else
	if (name)
		library = dlopen(name, RTLD_NOW);
	else
		dlclose(library);
#endif
	say(library ? gettid() : 0);
}

static void *serve(void *former);

static void hand_over(pthread_t *to_end)
{
	pthread_t thread;

	pthread_create(&thread, NULL, serve, to_end);
	if (to_end)
		syscall(SYS_exit, 0);
	for (;;)
		pause();
}

static void *serve(void *former)
{
	static pthread_t self;
	char line[sizeof(path)], *arguments[] = { path, NULL };

	if (former)
		pthread_join(*(pthread_t *)former, NULL);
	self = pthread_self();
	say(gettid());
	while (fgets(line, sizeof(line), stdin)) {
		const char *verb = strtok(line, " \n"), *argument = strtok(NULL, "\n");

		if (!strcmp(verb, "load") || !strcmp(verb, "unload"))
			load(argument);
		else if (!strcmp(verb, "path"))
			say((long)memcpy(path, argument, strlen(argument) + 1));
		else if (!strcmp(verb, "exec"))
			say(execv(path, arguments));
		else if (!strcmp(verb, "raw-exec"))
			say(syscall(SYS_execve, path, arguments, environ));
		else if (!strcmp(verb, "breed"))
			breed(strtol(argument, NULL, 10));
		else
			hand_over(strcmp(verb, "thread") ? &self : NULL);
	}
	exit(0);
}

int main(void)
{
	serve(NULL);
}
