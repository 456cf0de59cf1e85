/* Prints all that a process inherits, then copies its input to both of its outputs. */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "work.h"

OPAQUE void show_strings(const char *label, char **strings)
{
	for (; *strings; strings++)
		printf("%s [%s]\n", label, *strings);
}

OPAQUE void show_signals(void)
{
	struct sigaction action;
	sigset_t blocked;

	sigprocmask(SIG_BLOCK, NULL, &blocked);
	for (int number = 1; number < NSIG; number++) {
		if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN)
			printf("ignored %d\n", number);
		if (sigismember(&blocked, number) == 1)
			printf("blocked %d\n", number);
	}
}

OPAQUE void show_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	for (struct dirent *entry; (entry = readdir(folder));)
		printf("descriptor %s\n", entry->d_name);
	closedir(folder);
}

OPAQUE void show_limits(void)
{
	struct rlimit limit;
	cpu_set_t cpus;

	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		if (!getrlimit(resource, &limit))
			printf("limit %d: %lu %lu\n", resource, limit.rlim_cur, limit.rlim_max);
	sched_getaffinity(0, sizeof cpus, &cpus);
	printf("cpus %d, nice %d, umask %o, personality %x\n", CPU_COUNT(&cpus),
	       getpriority(PRIO_PROCESS, 0), umask(0), personality(0xffffffff));
}

int main(int argc, char **argv)
{
	printf("%d arguments\n", argc);
	show_strings("argument", argv);
	show_strings("variable", environ);
	show_signals();
	show_descriptors();
	show_limits();
	for (int byte; (byte = getchar()) != EOF;) {
		putchar(byte);
		fputc(byte, stderr);
	}
	return 0;
}
