/*
 * Does what each line of its input says, and answers with a line:
 *
 *   call N        calls tick() N times
 *   nap MS        sleeps inside nap()
 *   hang          starts a thread that stays inside hang()
 *   code          says whether tick()'s code in memory is "intact" or "probed"
 *   discard       gives the page of tick()'s code back to the kernel
 *   load PATH     loads a library, and calls its stride() 100 times
 * fork          says whether a new child's tick() becomes "intact", or stays "probed"
 * unload        unloads the last library
 *   delegate      carries on in a child, and waits for it
 *   catch SIGNAL  counts that signal from now on
 *   caught        says "1" if it came once
 *   leader-exit   ends the first thread, and carries on in another
 *   exit N, raise SIGNAL
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "work.h"

extern char __executable_start[];

static sem_t hanging;
static void *library;
static volatile sig_atomic_t caught;

OPAQUE long tick(long x)
{
	return kept(x) + 1;
}

OPAQUE long nap(long ms)
{
	return kept(usleep(ms * 1000));
}

OPAQUE void *hang(void *unused)
{
	sem_post(&hanging);
	pause();
	return unused;
}

static const char *code_state(void)
{
	char original[16];
	int self = open("/proc/thread-self/exe", O_RDONLY);
	ssize_t size = pread(self, original, sizeof original, (char *)tick - __executable_start);

	close(self);
	if (size != sizeof original)
		return "unreadable";
	return memcmp(original, tick, sizeof original) ? "probed" : "intact";
}

static const char *load(const char *path)
{
#ifdef STATIC
	return path;
#else
	library = dlopen(path, RTLD_NOW);
	if (!library)
		return dlerror();
	long (*stride)(long) = dlsym(library, "stride");
	if (!stride)
		return "ok";
	long sum = 0;
	for (long i = 0; i < 100; i++)
		sum += stride(i);
	return sum == 14950 ? "ok" : "miscalculated";
#endif
}

static const char *code_state_in_child(void)
{
	int status;

	if (fork() == 0) {
		for (int i = 0; i < 1000 && strcmp(code_state(), "intact") != 0; i++)
			usleep(10000 + tick(0));
		_exit(strcmp(code_state(), "intact") != 0);
	}
	return wait(&status) > 0 && status == 0 ? "intact" : "probed";
}

static void count_signal(int number)
{
	caught += number != 0;
}

static void *serve(void *greeting);

static const char *obey(const char *verb, const char *argument)
{
	long number = atol(argument);
	pthread_t thread;

	if (!strcmp(verb, "call")) {
		while (number--)
			tick(number);
	} else if (!strcmp(verb, "nap")) {
		nap(number);
	} else if (!strcmp(verb, "hang")) {
		pthread_create(&thread, NULL, hang, NULL);
		sem_wait(&hanging);
	} else if (!strcmp(verb, "code")) {
		return code_state();
	} else if (!strcmp(verb, "discard")) {
		madvise((void *)((long)tick & -(long)getpagesize()), 1, MADV_DONTNEED);
	} else if (!strcmp(verb, "load")) {
		return load(argument);
	} else if (!strcmp(verb, "unload") && library) {
		dlclose(library);
	} else if (!strcmp(verb, "delegate")) {
		if (fork())
			exit(wait(NULL) < 0);
	} else if (!strcmp(verb, "catch")) {
		signal(number, count_signal);
	} else if (!strcmp(verb, "caught")) {
		return caught == 1 ? "1" : "not 1";
	} else if (!strcmp(verb, "fork")) {
		return code_state_in_child();
	} else if (!strcmp(verb, "leader-exit")) {
		pthread_create(&thread, NULL, serve, "ok");
		syscall(SYS_exit, 0);
	} else if (!strcmp(verb, "exit")) {
		exit(number);
	} else if (!strcmp(verb, "raise")) {
		raise(number);
	} else {
		return "unknown command";
	}
	return "ok";
}

static void *serve(void *greeting)
{
	char line[4096];

	if (greeting)
		puts(greeting);
	while (fgets(line, sizeof line, stdin)) {
		char *verb = strtok(line, " \n"), *argument = strtok(NULL, "\n");
		puts(obey(verb ? verb : "", argument ? argument : ""));
	}
	exit(0);
}

int main(void)
{
	setlinebuf(stdout);
	sem_init(&hanging, 0, 0);
	serve(NULL);
}
