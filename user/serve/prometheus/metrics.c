#include "serve/prometheus/metrics.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <microhttpd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/system.h"
#include "core/text.h"
#include "serve/prometheus/exposition.h"
#include "serve/prometheus/listener.h"

/* Past either limit, whoever has kept us waiting longest is dropped. */
#define MAX_CLIENTS 128U
#define MAX_UNREAD_BYTES (64U << 20)
#define IDLE_SECONDS 30U

/* After a response, the next one waits this many times the CPU time that it took. */
#define PAUSE_FACTOR 20
#define LEAST_PAUSE_NS (50 * NS_PER_MS)
#define MOST_PAUSE_NS (5 * NS_PER_SECOND) /* half of Prometheus's default timeout */

/* The answer to all the scrapes that one profile served. */
struct response {
	char *text;
	size_t length;
	size_t readers;
};

struct client {
	TAILQ_ENTRY(client) link;
	struct MHD_Connection *connection;
	int fd;
	uint64_t asked_at_ns; /* 0 unless it waits for a response, with its connection suspended */
	struct response *response;
	bool is_dropped;
};

struct metrics {
	struct MHD_Daemon *daemon;
	int timer_fd;
	uint64_t cpu_at_last_response_ns, last_cost_ns;
	struct series_set series;

	pthread_mutex_t lock; /* for all that follows; never held across I/O that can wait */
	TAILQ_HEAD(, client) clients; /* the one that connected or was answered longest ago first */
	uint64_t due_at_ns;           /* what the timer is set to; 0 while nobody waits */
	uint64_t paused_until_ns;
	size_t response_bytes;
	bool is_closing;
};

static void set_timer(struct metrics *metrics, uint64_t at_ns)
{
	struct itimerspec timer = { .it_value = timespec_from_ns(at_ns) };

	metrics->due_at_ns = at_ns;
	timerfd_settime(metrics->timer_fd, TFD_TIMER_ABSTIME, &timer, NULL);
}

static void release_response(struct metrics *metrics, struct response *response)
{
	if (!response || --response->readers)
		return;
	metrics->response_bytes -= response->length;
	free(response->text);
	free(response);
}

/* libmicrohttpd cannot be told to close a connection, but does so when it finds it shut. */
static void drop(struct client *client)
{
	client->is_dropped = true;
	shutdown(client->fd, SHUT_RDWR);
}

static void make_room_for_client(struct metrics *metrics)
{
	struct client *client, *stalest = NULL;
	size_t count = 0;

	TAILQ_FOREACH(client, &metrics->clients, link)
	{
		count += !client->is_dropped;
		if (!stalest && !client->is_dropped && !client->asked_at_ns)
			stalest = client;
	}
	if (stalest && count >= MAX_CLIENTS)
		drop(stalest);
}

static void make_room_for_response(struct metrics *metrics)
{
	const struct response *oldest = NULL;
	struct client *client;

	if (metrics->response_bytes <= MAX_UNREAD_BYTES)
		return;
	TAILQ_FOREACH(client, &metrics->clients, link)
	{
		if (!oldest && !client->is_dropped)
			oldest = client->response;
		if (oldest && client->response == oldest)
			drop(client);
	}
}

static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
			  enum MHD_ConnectionNotificationCode change)
{
	struct metrics *metrics = context;
	struct client *client = *slot;

	pthread_mutex_lock(&metrics->lock);
	if (change == MHD_CONNECTION_NOTIFY_STARTED) {
		make_room_for_client(metrics);
		*slot = client = alloc_zeroed(1, sizeof(*client));
		client->connection = connection;
		client->fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
				     ->connect_fd;
		TAILQ_INSERT_TAIL(&metrics->clients, client, link);
	} else {
		TAILQ_REMOVE(&metrics->clients, client, link);
		release_response(metrics, client->response);
		free(client);
	}
	pthread_mutex_unlock(&metrics->lock);
}

static struct client *client_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **request,
			   enum MHD_RequestTerminationCode how)
{
	struct metrics *metrics = context;
	struct client *client = client_of(connection);

	(void)request;
	(void)how;
	pthread_mutex_lock(&metrics->lock);
	release_response(metrics, client->response);
	client->response = NULL;
	pthread_mutex_unlock(&metrics->lock);
}

/* The text must last until the request ends. */
static enum MHD_Result answer(struct MHD_Connection *connection, unsigned status, const char *text)
{
	struct MHD_Response *reply =
		MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT);

	if (!reply)
		return MHD_NO;
	MHD_add_response_header(reply, MHD_HTTP_HEADER_CONTENT_TYPE,
				status == MHD_HTTP_OK ? EXPOSITION_CONTENT_TYPE : "text/plain");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(reply, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");

	enum MHD_Result result = MHD_queue_response(connection, status, reply);

	MHD_destroy_response(reply);
	return result;
}

/* Runs twice for a scrape: to suspend it, and again when metrics_publish() has resumed it. */
static enum MHD_Result scrape(struct metrics *metrics, struct MHD_Connection *connection)
{
	struct client *client = client_of(connection);

	pthread_mutex_lock(&metrics->lock);

	const struct response *response = client->response;
	bool waits = !response && !metrics->is_closing;

