#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>

#include "core/system.h"
#include "report.h"
#include "serve/prometheus/metrics.h"

#define REQUEST "GET /metrics HTTP/1.0\r\n\r\n"
#define PATIENCE_MS 30000
/* More than the server's own limit and libmicrohttpd's. */
#define CROWD 300

struct server {
	struct metrics *metrics;
	struct profile profile;
	uint16_t port;
	size_t snapshots;
};

static int start(void **state)
{
	struct server *server = *state = alloc_zeroed(1, sizeof(*server));
	struct messages messages;

	messages_start(&messages);

	int error = metrics_open(":0", &server->metrics);

	server->port = (uint16_t)strtoul(strrchr(messages_stop(&messages), ':') + 1, NULL, 10);
	server->profile = make_profile("");
	add_function(&server->profile, "foo");
	return error;
}

static int stop(void **state)
{
	struct server *server = *state;

	metrics_close(server->metrics);
	profile_free(&server->profile);
	free(server);
	return 0;
}

static int send_text(const struct server *server, const char *text)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(server->port),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	assert_int_equal(send(fd, text, strlen(text), MSG_NOSIGNAL), strlen(text));
	return fd;
}

/* Plays the event loop until the client has something to read. */
static void serve_until_readable(struct server *server, int fd)
{
	struct pollfd sources[] = { { fd, POLLIN, 0 }, { metrics_fd(server->metrics), POLLIN, 0 } };

	while (!sources[0].revents) {
		assert_true(poll(sources, 2, PATIENCE_MS) > 0);
		if (sources[1].revents) {
			server->snapshots++;
			metrics_publish(server->metrics, &server->profile);
		}
	}
}

static char *read_to_end(int fd)
{
	struct text_buffer answer;
	char bytes[65536];

	text_buffer_open(&answer);
	for (ssize_t length; (length = read(fd, bytes, sizeof(bytes))) > 0;)
		fwrite(bytes, 1, (size_t)length, answer.stream);
	close(fd);
	return text_buffer_close(&answer);
}

static void assert_answer(struct server *server, int fd, const char *part)
{
	serve_until_readable(server, fd);

	char *answer = read_to_end(fd);

	assert_non_null(strstr(answer, part));
	free(answer);
}

static void each_scrape_is_fresh_yet_they_cannot_come_without_rest(void **state)
{
	struct server *server = *state;
	uint64_t started_ns = monotonic_ns();

	for (int calls = 1; calls <= 5; calls++) {
		char *line = alloc_printf("module=\"/opt/prog\"} %d\n", calls);

		server->profile.functions[0].tally.calls++;
		assert_answer(server, send_text(server, REQUEST), line);
		free(line);
	}
	assert_int_equal(server->snapshots, 5);
	assert_true(monotonic_ns() - started_ns >= 200 * NS_PER_MS);
}

static void a_flood_of_scrapes_shares_its_snapshots(void **state)
{
	struct server *server = *state;
	uint64_t started_ns = monotonic_ns();
	int clients[100];

	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		clients[i] = send_text(server, REQUEST);
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		assert_answer(server, clients[i], "pmbpf_build_info{");
	assert_true(server->snapshots <= 1 + (monotonic_ns() - started_ns) / (50 * NS_PER_MS));
}

static void a_crowd_of_silent_clients_makes_way_for_a_scrape(void **state)
{
	struct server *server = *state;
	int crowd[CROWD];

	for (size_t i = 0; i < CROWD; i++)
		crowd[i] = send_text(server, i % 2 ? "" : "GET /metr");
	assert_answer(server, send_text(server, REQUEST), "pmbpf_build_info{");
	/* The oldest were dropped for it; it was not their timeout, which would take them all. */
	assert_int_equal(poll(&(struct pollfd){ crowd[0], POLLIN, 0 }, 1, 0), 1);
	assert_int_equal(poll(&(struct pollfd){ crowd[CROWD - 1], POLLIN, 0 }, 1, 0), 0);
	assert_int_equal(server->snapshots, 1);
	for (size_t i = 0; i < CROWD; i++)
		close(crowd[i]);
}

static void a_client_that_does_not_read_holds_nobody_up(void **state)
{
	struct server *server = *state;

	/* The response must be more than the sockets can buffer. */
	free(server->profile.functions[0].name);
	server->profile.functions[0].name = alloc_printf("%0*d", 1 << 18, 0);

	int stuck = send_text(server, REQUEST);

	serve_until_readable(server, stuck);
	server->profile.functions[0].name[1] = '\0';
	assert_answer(server, send_text(server, REQUEST), "{function=\"0\",");
	assert_answer(server, stuck, "pmbpf_build_info{");
}

static void closing_lets_go_of_a_scrape_that_waits(void **state)
{
	struct server *server = *state;
	int fd = send_text(server, REQUEST);

	assert_int_equal(
		poll(&(struct pollfd){ metrics_fd(server->metrics), POLLIN, 0 }, 1, PATIENCE_MS),
		1);
	metrics_close(server->metrics);
	server->metrics = NULL;

	char *answer = read_to_end(fd);

	assert_lacks(answer, "200 OK");
	free(answer);
}

static void other_requests_are_refused_without_a_snapshot(void **state)
{
	struct server *server = *state;

	assert_answer(server, send_text(server, "GET / HTTP/1.0\r\n\r\n"), " 404 ");
	assert_answer(server, send_text(server, "POST /metrics HTTP/1.0\r\n\r\n"),
		      "Allow: GET, HEAD");
	assert_int_equal(server->snapshots, 0);
	assert_answer(server, send_text(server, "HEAD /metrics HTTP/1.0\r\n\r\n"), "version=0.0.4");
}

static void what_is_no_address_is_refused(void **state)
{
	static const char *const texts[] = { "",
					     ":",
					     ":65536",
					     ":-1",
					     ":http",
					     "::1:0",
					     "[::1]",
					     "[]:0",
					     "[:0",
					     ":0 ",
					     "http://127.0.0.1:0" };
	struct metrics *metrics;
	struct messages messages;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		messages_start(&messages);

		int error = metrics_open(texts[i], &metrics);

		assert_holds(messages_stop(&messages), "--listen takes [HOST]:PORT");
		assert_true(error < 0 && !metrics);
	}
}

#define SERVER_TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		SERVER_TEST(each_scrape_is_fresh_yet_they_cannot_come_without_rest),
		SERVER_TEST(a_flood_of_scrapes_shares_its_snapshots),
		SERVER_TEST(a_crowd_of_silent_clients_makes_way_for_a_scrape),
		SERVER_TEST(a_client_that_does_not_read_holds_nobody_up),
		SERVER_TEST(closing_lets_go_of_a_scrape_that_waits),
		SERVER_TEST(other_requests_are_refused_without_a_snapshot),
		cmocka_unit_test(what_is_no_address_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
