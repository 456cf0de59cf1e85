#include <errno.h>
#include <signal.h>
#include <string.h>

#include "cli/commands.h"
#include "code/starts.h"
#include "core/alloc.h"
#include "core/log.h"
#include "symbols/elf/symbol_files.h"

static const struct command_row {
	const char *name;
	enum command command;
	int (*run)(struct options *options);
	const char *help;
} commands[] = {
	{ NULL, COMMAND_MEASURE, command_measure,
	  "pmbpf tells what each call of a function costs, in a program that was never "
	  "instrumented.\n"
	  "\n"
	  "Examples:\n"
	  "  sudo pmbpf --func foo ./binary                 launch, and report when it ends\n"
	  "  sudo pmbpf --func 'sqlite3_*' sqlite3 db.sqlite < script.sql\n"
	  "                                                 a glob, in the program and its "
	  "libraries\n"
	  "  sudo pmbpf --func libc:malloc -p 4242 -i 1     attach, and report every second\n"
	  "  sudo pmbpf --hot ./binary                      find the hot functions, and measure "
	  "them\n"
	  "  sudo pmbpf -f foo --slowest 5 --live -p 4242   watch, and explain the slow calls\n"
	  "  sudo pmbpf -f foo -e page-faults -o run.json ./binary\n"
	  "  pmbpf report run.json                          show a saved profile\n"
	  "  pmbpf list ./binary                            what can be probed, and how\n"
	  "  sudo pmbpf doctor                              what this machine can measure\n"
	  "\n"
	  "Usage:\n"
	  "  pmbpf [OPTIONS] --func SPEC... [--] PROGRAM [ARG...]\n"
	  "  pmbpf [OPTIONS] --func SPEC... -p PID | --cgroup PATH\n"
	  "  pmbpf [OPTIONS] --hot[=N] PROGRAM | -p PID\n"
	  "  pmbpf sample | list | report | diff | doctor [--help]\n"
	  "\n"
	  "The report goes to standard error when pmbpf launches the program, else to standard "
	  "output.\n"
	  "The exit status is the launched program's, or 125 for an error of pmbpf's own.\n" },
	{ "sample", COMMAND_SAMPLE, command_sample,
	  "Shows where the time goes, from samples of whole stacks. It needs no frame pointers.\n"
	  "\n"
	  "Examples:\n"
	  "  sudo pmbpf sample xz -k big.tar                the hottest functions\n"
	  "  sudo pmbpf sample --view top-down -p 4242 -d 10\n"
	  "  sudo pmbpf sample --charge-system ./binary     libraries count for their callers\n"
	  "  sudo pmbpf sample -o report.html ./binary      with a flame graph\n"
	  "  sudo pmbpf sample --by line --inline ./binary  the hottest lines, and inlined code\n"
	  "  sudo pmbpf sample --off-cpu -p 4242 -d 10      where its threads wait, and for what\n"
	  "\n"
	  "Usage:\n"
	  "  pmbpf sample [OPTIONS] PROGRAM [ARG...] | -p PID | --cgroup PATH | --all\n" },
	{ "list", COMMAND_LIST, command_list,
	  "Shows what can be probed: each function's entry site, its kind of exit, why, and the "
	  "cost.\n"
	  "\n"
	  "Examples:\n"
	  "  pmbpf list ./binary                      its own functions\n"
	  "  pmbpf list --func 'sqlite3_*' sqlite3    in its libraries too\n"
	  "  sudo pmbpf list --events                 the events, and which work here\n"
	  "\n"
	  "Usage:\n"
	  "  pmbpf list [OPTIONS] FILE | -p PID | --events\n" },
	{ "report", COMMAND_REPORT, command_report,
	  "Shows a profile that was saved as JSON. It needs no root.\n"
	  "\n"
	  "Examples:\n"
	  "  pmbpf report run.json\n"
	  "  pmbpf report -o run.csv run.json\n"
	  "  pmbpf report --annotate parse samples.json    its source, with each line's share\n"
	  "\n"
	  "Usage:\n"
	  "  pmbpf report [OPTIONS] PROFILE\n" },
	{ "diff", COMMAND_DIFF, command_diff,
	  "Tells whether each function became better or worse, or that the runs cannot tell.\n"
	  "\n"
	  "Examples:\n"
	  "  sudo pmbpf --func parse --repeat 5 -o old.json ./old-build\n"
	  "  sudo pmbpf --func parse --repeat 5 -o new.json ./new-build\n"
	  "  pmbpf diff old.json new.json\n"
	  "  pmbpf diff --fail-above 5% --format markdown old.json new.json\n"
	  "  pmbpf diff --total old.json new.json           all calls together, not one call\n"
	  "  sudo pmbpf sample -o old.json ./old-build      samples can be compared too\n"
	  "  pmbpf diff -o diff.html old.json new.json      a differential flame graph\n"
	  "\n"
	  "Usage:\n"
	  "  pmbpf diff [OPTIONS] OLD NEW\n"
	  "\n"
	  "The exit status is 1 for a failed gate, and 125 for an error.\n" },
	{ "doctor", COMMAND_DOCTOR, command_doctor,
	  "Shows what this machine can measure, and how to get more.\n"
	  "\n"
	  "Usage:\n"
	  "  sudo pmbpf doctor\n" },
};

static int run_command(const struct command_row *row, struct options *options)
{
	log_set_verbose(options->is_verbose);
	if (options->wants_help) {
		printf("%s\nOptions:\n", row->help);
		options_print(row->command);
		return 0;
	}
	if (options->wants_version) {
		puts("pmbpf " PMBPF_VERSION);
		return 0;
	}
	if (symbol_files_open(&options->run.symbol_files, starts_check, &options->run.symbols))
		return EXIT_PMBPF_ERROR;

	int status = row->run(options);

	symbol_files_close(options->run.symbols);
	return status;
}

/* The loop reads the first two once it runs. A write that fails has its errno to tell of it. */
static void disarm_signals(void)
{
	sigset_t requests;

	sigemptyset(&requests);
	sigaddset(&requests, SIGUSR1);
	sigaddset(&requests, SIGUSR2);
	sigprocmask(SIG_BLOCK, &requests, NULL);
	signal(SIGXFSZ, SIG_IGN);
}

int main(int argc, char **argv)
{
	const struct command_row *row = commands;
	struct launch_environment environment;
	struct options options;

	launch_environment_save(&environment);
	disarm_signals();
	for (size_t i = 1; argc > 1 && i < ARRAY_SIZE(commands); i++) {
		if (strcmp(argv[1], commands[i].name) == 0)
			row = &commands[i];
	}
	int skipped = row != commands;
	int error = options_parse(row->command, argc - skipped, argv + skipped, &options);

	options.run.environment = environment;
	int status = error ? EXIT_PMBPF_ERROR : run_command(row, &options);
	options_free(&options);
	if (fflush(stdout) && status == 0) {
		log_error(errno, "cannot write to standard output: %s", strerror(errno));
		status = EXIT_PMBPF_ERROR;
	}
	return status;
}
