/*
 * Does a fixed amount of work, in a way that makes measuring costly. Prints the CPU time that it
 * took, with its children's, in microseconds.
 *
 * usage: burdens calls|forks|threads|switches|phases
 *        burdens loads|child-loads LIBRARY
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MEASURED __attribute__((noinline, visibility("default")))
#define SHORT_STEPS 100

MEASURED long work(long steps);
MEASURED long relay(int from_fd, int to_fd);

static const char *library;

long work(long steps)
{
	unsigned long x = 1;

	while (steps--) {
		x = x * x + 1;
		__asm__ volatile("" : "+r"(x));
	}
	return (long)x;
}

static void call(int times, long steps)
{
	long (*volatile function)(long) = work;

	while (times--)
		function(steps);
}

static void load(int times)
{
	while (times--)
		dlclose(dlopen(library, RTLD_NOW));
}

static void in_children(int count)
{
	while (count--) {
		if (!fork()) {
			if (library)
				load(500);
			else
				call(2500, SHORT_STEPS);
			_exit(0);
		}
		wait(NULL);
	}
}

static void *call_briefly(void *unused)
{
	call(100, SHORT_STEPS);
	return unused;
}

long relay(int from_fd, int to_fd)
{
	long passed = 0;

	for (char byte; passed < 50000 && read(from_fd, &byte, 1) == 1;)
		passed += write(to_fd, &byte, 1);
	return passed;
}

static void *relay_back(void *pipes)
{
	relay(((int *)pipes)[2], ((int *)pipes)[1]);
	return NULL;
}

static void switch_often(void)
{
	pthread_t thread;
	int pipes[4];

	if (pipe(pipes) || pipe(pipes + 2) || write(pipes[1], "", 1) != 1)
		_exit(1);
	pthread_create(&thread, NULL, relay_back, pipes);
	relay(pipes[0], pipes[3]);
	pthread_join(thread, NULL);
}

static long cpu_us(int who)
{
	struct rusage usage;

	getrusage(who, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec +
	       usage.ru_stime.tv_usec;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	pthread_t thread;

	library = argc > 2 ? argv[2] : NULL;
	/* Long calls, for --hot to choose the function by. */
	if (strcmp(mode, "phases") == 0)
		call(600, 1000000);
	long start_us = cpu_us(RUSAGE_SELF);

	call(1, 1);
	if (strcmp(mode, "calls") == 0 || strcmp(mode, "phases") == 0)
		call(3000000, SHORT_STEPS);
	else if (strcmp(mode, "forks") == 0 || strcmp(mode, "child-loads") == 0)
		in_children(library ? 50 : 1000);
	else if (strcmp(mode, "loads") == 0)
		load(10000);
	else if (strcmp(mode, "switches") == 0)
		switch_often();
	for (int i = 0; strcmp(mode, "threads") == 0 && i < 10000; i++) {
		pthread_create(&thread, NULL, call_briefly, NULL);
		pthread_join(thread, NULL);
	}
	printf("%ld\n", cpu_us(RUSAGE_SELF) + cpu_us(RUSAGE_CHILDREN) - start_us);
	return 0;
}
