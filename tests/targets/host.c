/*
 * A C program with a plugin that throws through dispatch(). It takes commands, and answers each:
 *
 *   call N      calls dispatch() N times, harmlessly
 *   load PATH   loads the plugin, whose constructor throws once
 *   throw N     has it throw N times
 *   work PATH   (with -DFORKS) does both in each of 5 forked workers
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"

static int (*throw_once)(void);

OPAQUE int dispatch(int (*callback)(int), int value)
{
	return callback(value) + 1;
}

static int load(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);

	throw_once = plugin ? dlsym(plugin, "throw_once") : NULL;
	return throw_once != NULL;
}

static int obey(const char *verb, const char *argument)
{
	int is_well = 1;

	for (long left = atol(argument); left > 0; left--)
		is_well &= strcmp(verb, "call") == 0 ? dispatch(abs, 1) == 2
						     : throw_once && throw_once() == 42;
#ifdef FORKS
	for (int workers = 0, status; strcmp(verb, "work") == 0 && workers < 5; workers++) {
		if (fork() == 0)
			_exit(!load(argument) || throw_once() != 42);
		is_well &= wait(&status) > 0 && status == 0;
	}
#endif
	return strcmp(verb, "load") == 0 ? load(argument) : is_well;
}

int main(void)
{
	char verb[16], argument[256];

	setlinebuf(stdout);
	while (scanf("%15s %255s", verb, argument) == 2)
		puts(obey(verb, argument) ? "ok" : "failed");
	return 0;
}
