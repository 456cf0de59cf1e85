/* A profile, and an empty folder to write its report to. */
#pragma once

#include "report.h"
#include "report/output.h"

struct fixture {
	char folder[32];
	char *path; /* in the folder; nothing is there at first */
	struct profile profile;
};

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	unlink(fixture->path);

	int result = rmdir(fixture->folder);

	profile_free(&fixture->profile);
	free(fixture->path);
	free(fixture);
	return result;
}

static struct output *open_output(struct output_options options)
{
	struct output *output;

	assert_int_equal(output_open(&options, &output), 0);
	return output;
}
