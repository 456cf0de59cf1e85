#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"

long step(long x);

OPAQUE long spawn(long x)
{
	int status;
	pid_t child = vfork();
	if (child == 0)
		_exit(step(x));
	waitpid(child, &status, 0);
	return status;
}

int main(void)
{
	long sum = 0;
	for (long i = 0; i < 20; i++)
		sum += spawn(i) + step(i);
	printf("%ld\n", sum);
	return 0;
}
