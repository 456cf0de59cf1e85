#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"

OPAQUE long descend(long depth)
{
	return kept(depth > 1 ? descend(depth - 1) : fork());
}

int main(void)
{
	int sum = 0, status;
	for (int i = 0; i < 10; i++) {
		if (descend(10) == 0)
			_exit(i);
		wait(&status);
		sum += status;
	}
	printf("%d\n", sum);
	return 0;
}
