#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "case.h"

OPAQUE long step(long x)
{
	volatile long v = x;
	return v * 3 + 1;
}

int main(int argc, char **argv)
{
	char buf[4096], fresh[4096];
	long sum = 0;
	ssize_t n;

	for (long i = 0; i < 500; i++)
		sum += step(i);
	printf("%ld\n", sum);
	fflush(stdout);
	if (argc > 1)
		return 0;

	snprintf(fresh, sizeof fresh, "%s.new", argv[0]);
	int in = open(argv[0], O_RDONLY);
	int out = open(fresh, O_WRONLY | O_CREAT | O_TRUNC, 0755);
	if (in < 0 || out < 0)
		return 1;
	while ((n = read(in, buf, sizeof buf)) > 0)
		if (write(out, buf, n) != n)
			return 1;
	if (close(out) || rename(fresh, argv[0]))
		return 1;
	execl(argv[0], argv[0], "second", (char *)NULL);
	return 1;
}
