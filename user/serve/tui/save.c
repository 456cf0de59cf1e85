#include "serve/tui/save.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#include "core/alloc.h"
#include "core/rights.h"
#include "report/output.h"

static int save(const char *path, const struct profile *profile,
		const struct output_options *options)
{
	const char *extension = strrchr(path, '.');
	struct output_options saving = *options;
	const struct format *format;
	struct output *output;
	int error = format_choose(NULL, path, &format);

	if (error)
		return error;
	saving.format = format->name;
	if (format == format_table() && !(extension && strcmp(extension, ".txt") == 0))
		saving.format = "json";
	/* The whole profile, from which `pmbpf report` can make any view. */
	if (strcmp(saving.format, "json") == 0)
		saving.view = (struct view_request){ 0 };

	saving.path = path;
	saving.must_be_new = true;
	saving.in_background = saving.keeps_latest = false;
	error = output_open(&saving, &output);
	if (!error)
		error = output_write_only(output, profile);
	output_close(output);
	return error;
}

char *save_profile(const char *path, const struct profile *profile,
		   const struct output_options *options)
{
	time_t now = time(NULL);
	char dated[64];
	struct tm local;

	strftime(dated, sizeof(dated), "pmbpf-%Y%m%d-%H%M%S.json", localtime_r(&now, &local));
	path = *path ? path : dated;

	int error = save(path, profile, options);

	if (error == -EEXIST)
		return alloc_printf("Not saved: %s exists; press w for another name", path);
	if (error)
		return alloc_printf("Not saved: %s: %s%s", path, strerror(-error),
				    rights_advice(-error));
	return alloc_printf("Saved %s", path);
}
