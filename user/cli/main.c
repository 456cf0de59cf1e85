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
	  "pmbpf tells what each call of a function costs, in a program that was never\n"
	  "instrumented. It also finds the hot functions, and explains slow calls.\n"
	  "\n"
	  "Examples:\n"
	  "  Measure a function: launch a program, or attach to one for ten seconds\n"
	  "    sudo pmbpf --func parse ./server\n"
	  "    sudo pmbpf --func handle --func libc:malloc -p $PID -d 10\n"
	  "  Find what is slow: sample stacks, or sample and then measure the hottest\n"
	  "    sudo pmbpf sample ./server\n"
	  "    sudo pmbpf --hot -o report.html ./server 8000\n"
	  "  Explain each call that takes over 20 ms, and show its first argument\n"
	  "    sudo pmbpf -f handle --show 'str(arg0)' --slower-than 20ms --why -p $PID\n"
	  "  Watch a service: on the screen, or in Prometheus at a cost of at most 2%\n"
	  "    sudo pmbpf -f handle --live -p $PID\n"
	  "    sudo pmbpf -f handle --max-overhead 2% --listen :9464 -p $PID\n"
	  "  Gate a build: save a profile of each, and fail if a function got 5% worse\n"
	  "    sudo pmbpf -f parse --repeat 5 -o old.json ./server\n"
	  "    sudo pmbpf -f parse --repeat 5 -o new.json ./server-new\n"
	  "    pmbpf diff --fail-above 5% old.json new.json\n"
	  "\n"
	  "Usage:\n"
	  "  pmbpf [OPTIONS] --func SPEC... [--] PROGRAM [ARG...]\n"
	  "  pmbpf [OPTIONS] --func SPEC... -p PID | --cgroup PATH\n"
	  "  pmbpf [OPTIONS] --hot[=N] PROGRAM | -p PID\n"
	  "\n"
	  "Other commands, each with a --help of its own:\n"
	  "  pmbpf sample             where the time goes, on and off the CPU\n"
	  "  pmbpf list               the functions that can be measured\n"
	  "  pmbpf report             any view of a saved profile\n"
	  "  pmbpf diff               compare two saved profiles\n"
	  "  pmbpf doctor             what this machine can measure\n"
	  "\n"
	  "The report goes to standard error when pmbpf launches the program, and else to\n"
	  "standard output. The exit status is the launched program's, or 125 for an error\n"
	  "of pmbpf's own.\n" },
	{ "sample", COMMAND_SAMPLE, command_sample,
	  "Shows where the time goes, by sampling stacks. It needs no frame pointers.\n"
	  "\n"
	  "Examples:\n"
	  "  The hottest functions of a program; the call tree of a running one\n"
	  "    sudo pmbpf sample ./server\n"
	  "    sudo pmbpf sample --view top-down -p $PID -d 10\n"
	  "  The hottest source lines, in inlined code too\n"
	  "    sudo pmbpf sample --by line --inline ./server\n"
	  "  Only your own functions: libraries and the kernel count for their callers\n"
	  "    sudo pmbpf sample --charge-system ./server\n"
	  "  Where threads wait, and for what\n"
	  "    sudo pmbpf sample --off-cpu -p $PID -d 10\n"
	  "  A page with a flame graph; a profile for `pmbpf report` and `pmbpf diff`\n"
	  "    sudo pmbpf sample -o report.html ./server\n"
	  "    sudo pmbpf sample -o samples.json ./server\n"
	  "\n"
	  "Usage:\n"
	  "  pmbpf sample [OPTIONS] PROGRAM [ARG...] | -p PID | --cgroup PATH | --all\n" },
	{ "list", COMMAND_LIST, command_list,
	  "Shows the functions that can be measured, and how. It sets no probes.\n"
	  "\n"
	  "The entry site is the probed instruction's offset in the function. The kernel\n"
	  "either emulates that instruction or, at a higher cost, single-steps it. The exit\n"
	  "is the kind of probe that sees the return. The cost is relative to the cheapest\n"
	  "pair of probes; `sudo pmbpf doctor` gives each pair's time on this machine.\n"
	  "\n"
	  "Examples:\n"
	  "  A program's own functions; those that match, in its libraries too\n"
	  "    pmbpf list ./server\n"
	  "    pmbpf list --func 'str*cmp' ./server\n"
	  "  The counters, and which work here\n"
	  "    sudo pmbpf list --events\n"
	  "\n"
	  "Usage:\n"
	  "  pmbpf list [OPTIONS] FILE | -p PID | --events\n" },
	{ "report", COMMAND_REPORT, command_report,
	  "Shows a profile that was saved as JSON. It needs no root.\n"
	  "\n"
	  "Examples:\n"
	  "  Save a profile, show it as a table, and write it as a page\n"
	  "    sudo pmbpf --func handle --func parse -o run.json ./server\n"
	  "    pmbpf report --columns calls,p50,p99 run.json\n"
	  "    pmbpf report -o run.html run.json\n"
	  "  A function's source, with each line's share of the samples\n"
	  "    sudo pmbpf sample -o samples.json ./server\n"
	  "    pmbpf report --annotate parse samples.json\n"
	  "\n"
	  "Usage:\n"
	  "  pmbpf report [OPTIONS] PROFILE\n" },
	{ "diff", COMMAND_DIFF, command_diff,
	  "Tells whether each function got better or worse, or that noise hides the answer.\n"
	  "\n"
	  "Examples:\n"
	  "  Measure two builds, and compare the cost of a call\n"
	  "    sudo pmbpf --func parse --repeat 5 -o old.json ./server\n"
	  "    sudo pmbpf --func parse --repeat 5 -o new.json ./server-new\n"
	  "    pmbpf diff old.json new.json\n"
	  "  Fail a CI job, with a table for the pull request\n"
	  "    pmbpf diff --fail-above 5% --format markdown old.json new.json\n"
	  "  Compare samples, as a differential flame graph\n"
	  "    sudo pmbpf sample -o old.json ./server\n"
	  "    sudo pmbpf sample -o new.json ./server-new\n"
	  "    pmbpf diff -o diff.html old.json new.json\n"
	  "\n"
	  "Usage:\n"
	  "  pmbpf diff [OPTIONS] OLD NEW\n"
	  "\n"
	  "The exit status is 1 if --fail-above found a function that is worse, and 125 for\n"
	  "an error.\n" },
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
		fputs(row->help, stdout);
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
