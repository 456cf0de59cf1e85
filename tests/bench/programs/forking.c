/*
 * forking PORT: an HTTP server on loopback that forks for each request. The parent calls hash()
 * once for each, and the child a thousand times.
 */
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

#define MOST_CHILDREN 4
#define CHILD_CALLS 1000
#define STEPS 200

__attribute__((noinline, weak)) unsigned long hash(unsigned long value);

unsigned long hash(unsigned long value)
{
	for (int i = 0; i < STEPS; i++)
		value = value * 6364136223846793005UL + 1;
	return value;
}

static int serve(int client, unsigned long value)
{
	char text[1024];

	if (read(client, text, sizeof(text)) <= 0)
		return 1;
	for (int i = 0; i < CHILD_CALLS; i++)
		value = hash(value);
	int length = snprintf(
		text, sizeof(text),
		"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 16\r\n\r\n%016lx", value);

	return write(client, text, (size_t)length) != length;
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons((uint16_t)number_argument(argc, argv, 1)),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM, 0), children = 0;
	unsigned long value = 0;

	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) ||
	    listen(listener, SOMAXCONN)) {
		perror("forking: cannot listen");
		return 1;
	}
	for (;;) {
		int client = accept(listener, NULL, NULL);
		pid_t child = client < 0 ? -1 : fork();

		if (child < 0) {
			perror("forking: cannot serve");
			return 1;
		}
		if (!child)
			_exit(serve(client, value));
		close(client);
		value = hash(value);
		children++;
		while (waitpid(-1, NULL, children < MOST_CHILDREN ? WNOHANG : 0) > 0)
			children--;
	}
}
