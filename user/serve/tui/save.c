#include "serve/tui/save.h"

#include <string.h>
#include <time.h>

#include "core/alloc.h"
#include "report/format.h"

char *save_default_path(void)
{
	time_t now = time(NULL);
	char path[64];
	struct tm local;

	strftime(path, sizeof(path), "pmbpf-%Y%m%d-%H%M%S.json", localtime_r(&now, &local));
	return alloc_string(path);
}

int save_profile(const char *path, const struct profile *profile,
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
	if (strcmp(format->name, "table") == 0 && !(extension && strcmp(extension, ".txt") == 0))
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
