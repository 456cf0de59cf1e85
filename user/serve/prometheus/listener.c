#include "serve/prometheus/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"

#define DEFAULT_HOST "127.0.0.1"

static bool is_port(const char *text)
{
	return *text && !text[strspn(text, "0123456789")] && strtoul(text, NULL, 10) <= UINT16_MAX;
}

/* Cuts `text` in two. Returns false if it is no address. */
static bool split(char *text, const char **host, const char **port)
{
	char *colon = strrchr(text, ':');

	*port = colon ? colon + 1 : text;
	*host = DEFAULT_HOST;
	if (!colon || colon == text)
		return is_port(*port);
	*colon = '\0';
	if (text[0] == '[' && colon[-1] == ']') {
		colon[-1] = '\0';
		text++;
	} else if (strchr(text, ':')) {
		return false;
	}
	*host = text;
	return *text && !strpbrk(text, "[]/") && is_port(*port);
}

static int listen_at(const struct addrinfo *place)
{
	const int yes = 1, no = 0;
	int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
	if (place->ai_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof(no));
	if (bind(fd, place->ai_addr, place->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
		return fd;

	int error = -errno;

	close(fd);
	return error;
}

/* A client that is given a name tries all its addresses, and one given a number mostly has IPv4. */
static const struct addrinfo *prefer_ipv4(const struct addrinfo *places)
{
	for (const struct addrinfo *place = places; place; place = place->ai_next) {
		if (place->ai_family == AF_INET)
			return place;
	}
	return places;
}

static const char *advice(int cause)
{
	switch (cause) {
	case EADDRINUSE:
		return "; `ss -ltnp` shows who has the port, and port 0 takes a free one";
	case EADDRNOTAVAIL:
		return "; give one of this machine's addresses, or 0.0.0.0 for all of them";
	case EACCES:
		return "; a port below 1024 needs CAP_NET_BIND_SERVICE";
	default:
		return "";
	}
}

static int resolve_and_listen(const char *address, const char *host, const char *port)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	struct addrinfo *places;
	int failure = getaddrinfo(host, port, &hints, &places);

	if (failure)
		return log_error(EINVAL, "cannot listen on %s: %s; give an address, or no host",
				 address, gai_strerror(failure));

	int fd = listen_at(prefer_ipv4(places));

	freeaddrinfo(places);
	if (fd < 0)
		log_error(-fd, "cannot listen on %s: %s%s", address, strerror(-fd), advice(-fd));
	return fd;
}

int listener_open(const char *address)
{
	char *copy = alloc_string(address);
	const char *host, *port;
	int fd = split(copy, &host, &port)
			 ? resolve_and_listen(address, host, port)
			 : log_error(EINVAL,
				     "--listen takes [HOST]:PORT, such as :9464, 0.0.0.0:9464 or "
				     "[::1]:9464, not '%s'",
				     address);

	free(copy);
	return fd;
}

char *listener_address(int fd)
{
	struct sockaddr_storage place = { 0 };
	socklen_t size = sizeof(place);
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	getsockname(fd, (struct sockaddr *)&place, &size);
	getnameinfo((struct sockaddr *)&place, size, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	if (place.ss_family == AF_INET6)
		return alloc_printf("[%s]:%s", host, port);
	return alloc_printf("%s:%s", host, port);
}
