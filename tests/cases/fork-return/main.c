#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"

OPAQUE pid_t split(void)
{
	volatile pid_t child = fork();
	return child;
}

int main(void)
{
	int sum = 0, status;
	for (int i = 0; i < 20; i++) {
		pid_t child = split();
		if (child == 0)
			_exit(i);
		if (waitpid(child, &status, 0) < 0 || !WIFEXITED(status))
			return 1;
		sum += WEXITSTATUS(status);
	}
	printf("%d\n", sum);
	return 0;
}
