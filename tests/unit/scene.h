/* A profile, and an empty folder to write its report to. */
#pragma once

#include "report.h"
#include "report/output.h"

struct scene {
	char folder[32];
	char *path; /* in the folder; nothing is there at first */
	struct profile profile;
};

static int tear_down(void **state)
{
	struct scene *scene = *state;

	unlink(scene->path);

	int result = rmdir(scene->folder);

	profile_free(&scene->profile);
	free(scene->path);
	free(scene);
	return result;
}

static struct output *open_output(struct output_options options)
{
	struct output *output;

	assert_int_equal(output_open(&options, &output), 0);
	return output;
}
