/*
 * libFuzzer's entry to the profile reader and every view. Seed it with tests/fixtures/, and pass
 * -close_fd_mask=2 to silence the refusals.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "core/profile_json.h"
#include "core/text.h"
#include "profile/interval.h"
#include "profile/read.h"
#include "report/view.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct view_options options = { .per_thread = true };

static int read_bytes(const void *bytes, size_t size, struct profile *profile)
{
	FILE *in = fmemopen((void *)bytes, size, "r");

	if (!in)
		return -1;

	int error = profile_read_stream(in, "input", profile);

	fclose(in);
	return error;
}

static void check_table(const struct profile *profile)
{
	struct text_buffer table;
	char *rest;

	table_write(text_buffer_open(&table), profile, &options);
	for (char *line = strtok_r(text_buffer_close(&table), "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		if (text_width(line) > TABLE_WIDTH || strchr(line, '\033'))
			abort();
	}
	free(table.text);
}

static void check_csv(const struct profile *profile)
{
	struct text_buffer csv;

	csv_write(text_buffer_open(&csv), profile, &options);
	if (strchr(text_buffer_close(&csv), '\033'))
		abort();
	free(csv.text);
}

static void check_saved_form_opens(const struct profile *profile)
{
	struct text_buffer json;
	struct profile reread;

	profile_write_json(text_buffer_open(&json), profile);
	text_buffer_close(&json);
	if (read_bytes(json.text, json.length, &reread) != 0 ||
	    reread.function_count != profile->function_count)
		abort();
	profile_free(&reread);
	free(json.text);
}

static void check_interval(const struct profile *earlier, const struct profile *later)
{
	struct profile interval;

	profile_interval(earlier, later, &interval);
	check_table(&interval);
	profile_free(&interval);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *first_line_end = size ? memchr(data, '\n', size) : NULL;
	struct profile profile, first = { 0 };

	if (read_bytes(data, size, &profile) != 0)
		return 0;
	check_table(&profile);
	check_csv(&profile);
	check_saved_form_opens(&profile);
	/* If the first line is no profile, `first` stays zeroed, as before a run's first dump. */
	if (first_line_end)
		read_bytes(data, (size_t)(first_line_end - data), &first);
	check_interval(&first, &profile);
	profile_free(&first);
	profile_free(&profile);
	return 0;
}
