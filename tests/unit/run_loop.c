/*
 * Whole runs with two scripted engines, `a` and `b`, each run in a process of its own. The engines
 * write what they are asked to do into a journal, as does a launched program.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/system.h"
#include "profile/read.h"
#include "run/run.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define PATIENCE_SECONDS 60
#define MAX_DUMPS 256
#define PAUSE_MS 30

#define OPENING "a.open b.open a.assess b.assess a.load b.load a.preview b.preview a.found b.found "
#define COUNTING "a.counting b.counting "
#define STOPPED "a.stopped b.stopped "
#define CLOSING "a.ended b.ended b.close a.close "
#define REPORT "a.ended b.ended a.final b.final " CLOSING

/* What happens in the first such operation since the cue before. */
struct cue {
	const char *operation;
	bool pauses;
	int signal;      /* to pmbpf */
	bool has_record; /* the engine has something to drain */
	bool ends_target;
	bool fails;
};

struct scripted {
	char name;
	int record_fd;
	unsigned epoch;
};

static struct {
	struct run_options options;
	const struct cue *cue;
	int target_pid, journal_fd;
	bool is_without_b;
	char journal[1 << 16], messages[1 << 16];
	struct profile dumps[MAX_DUMPS];
	size_t dump_count;
	const struct profile *last;
} run;

static int perform(struct scripted *engine, const char *operation)
{
	const struct cue *cue = run.cue;
	char word[32];

	snprintf(word, sizeof(word), "%c.%s", engine->name, operation);
	dprintf(run.journal_fd, "%s ", word);
	if (!cue->operation || strcmp(cue->operation, word) != 0)
		return 0;
	run.cue++;
	if (cue->pauses)
		usleep(PAUSE_MS * 1000);
	if (cue->signal)
		kill(getpid(), cue->signal);
	if (cue->has_record)
		eventfd_write(engine->record_fd, 1);
	if (cue->ends_target)
		kill(run.target_pid, SIGKILL);
	return cue->fails ? log_error(EIO, "%s was told to fail", word) : 0;
}

static void *open_named(char name)
{
	struct scripted *engine = alloc_zeroed(1, sizeof(*engine));

	engine->name = name;
	engine->record_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	perform(engine, "open");
	return engine;
}

static void *open_a(const struct engine_context *context)
{
	return open_named('a');
}

static void *open_b(const struct engine_context *context)
{
	return run.is_without_b ? NULL : open_named('b');
}

static void *open_idle(const struct engine_context *context)
{
	return &run;
}

static void close_idle(void *engine)
{
}

static void scripted_assess(void *engine)
{
	perform(engine, "assess");
}

static int scripted_load(void *engine)
{
	return perform(engine, "load");
}

static int scripted_apply(void *engine)
{
	return perform(engine, "apply");
}

static int scripted_event(void *engine, const struct process_event *event)
{
	return perform(engine, event->type == PROCESS_FOUND ? "found" : "code");
}

static int scripted_set_state(void *engine, enum engine_state state)
{
	return perform(engine, state == ENGINE_COUNTING  ? "counting"
			       : state == ENGINE_STOPPED ? "stopped"
							 : "ended");
}

static int scripted_reset(void *engine)
{
	((struct scripted *)engine)->epoch++;
	return perform(engine, "reset");
}

static int scripted_read(void *engine, const size_t *rows, struct profile *profile)
{
	const struct scripted *scripted = engine;

	notes_add(&profile->warnings, "%c is in epoch %u", scripted->name, scripted->epoch);
	return perform(engine, !rows ? "preview" : profile->final ? "final" : "dump");
}

static int scripted_fd(void *engine)
{
	return ((struct scripted *)engine)->record_fd;
}

static int scripted_drain(void *engine)
{
	eventfd_t count;

	return eventfd_read(scripted_fd(engine), &count) ? 0 : perform(engine, "drain");
}

static void scripted_close(void *engine)
{
	perform(engine, "close");
	close(scripted_fd(engine));
	free(engine);
}