	if (waits) {
		client->asked_at_ns = monotonic_ns();
		MHD_suspend_connection(connection);
		if (!metrics->due_at_ns)
			set_timer(metrics, MAX(client->asked_at_ns, metrics->paused_until_ns));
	}
	pthread_mutex_unlock(&metrics->lock);
	if (response)
		return answer(connection, MHD_HTTP_OK, response->text);
	return waits ? MHD_YES
		     : answer(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "pmbpf is ending\n");
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *body, size_t *body_size, void **request)
{
	(void)version;
	(void)body;
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return answer(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "pmbpf takes only GET\n");
	if (strcmp(path, "/metrics") != 0)
		return answer(connection, MHD_HTTP_NOT_FOUND, "pmbpf serves only /metrics\n");
	/* An answer before the request's end would cost the client its connection. */
	if (!*request || *body_size) {
		*request = connection;
		*body_size = 0;
		return MHD_YES;
	}
	return scrape(context, connection);
}

static struct MHD_Daemon *start_daemon(struct metrics *metrics, int listener)
{
	sigset_t all, previous;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);

	/* Its own limit, at which it stops accepting, leaves room for those that we have dropped.
	 */
	struct MHD_Daemon *daemon = MHD_start_daemon(
		MHD_USE_POLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request,
		metrics, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
		2 * MAX_CLIENTS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, metrics, MHD_OPTION_NOTIFY_COMPLETED,
		on_request_end, metrics, MHD_OPTION_END);

	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	return daemon;
}

int metrics_open(const char *address, struct metrics **metrics)
{
	int listener = listener_open(address);

	*metrics = NULL;
	if (listener < 0)
		return listener;

	struct metrics *opened = alloc_zeroed(1, sizeof(*opened));
	char *place = listener_address(listener);
	int error = 0;

	pthread_mutex_init(&opened->lock, NULL);
	TAILQ_INIT(&opened->clients);
	opened->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	opened->daemon = opened->timer_fd < 0 ? NULL : start_daemon(opened, listener);
	if (opened->daemon) {
		log_note("serving http://%s/metrics", place);
		*metrics = opened;
	} else {
		error = log_error(EIO, "cannot start the server on %s: %s", place, strerror(errno));
		close(listener);
		metrics_close(opened);
	}
	free(place);
	return error;
}

/* Without a response, they are told that there will be none. Returns whether others still wait. */
static bool resume_clients(struct metrics *metrics, uint64_t asked_by_ns, struct response *response)
{
	TAILQ_HEAD(, client) answered = TAILQ_HEAD_INITIALIZER(answered);
	bool others_wait = false;

	for (struct client *next, *client = TAILQ_FIRST(&metrics->clients); client; client = next) {
		next = TAILQ_NEXT(client, link);
		others_wait |= client->asked_at_ns > asked_by_ns;
		if (!client->asked_at_ns || client->asked_at_ns > asked_by_ns)
			continue;
		client->asked_at_ns = 0;
		client->response = response;
		if (response)
			response->readers++;
		TAILQ_REMOVE(&metrics->clients, client, link);
		TAILQ_INSERT_TAIL(&answered, client, link);
		MHD_resume_connection(client->connection);
	}
	TAILQ_CONCAT(&metrics->clients, &answered, link);
	return others_wait;
}

void metrics_close(struct metrics *metrics)
{
	if (!metrics)
		return;
	/* The daemon aborts if it is stopped with a connection suspended. */
	pthread_mutex_lock(&metrics->lock);
	metrics->is_closing = true;
	resume_clients(metrics, UINT64_MAX, NULL);
	pthread_mutex_unlock(&metrics->lock);
	if (metrics->daemon)
		MHD_stop_daemon(metrics->daemon);
	if (metrics->timer_fd >= 0)
		close(metrics->timer_fd);
	pthread_mutex_destroy(&metrics->lock);
	series_free(&metrics->series);
	free(metrics);
}

int metrics_fd(const struct metrics *metrics)
{
	return metrics->timer_fd;
}

static struct response *render(struct metrics *metrics, const struct profile *profile)
{
	struct response *response = alloc_zeroed(1, sizeof(*response));
	struct text_buffer buffer;

	series_update(&metrics->series, profile);
	exposition_write(text_buffer_open(&buffer), profile, &metrics->series);
	exposition_write_process(buffer.stream);
	response->text = text_buffer_close(&buffer);
	response->length = buffer.length;
	response->readers = 1;
	return response;
}

/*
 * The profile was read out of our sight: in no more than the time, or the CPU time, gone by. Those
 * may hold other work, such as the attaching, so only a cost that comes twice counts.
 */
static uint64_t pause_ns(struct metrics *metrics, uint64_t since_due_ns)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);

	uint64_t cpu_ns = (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
	uint64_t cost_ns = MIN(since_due_ns, cpu_ns - metrics->cpu_at_last_response_ns);
	uint64_t wait_ns = PAUSE_FACTOR * MIN(cost_ns, metrics->last_cost_ns);

	metrics->cpu_at_last_response_ns = cpu_ns;
	metrics->last_cost_ns = cost_ns;
	return MIN(MAX(wait_ns, LEAST_PAUSE_NS), MOST_PAUSE_NS);
}

void metrics_publish(struct metrics *metrics, const struct profile *profile)
{
	pthread_mutex_lock(&metrics->lock);

	uint64_t due_at_ns = metrics->due_at_ns;

	pthread_mutex_unlock(&metrics->lock);
	if (!due_at_ns || monotonic_ns() < due_at_ns)
		return;

	struct response *response = render(metrics, profile);
	uint64_t now_ns = monotonic_ns();

	pthread_mutex_lock(&metrics->lock);
	metrics->paused_until_ns = now_ns + pause_ns(metrics, now_ns - due_at_ns);
	make_room_for_response(metrics);
	metrics->response_bytes += response->length;
	/* A scrape that came after the timer may have come after the profile was read. */
	set_timer(metrics,
		  resume_clients(metrics, due_at_ns, response) ? metrics->paused_until_ns : 0);
	release_response(metrics, response);
	pthread_mutex_unlock(&metrics->lock);
}
