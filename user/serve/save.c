#include "serve/save.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/system.h"
#include "report/format.h"

char *save_default_path(void)
{
	time_t now = time(NULL);
	char path[64];
	struct tm local;

	strftime(path, sizeof(path), "pmbpf-%Y%m%d-%H%M%S.json", localtime_r(&now, &local));
	return alloc_string(path);
}

static int write_to(int fd, const struct profile *profile, struct output_options options)
{
	/* By its descriptor, since the name may lead elsewhere by now. */
	char *path = descriptor_path(fd);
	struct output *output;

	options.path = path;

	int error = output_open(&options, &output);

	if (!error)
		error = output_write_only(output, profile);
	output_close(output);
	free(path);
	return error;
}

int save_profile(const char *path, const struct profile *profile,
		 const struct output_options *options)
{
	const char *extension = strrchr(path, '.');
	struct output_options saving = *options;
	const struct format *format;
	int error = format_choose(NULL, path, &format);

	if (error)
		return error;
	saving.format = format->name;
	if (strcmp(format->name, "table") == 0 && !(extension && strcmp(extension, ".txt") == 0))
		saving.format = "json";
	/* The whole profile, from which `pmbpf report` can make any view. */
	if (strcmp(saving.format, "json") == 0)
		saving.view = (struct view_request){ 0 };

	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	if (fd < 0)
		return -errno;
	if (saving.has_owner && fchown(fd, saving.owner, saving.group) != 0)
		log_warning("%s stays root's: %s", path, strerror(errno));
	saving.has_owner = false;
	error = write_to(fd, profile, saving);
	if (error)
		unlink(path);
	close(fd);
	return error;
}