#define SCRIPTED(opener)                                                                           \
	&(const struct engine_type)                                                                \
	{                                                                                          \
		.open = (opener), .assess = scripted_assess, .load = scripted_load,                \
		.apply = scripted_apply, .process_event = scripted_event,                          \
		.set_state = scripted_set_state, .reset = scripted_reset, .read = scripted_read,   \
		.fd = scripted_fd, .drain = scripted_drain, .close = scripted_close                \
	}

/* The one in the middle leaves out every operation that it may. */
const struct engine_type *const engine_table[MAX_ENGINES + 1] = {
	SCRIPTED(open_a),
	&(const struct engine_type){ .open = open_idle, .close = close_idle },
	SCRIPTED(open_b),
};

static void read_text(const char *path, char *text, size_t size)
{
	FILE *file = fopen(path, "re");

	assert_non_null(file);
	text[fread(text, 1, size - 1, file)] = '\0';
	fclose(file);
}

static void read_dumps(void)
{
	FILE *file = fopen(run.options.output.path, "re");
	char *line = NULL;
	size_t capacity = 0;

	while (file && run.dump_count < MAX_DUMPS && getline(&line, &capacity, file) > 0) {
		FILE *dump = fmemopen(line, strlen(line), "r");

		run.last = &run.dumps[run.dump_count];
		assert_int_equal(profile_read_stream(dump, "a dump", &run.dumps[run.dump_count++]),
				 0);
		fclose(dump);
	}
	if (file)
		fclose(file);
	free(line);
}

static void forget_dumps(void)
{
	while (run.dump_count)
		profile_free(&run.dumps[--run.dump_count]);
	unlink(run.options.output.path);
}

