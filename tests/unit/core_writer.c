/* Messages to a reader that has stopped. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "core/log.h"
#include "core/writer.h"

#define MESSAGES 5000
#define MESSAGE_BYTES 1000
#define DROPPED "pmbpf: warning: "

static void each_message_arrives_whole_and_in_order_or_is_counted(void **state)
{
	int ends[2], saved_fd = dup(STDERR_FILENO);
	long arrived = 0, dropped = 0, last = -1;
	char line[2 * MESSAGE_BYTES];

	(void)state;
	assert_int_equal(pipe(ends), 0);
	dup2(ends[1], STDERR_FILENO);
	log_in_background();
	dup2(saved_fd, STDERR_FILENO);
	for (int i = 0; i < MESSAGES; i++)
		log_note("%*d", MESSAGE_BYTES, i);
	log_count_dropped();
	assert_false(fcntl(ends[1], F_GETFL) & O_NONBLOCK);

	FILE *reader = fdopen(ends[0], "r");

	while (arrived + dropped < MESSAGES && fgets(line, sizeof(line), reader)) {
		if (strncmp(line, DROPPED, strlen(DROPPED)) == 0) {
			dropped += strtol(line + strlen(DROPPED), NULL, 10);
			continue;
		}
		assert_int_equal(strlen(line), strlen("pmbpf: \n") + MESSAGE_BYTES);
		assert_int_equal(strtol(line + strlen("pmbpf: "), NULL, 10), ++last);
		arrived++;
	}
	assert_int_equal(arrived + dropped, MESSAGES);
	/* The backlog and what the pipe holds, which is 1 MiB where memory pages are largest. */
	assert_in_range(arrived * MESSAGE_BYTES, 1000000, 2200000);
	fclose(reader);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_message_arrives_whole_and_in_order_or_is_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
