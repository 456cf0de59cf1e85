/* What the user asked to have measured. */
#pragma once

#include "engine/engine.h"
#include "report/output.h"

struct run_options {
	struct scope_options scope;
	struct launch_environment environment;
	struct specs *specs;
	struct notes regions, symbol_files;
	struct symbol_files *symbols; /* those files, read once: a pipe gives no second reading */
	struct engine_options engine;
	struct output_options output;
	uint64_t interval_ns, duration_ns; /* 0 for none */
	const char *listen;                /* [HOST]:PORT, or NULL */
	size_t repeat;                     /* 0 to run once */
	bool children, force, live;
	bool omits_lines;
	bool gave_up_patches; /* they were asked for, but --why needs uprobes */
	bool is_dry_run;      /* the functions are only assessed */
	bool skips_libraries; /* names are matched in the program alone */
};