static _Noreturn void be_pmbpf(void)
{
	if (setsid() < 0)
		abort();
	for (int number = 1; number < SIGSYS; number++)
		signal(number, SIG_DFL);
	alarm(PATIENCE_SECONDS);
	run.journal_fd = open("journal", O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
	dup2(open("messages", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), STDERR_FILENO);
	launch_environment_save(&run.options.environment);
	exit(run_measurement(&run.options));
}

/* The script ends with an empty cue. */
static void play(const struct cue *script, int expected_status)
{
	int status;

	forget_dumps();
	run.cue = script;
	fflush(NULL);
	int pid = fork();

	if (pid == 0)
		be_pmbpf();
	assert_int_equal(waitpid(pid, &status, 0), pid);
	read_text("journal", run.journal, sizeof(run.journal));
	read_text("messages", run.messages, sizeof(run.messages));
	if (!WIFEXITED(status) || WEXITSTATUS(status) != expected_status)
		fail_msg("the wait status is %#x, after %s\n%s", status, run.journal, run.messages);
	read_dumps();
}

#define PLAY(status, ...) play((const struct cue[]){ __VA_ARGS__, { 0 } }, status)
#define NO_CUES                                                                                    \
	{                                                                                          \
		0                                                                                  \
	}

/* In place of attaching. In the script, `note WORD` writes to the journal. */
static void launch(const char *script)
{
	static char shell[] = "/bin/sh", option[] = "-c", text[512];
	static char *command[] = { shell, option, text, NULL };

	snprintf(text, sizeof(text), "note() { printf '%%s ' $1 >>journal; }; %s", script);
	run.options.scope = (struct scope_options){ .command = command };
}

static bool has_warning(const struct profile *profile, const char *text)
{
	for (size_t i = 0; i < profile->warnings.count; i++) {
		if (strcmp(profile->warnings.lines[i], text) == 0)
			return true;
	}
	return false;
}

static int start(void **state)
{
	memset(&run, 0, sizeof(run));
	run.target_pid = fork();
	if (run.target_pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		_exit(pause());
	}
	run.options = (struct run_options){
		.scope = { .pids = &run.target_pid, .pid_count = 1 },
		.specs = specs_new(),
		.output = { .path = "profile.json", .fallback = stderr, .in_background = true },
	};
	return run.target_pid < 0;
}

static int end(void **state)
{
	kill(run.target_pid, SIGKILL);
	waitpid(run.target_pid, NULL, 0);
	forget_dumps();
	specs_free(run.options.specs);
	unlink("journal");
	unlink("messages");
	return 0;
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, start, end)

static void a_program_runs_between_the_engines_start_and_their_end(void **state)
{
	launch("note program");
	PLAY(0, { "b.counting", .pauses = true });
	assert_string_equal(run.journal, OPENING COUNTING "program " REPORT);
	assert_int_equal(run.dump_count, 1);
	assert_true(run.last->final && has_warning(run.last, "a is in epoch 0") &&
		    has_warning(run.last, "b is in epoch 0"));
}

static void an_engine_that_is_not_asked_for_takes_no_part(void **state)
{
	run.is_without_b = true;
	PLAY(0, { "a.counting", .signal = SIGINT });
	assert_string_equal(run.journal, "a.open a.assess a.load a.preview a.found a.counting "
					 "a.ended a.final a.ended a.close ");
}

static void all_engines_assess_new_code_before_any_applies_it(void **state)
{
	/* This has the tracker read code without BPF. */
	run.options.engine.probe = run.options.is_dry_run = true;
	run.options.skips_libraries = true;
	PLAY(0, { "b.counting", .signal = SIGINT });
	assert_non_null(strstr(
		run.journal, "b.found a.assess b.assess a.apply b.apply a.code b.code " COUNTING));
}

static void the_programs_exit_status_is_passed_on(void **state)
{
	launch("exit 7");
	PLAY(7, NO_CUES);
	assert_true(run.last->has_exit_status);
	assert_int_equal(run.last->exit_status, 7);
	launch("kill -KILL $$");
	PLAY(128 + SIGKILL, NO_CUES);
}

static void a_command_that_is_not_found_opens_no_engine(void **state)
{
	static char name[] = "./absent";

	run.options.scope = (struct scope_options){ .command = (char *[]){ name, NULL } };
	PLAY(127, NO_CUES);
	assert_string_equal(run.journal, "");
	assert_int_equal(run.dump_count, 0);
}

static void the_end_of_an_attached_process_ends_the_run(void **state)
{
	PLAY(0, { "b.counting", .ends_target = true });
	assert_string_equal(run.journal, OPENING COUNTING REPORT);
	assert_true(run.last->final && !run.last->has_exit_status);
}

static void each_ending_signal_brings_the_report_and_spares_an_attached_process(void **state)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		PLAY(0, { "b.counting", .signal = signals[i] });
		assert_string_equal(run.journal, OPENING COUNTING REPORT);
		assert_int_equal(waitpid(run.target_pid, NULL, WNOHANG), 0);
	}
}

static void an_engines_records_wake_the_loop(void **state)
{
	PLAY(0, { "b.counting", .has_record = true }, { "b.drain", .has_record = true },
	     { "b.drain", .signal = SIGINT });
	assert_string_equal(run.journal, OPENING COUNTING "b.drain b.drain " REPORT);
}

static void sigusr1_stops_and_starts_and_the_time_between_is_told(void **state)
{
	PLAY(0, { "b.counting", .signal = SIGUSR1 },
	     { "b.stopped", .pauses = true, .signal = SIGUSR1 },
	     { "b.counting", .has_record = true }, { "b.drain", .pauses = true, .signal = SIGINT });
	assert_string_equal(run.journal, OPENING COUNTING STOPPED COUNTING "b.drain " REPORT);
	assert_false(run.last->is_stopped);
	assert_in_range(run.last->stopped_ns, PAUSE_MS * NS_PER_MS,
			run.last->elapsed_ns - PAUSE_MS * NS_PER_MS);
	assert_non_null(strstr(run.messages, "stopped counting\npmbpf: started counting"));
}

static void a_paused_run_counts_only_after_sigusr1(void **state)
{
	run.options.engine.paused = true;
	PLAY(0, { "b.stopped", .signal = SIGINT });
	assert_string_equal(run.journal, OPENING STOPPED REPORT);
	assert_true(run.last->is_stopped);
	assert_int_equal(run.last->stopped_ns, run.last->elapsed_ns);
	PLAY(0, { "b.stopped", .signal = SIGUSR1 }, { "b.counting", .signal = SIGINT });
	assert_string_equal(run.journal, OPENING STOPPED COUNTING REPORT);
}

