#include <errno.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "core/log.h"
#include "core/rights.h"
#include "profile/read.h"

int check_not_replaced(const char *path, const char *output_path)
{
	struct stat input, output;

	if (output_path && rights_stat(path, &input) == 0 &&
	    rights_stat(output_path, &output) == 0 && S_ISREG(input.st_mode) &&
	    input.st_dev == output.st_dev && input.st_ino == output.st_ino)
		return log_error(EINVAL, "the report would replace %s; name another file with -o",
				 path);
	return 0;
}

int command_report(struct options *options)
{
	struct profile profile = { 0 };
	struct output *output = NULL;

	if (options->operand_count != 1)
		return usage_error("give one saved profile: pmbpf report run.json");
	options->run.output.fallback = stdout;
	int error = profile_read(options->operands[0], &profile);
	if (!error)
		error = output_open(&options->run.output, &output);
	if (!error && !output_is_profile(output))
		error = check_not_replaced(options->operands[0], options->run.output.path);
	if (!error)
		error = output_write_only(output, &profile);
	/* `| head` has had all of a table that it wants, and the profile is still in its file. */
	if (output && output_sink(output)->has_failed &&
	    !(error == -EPIPE && output_is_table(output)))
		output_fall_back(output, &profile);
	for (size_t i = 0; !error && !output_holds_warnings(output) && i < profile.warnings.count;
	     i++)
		log_warning("%s", profile.warnings.lines[i]);
	output_close(output);
	profile_free(&profile);
	return error ? EXIT_PMBPF_ERROR : 0;
}
