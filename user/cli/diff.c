#include <errno.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "core/log.h"
#include "profile/read.h"
#include "report/diff/diff.h"
#include "report/diff/idle_waits.h"
#include "report/view/waits.h"

#define EXIT_GATE_FAILED 1

int command_diff(struct options *options)
{
	struct profile profiles[SIDE_COUNT] = { 0 };
	struct comparison comparison = { 0 };
	struct output_options *output = &options->run.output;
	struct comparison_request request = {
		.event = output->view.event,
		.has_gate = options->has_gate,
		.fail_above = options->fail_above,
		.compares_totals = options->compares_totals,
	};
	int error = 0;

	if (options->operand_count != SIDE_COUNT)
		return usage_error("give two saved profiles: pmbpf diff old.json new.json");
	output->fallback = stdout;
	for (enum side side = 0; !error && side < SIDE_COUNT; side++) {
		request.profiles[side] = &profiles[side];
		request.names[side] = options->operands[side];
		error = check_not_replaced(options->operands[side], output->path)
				?: profile_read_runs(options->operands[side], &profiles[side]);
	}
	char *left_out = error || output->view.shows_idle ? NULL : idle_waits_drop(profiles);

	if (!error)
		error = comparison_make(&request, &comparison);
	if (!error && left_out && waits_count_in(comparison.basis.event) &&
	    comparison.basis.is_sampled)
		notes_add(&comparison.warnings, "%s", left_out);
	free(left_out);
	if (!error)
		error = diff_report(output, &comparison);

	char *refusal = error ? NULL : comparison_why_undecided(&comparison);

	if (refusal)
		error = log_error(EINVAL, "%s", refusal);
	free(refusal);

	int status = comparison.gate == GATE_FAILED ? EXIT_GATE_FAILED : 0;

	comparison_free(&comparison);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		profile_free(&profiles[side]);
	return error ? EXIT_PMBPF_ERROR : status;
}