static void sigusr2_begins_an_epoch_that_has_none_of_the_earlier_stops(void **state)
{
	PLAY(0, { "b.counting", .signal = SIGUSR1 },
	     { "b.stopped", .pauses = true, .signal = SIGUSR1 },
	     { "b.counting", .signal = SIGUSR2 }, { "b.reset", .signal = SIGINT });
	assert_string_equal(run.journal,
			    OPENING COUNTING STOPPED COUNTING "a.reset b.reset " REPORT);
	assert_int_equal(run.last->resets, 1);
	assert_int_equal(run.last->stopped_ns, 0);
	assert_in_range(run.last->counted_from_ns, PAUSE_MS * NS_PER_MS, run.last->elapsed_ns);
	assert_true(has_warning(run.last, "b is in epoch 1"));
}

static void dumps_come_at_each_interval_and_never_early(void **state)
{
	run.options.interval_ns = 20 * NS_PER_MS;
	PLAY(0, { .operation = "b.dump" }, { .operation = "b.dump" },
	     { "b.dump", .signal = SIGINT });
	assert_string_equal(run.journal,
			    OPENING COUNTING "a.dump b.dump a.dump b.dump a.dump b.dump " REPORT);
	assert_int_equal(run.dump_count, 4);
	for (size_t i = 0; i < 3; i++) {
		assert_false(run.dumps[i].final);
		assert_in_range(run.dumps[i].elapsed_ns, (i + 1) * run.options.interval_ns,
				run.dumps[i + 1].elapsed_ns);
	}
	assert_true(run.last->final);
}

static void dumps_go_on_while_counting_is_stopped(void **state)
{
	run.options.interval_ns = 20 * NS_PER_MS;
	run.options.engine.paused = true;
	PLAY(0, { "b.dump", .signal = SIGINT });
	assert_true(run.dump_count == 2 && run.dumps[0].is_stopped);
}

static void the_duration_ends_an_attached_run(void **state)
{
	run.options.duration_ns = 50 * NS_PER_MS;
	PLAY(0, NO_CUES);
	assert_string_equal(run.journal, OPENING COUNTING REPORT);
	assert_in_range(run.last->elapsed_ns, run.options.duration_ns, 10 * NS_PER_SECOND);
}

#define AFTER_CLOSE "until grep -q a.close journal; do sleep 0.01; done; "

static void after_the_duration_the_engines_go_and_the_program_is_waited_for(void **state)
{
	run.options.duration_ns = 20 * NS_PER_MS;
	launch(AFTER_CLOSE "note program; exit 9");
	PLAY(9, NO_CUES);
	assert_string_equal(run.journal, OPENING COUNTING REPORT "program ");
	assert_false(run.last->has_exit_status);
}

#define COUNTS_SIGNALS(commands)                                                                   \
	"trap 'count=$((count + 1))' TERM; " commands "; until [ $count ]; do sleep 0.01; done; "  \
	"sleep 0.2; exit $count"

static void the_program_gets_a_signal_once_whether_it_went_to_pmbpf_or_the_group(void **state)
{
	launch(COUNTS_SIGNALS("kill $PPID"));
	PLAY(1, NO_CUES);
	launch(COUNTS_SIGNALS("kill 0"));
	PLAY(1, NO_CUES);
}

static void a_program_that_ignores_the_signal_is_left_running(void **state)
{
	launch("trap '' TERM; kill $PPID; while kill -0 $PPID; do sleep 0.01; done");
	PLAY(128 + SIGTERM, NO_CUES);
	assert_string_equal(run.journal, OPENING COUNTING REPORT);
}

static void an_error_before_the_start_keeps_the_program_from_running(void **state)
{
	static const char *const operations[] = { "a.load",  "b.load",     "b.preview",
						  "a.found", "a.counting", "b.counting" };

	launch("note program");
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		PLAY(125, { operations[i], .fails = true });
		assert_string_equal(strstr(run.journal, operations[i]) + strlen(operations[i]),
				    " " CLOSING);
		assert_int_equal(run.dump_count, 0);
	}
}

