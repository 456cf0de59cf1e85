/*
 * The program that the manual's examples measure: a key-value store that makes up its own requests.
 *
 *     cc -O2 -g -pthread -o server examples/server.c
 *     ./server [N]        answers N requests, or 1,000, and ends
 *     ./server --serve    answers up to 1,000 a second until it is killed
 *
 * It has two faults to find. Every request passes through a slow checksum, and a second thread
 * holds the store's lock while it takes a snapshot. -DROUNDS=N sets how slow the checksum is.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef ROUNDS
#define ROUNDS 2000
#endif
#define REQUESTS 1000
#define SLOTS 4096
#define SNAPSHOT_EVERY_US 60000
#define SNAPSHOT_US 30000

/* The compiler would inline most of so small a program, and an inlined call cannot be probed. */
#define MEASURABLE __attribute__((noinline))

struct request {
	char command[8];
	unsigned key;
	size_t size;
};

static pthread_mutex_t store_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned store[SLOTS];
static volatile size_t bytes_sent;

static inline unsigned checksum(const char *text)
{
	unsigned sum = 0;

	for (int round = 0; round < ROUNDS; round++) {
		for (const char *letter = text; *letter; letter++)
			sum = (sum ^ (unsigned char)*letter) * 16777619U;
	}
	return sum;
}

MEASURABLE void parse(const char *line, struct request *request)
{
	int length = (int)strcspn(line, " ");

	snprintf(request->command, sizeof(request->command), "%.*s", length, line);
	request->key = checksum(line + length) % SLOTS;
	request->size = 16U << request->key / 512;
}

MEASURABLE unsigned execute(const struct request *request)
{
	unsigned result = 0;

	pthread_mutex_lock(&store_lock);
	if (strcmp(request->command, "SET") == 0) {
		result = ++store[request->key];
	} else if (strcmp(request->command, "GET") == 0) {
		result = store[request->key];
	} else {
		for (unsigned i = 0; i < 50 * SLOTS; i++)
			result = 31 * result + store[i % SLOTS];
	}
	pthread_mutex_unlock(&store_lock);
	return result;
}

MEASURABLE void reply(unsigned result, size_t size)
{
	char *buffer = malloc(size);

	if (buffer)
		bytes_sent += (size_t)snprintf(buffer, size, "%u\n", result);
	free(buffer);
}

MEASURABLE void handle(const char *line)
{
	struct request request;

	parse(line, &request);
	reply(execute(&request), request.size);
}

MEASURABLE void *take_snapshots(void *unused)
{
	while (true) {
		usleep(SNAPSHOT_EVERY_US);
		pthread_mutex_lock(&store_lock);
		usleep(SNAPSHOT_US);
		pthread_mutex_unlock(&store_lock);
	}
	return unused;
}

int main(int argc, char **argv)
{
	bool serves = argc > 1 && strcmp(argv[1], "--serve") == 0;
	unsigned long count = argc > 1 ? strtoul(argv[1], NULL, 10) : REQUESTS;
	pthread_t snapshots;

	if (pthread_create(&snapshots, NULL, take_snapshots, NULL))
		return 1;
	for (unsigned i = 0; serves || i < count; i++) {
		const char *command = i % 10 == 9 ? "SCAN" : i % 3 ? "GET" : "SET";
		char line[64];

		snprintf(line, sizeof(line), "%s customer:%08u:balance", command, i);
		handle(line);
		if (serves)
			usleep(1000);
	}
	return 0;
}
