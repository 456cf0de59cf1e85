/*
 * usage: family [PROGRAM [vfork|spawn]]
 *
 * Calls tick() once. Each of 4 children calls it 10 times, and has a child that calls it 100 times:
 * 441 calls in all. Given a program, the grandchildren execute that instead of calling,
 * after a fork unless another way is named.
 */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"

OPAQUE long tick(long x)
{
	return kept(x) + 1;
}

static void call(long count)
{
	while (count--)
		tick(count);
}

static int failed_children(void)
{
	int status, failed = 0;
	while (wait(&status) > 0)
		failed += status != 0;
	return failed;
}

static int child(char *program, const char *way)
{
	call(10);
	if (strcmp(way, "spawn") == 0) {
		posix_spawn(NULL, program, NULL, NULL, (char *[]){ program, NULL }, environ);
	} else if (strcmp(way, "vfork") == 0) {
		if (vfork() == 0) { // NOLINT(clang-analyzer-security.insecureAPI.vfork)
			execl(program, program, (char *)NULL);
			_exit(1);
		}
	} else if (fork() == 0) {
		if (program)
			_exit(execl(program, program, (char *)NULL));
		call(100);
	}
	return failed_children();
}

int main(int argc, char **argv)
{
	for (int i = 0; i < 4; i++)
		if (fork() == 0)
			_exit(child(argv[1], argc > 2 ? argv[2] : "fork"));
	call(1);
	return failed_children();
}