static void an_error_during_the_run_ends_it_with_what_was_counted(void **state)
{
	PLAY(125, { "a.counting", .has_record = true }, { "a.drain", .fails = true });
	assert_string_equal(run.journal, OPENING COUNTING "a.drain " REPORT);
	assert_true(run.last->final);
	assert_non_null(strstr(run.messages, "a.drain was told to fail"));
	PLAY(125, { "b.counting", .signal = SIGUSR1 }, { "a.stopped", .fails = true });
	assert_string_equal(run.journal, OPENING COUNTING "a.stopped " REPORT);
	PLAY(125, { "b.counting", .signal = SIGUSR2 }, { "b.reset", .fails = true });
	assert_string_equal(run.journal, OPENING COUNTING "a.reset b.reset " REPORT);
}

static void an_engine_that_cannot_be_read_gives_no_report(void **state)
{
	PLAY(125, { "b.counting", .signal = SIGINT }, { "b.final", .fails = true });
	assert_string_equal(run.journal, OPENING COUNTING REPORT);
	assert_int_equal(run.dump_count, 0);
	run.options.interval_ns = 10 * NS_PER_MS;
	PLAY(125, { "a.dump", .fails = true });
	assert_string_equal(run.journal, OPENING COUNTING "a.dump " CLOSING);
	assert_int_equal(run.dump_count, 0);
}

static void an_error_outweighs_the_status_of_the_program_which_runs_on(void **state)
{
	launch(AFTER_CLOSE "note program; exit 9");
	PLAY(125, { "b.counting", .has_record = true }, { "b.drain", .fails = true });
	assert_string_equal(run.journal, OPENING COUNTING "b.drain " REPORT "program ");
}

static void each_repeated_run_has_engines_of_its_own_until_one_fails(void **state)
{
	run.options.repeat = 5;
	launch("grep -q program journal && exit 4; note program");
	PLAY(4, NO_CUES);
	assert_string_equal(run.journal,
			    OPENING COUNTING "program " REPORT OPENING COUNTING REPORT);
	assert_int_equal(run.last->run_count, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_program_runs_between_the_engines_start_and_their_end),
		TEST(an_engine_that_is_not_asked_for_takes_no_part),
		TEST(all_engines_assess_new_code_before_any_applies_it),
		TEST(the_programs_exit_status_is_passed_on),
		TEST(a_command_that_is_not_found_opens_no_engine),
		TEST(the_end_of_an_attached_process_ends_the_run),
		TEST(each_ending_signal_brings_the_report_and_spares_an_attached_process),
		TEST(an_engines_records_wake_the_loop),
		TEST(sigusr1_stops_and_starts_and_the_time_between_is_told),
		TEST(a_paused_run_counts_only_after_sigusr1),
		TEST(sigusr2_begins_an_epoch_that_has_none_of_the_earlier_stops),
		TEST(dumps_come_at_each_interval_and_never_early),
		TEST(dumps_go_on_while_counting_is_stopped),
		TEST(the_duration_ends_an_attached_run),
		TEST(after_the_duration_the_engines_go_and_the_program_is_waited_for),
		TEST(the_program_gets_a_signal_once_whether_it_went_to_pmbpf_or_the_group),
		TEST(a_program_that_ignores_the_signal_is_left_running),
		TEST(an_error_before_the_start_keeps_the_program_from_running),
		TEST(an_error_during_the_run_ends_it_with_what_was_counted),
		TEST(an_engine_that_cannot_be_read_gives_no_report),
		TEST(an_error_outweighs_the_status_of_the_program_which_runs_on),
		TEST(each_repeated_run_has_engines_of_its_own_until_one_fails),
	};
	char folder[] = "/tmp/pmbpf-test-XXXXXX";

	if (!mkdtemp(folder) || chdir(folder))
		return 1;
	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	rmdir(folder);
	return failures;
}
