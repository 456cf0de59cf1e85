/* Telling a signal to the process group from one to a single process. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target/witness.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static struct witness *witness;
static int program;

static int start(void **state)
{
	program = fork();
	if (program == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		_exit(pause());
	}
	witness = witness_open();
	return 0;
}

static int end(void **state)
{
	witness_close(witness);
	kill(program, SIGKILL);
	waitpid(program, NULL, 0);
	return 0;
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, start, end)

static void a_signal_to_the_group_is_seen_once_each_time(void **state)
{
	for (int i = 0; i < 3; i++) {
		kill(0, SIGTERM);
		assert_true(witness_saw(witness, program, SIGTERM));
		assert_false(witness_saw(witness, program, SIGTERM));
	}
}

static void a_signal_to_one_process_is_not_seen(void **state)
{
	kill(getpid(), SIGTERM);
	assert_false(witness_saw(witness, program, SIGTERM));
}

static void a_question_about_one_signal_leaves_the_others(void **state)
{
	kill(0, SIGINT);
	kill(0, SIGHUP);
	assert_false(witness_saw(witness, program, SIGTERM));
	assert_true(witness_saw(witness, program, SIGINT));
	assert_true(witness_saw(witness, program, SIGHUP));
}

static void a_program_that_has_left_the_group_has_not_got_its_signal(void **state)
{
	assert_int_equal(setpgid(program, program), 0);
	kill(0, SIGTERM);
	assert_false(witness_saw(witness, program, SIGTERM));
}

static void no_process_is_left_behind(void **state)
{
	witness_saw(witness, program, SIGTERM);
	witness_close(witness);
	witness = NULL;
	assert_int_equal(setpgid(program, program), 0);
	assert_true(waitpid(0, NULL, WNOHANG) < 0 && errno == ECHILD);
}

/* The tests run in a session of their own, so that their signals reach nobody else. */
int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_signal_to_the_group_is_seen_once_each_time),
		TEST(a_signal_to_one_process_is_not_seen),
		TEST(a_question_about_one_signal_leaves_the_others),
		TEST(a_program_that_has_left_the_group_has_not_got_its_signal),
		TEST(no_process_is_left_behind),
	};
	int status, pid = fork();

	if (pid)
		return pid < 0 || waitpid(pid, &status, 0) < 0 || status;
	if (setsid() < 0)
		return 1;
	signal(SIGTERM, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
