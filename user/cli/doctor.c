#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "cli/commands.h"
#include "core/alloc.h"
#include "core/log.h"
#include "core/perf_refusal.h"
#include "core/system.h"
#include "engine/counters.h"
#include "run/measurement.h"

/* Enough for every event on a large machine, with some thousand probes on an older kernel. */
#define ENOUGH_FILES 4096

/* `problem` is NULL if all is well. Returns whether it is. */
static bool show(const char *subject, const char *problem, bool is_fatal, const char *fine)
{
	printf("%-4s  %-20s %s\n",
	       !problem   ? "ok"
	       : is_fatal ? "FAIL"
			  : "note",
	       subject, problem ? problem : fine);
	return !problem;
}

static bool show_requirements(void)
{
	bool is_privileged = show("capabilities", kernel_check_privileges(), true,
				  "CAP_BPF and CAP_PERFMON, or root");
	bool ok = show("BTF", kernel_check_btf(), true, "the kernel describes its types");

	ok &= show("uprobes", kernel_check_uprobes(), true, "built in");
	ok &= show("lockdown", kernel_check_lockdown(), true, "does not forbid tracing");
	return is_privileged &&
	       show("BPF", kernel_check_bpf(), true, "loops and sleepable uprobes") && ok;
}

static void show_limits(void)
{
	struct perf_rights rights = perf_rights_find();
	bool is_barred = !rights.may_open_any && rights.paranoid > 2 && !rights.has_admin;
	char *level = alloc_printf("%lld: %s", rights.paranoid,
				   is_barred ? perf_refusal_with(&rights, -EACCES, PERF_NEED_CPU)
				   : rights.paranoid > 2 ? "no obstacle to root"
							 : "no obstacle to root or CAP_PERFMON");
	struct rlimit limit = { 0 };

	show("perf_event_paranoid", is_barred ? level : NULL, false, level);
	getrlimit(RLIMIT_NOFILE, &limit);
	char *files =
		alloc_printf("up to %llu%s", (unsigned long long)limit.rlim_max,
			     limit.rlim_max < ENOUGH_FILES
				     ? ": counters and probes take one each; raise `ulimit -Hn`"
				     : "");
	show("open files", limit.rlim_max < ENOUGH_FILES ? files : NULL, false, files);
	free(level);
	free(files);
}

static void show_counters(void)
{
	char *no_cycles = counters_try("cycles"), *no_tsc = counters_try("tsc");

	show("hardware counters", no_cycles, false,
	     "cycles can be counted; see `pmbpf list --events`");
	if (!counters_have_pmu())
		printf("%27s%s\n%27s%s\n", "",
		       "there is no PMU, as in most virtual machines: turn on the virtual PMU", "",
		       "(QEMU: -cpu host,pmu=on), or use a bare-metal or PMU-enabled instance");
	if (no_cycles)
		show("tsc", no_tsc, false,
		     "time-stamp ticks are shown instead, under their own name");
	free(no_cycles);
	free(no_tsc);
}

static void show_features(const struct kernel_features *features)
{
	show("uprobe_multi links",
	     features->uprobe_multi
		     ? NULL
		     : "missing (Linux 6.10), so each probe takes up to 0.1 s to remove",
	     false, "thousands of probes attach at once");
	show("uprobe sessions",
	     features->uprobe_session
		     ? NULL
		     : "missing (Linux 6.13), so --children, and programs that "
		       "can load code, get no uretprobes, which slows their probes",
	     false, "--children, and programs that can load code, can have uretprobes");
	if (kernel_shadow_stack_kills_uretprobes())
		show("shadow stacks",
		     "uretprobes break them before Linux 6.11, so returns get slower probes", false,
		     NULL);
	show("seccomp",
	     kernel_seccomp_kills_uretprobes() ? "filters see uretprobes here, so programs that "
						 "may have one get slower return probes"
					       : NULL,
	     false, "filters do not see uretprobes");
	show("reading counters", NULL, false,
	     features->read_value ? "bpf_perf_event_read_value, but tsc with bpf_perf_event_read"
				  : "bpf_perf_event_read, as this kernel rejects the newer helper");
}

/* Loads an engine with the default events, and gives what it has calibrated. */
static int calibrate(struct run_options run, bool patch, struct profile *profile)
{
	struct event_list events = { 0 };
	struct measurement measurement;

	fflush(stdout);
	run.engine = (struct engine_options){ .probe = true, .patch = patch, .events = &events };
	int error = measurement_open(&run, &measurement) ?: event_list_add(&events, NULL);

	if (!error) {
		measurement_assess(&measurement, engine_table, &run.engine);
		error = measurement_load(&measurement, profile);
	}
	measurement_close(&measurement);
	event_list_free(&events);
	return error;
}

static double call_ns(const struct profile *profile, size_t kind)
{
	return profile->probe_costs[kind].cost[profile_find_measured(profile, "wall-ns")];
}

static void show_patching(const struct run_options *run)
{
	struct profile profile = { 0 };
	bool works = !calibrate(*run, true, &profile) && profile.probe_cost_count;
	char *cost = alloc_printf("--engine patch adds %.0f ns to a call%s",
				  works ? call_ns(&profile, 0) : 0,
				  profile_find_measured(&profile, "cpu-ns") < 0
					  ? "; without root, it has only wall time"
					  : "");

	show("patch engine", works ? NULL : "it does not work here, for the reason above", false,
	     cost);
	free(cost);
	profile_free(&profile);
}

static bool show_probe_costs(const struct run_options *run)
{
	struct profile profile = { 0 };
	int error = calibrate(*run, false, &profile);

	show("probes", error ? "pmbpf could not measure a function of its own" : NULL, true,
	     "work; with the default events, an entry+return pair adds to a call:");
	for (size_t i = 0; i < profile.probe_cost_count; i++)
		printf("%27s%-20s %6.0f ns\n", "", profile.probe_costs[i].kind,
		       call_ns(&profile, i));
	profile_free(&profile);
	return !error;
}

int command_doctor(struct options *options)
{
	if (options->operand_count)
		return usage_error("doctor takes no arguments");
	bool works = show_requirements();

	show_limits();
	show_counters();
	if (works) {
		struct kernel_features features = kernel_features();

		show_features(&features);
		works = show_probe_costs(&options->run);
	}
	show_patching(&options->run);
	return works ? 0 : EXIT_PMBPF_ERROR;
}
