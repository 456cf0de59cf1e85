#include "report/format.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/profile_json.h"
#include "core/text.h"
#include "report/diff/diff.h"
#include "report/export/trace.h"
#include "report/html/html.h"
#include "report/text/report.h"

static void json_write(FILE *out, const struct profile *profile, const struct view_options *options)
{
	(void)options;
	profile_write_json(out, profile);
}

/* The first is the default. */
static const struct format formats[] = {
	{ "table",
	  { NULL },
	  table_write,
	  diff_table_write,
	  .for_people = true,
	  .holds_warnings = true,
	  .holds_single_calls = true },
	{ "markdown", { ".md" }, .write_diff = diff_markdown_write },
	{ "json",
	  { ".json", ".jsonl", ".ndjson" },
	  json_write,
	  diff_json_write,
	  .holds_warnings = true,
	  .holds_single_calls = true,
	  .holds_lines = true,
	  .is_whole_profile = true },
	{ "csv", { ".csv" }, csv_write, .lacks_views = 1U << VIEW_BOTTOM_UP, .has_header = true },
	{ "html",
	  { ".html", ".htm" },
	  html_write,
	  diff_html_write,
	  .holds_warnings = true,
	  .holds_single_calls = true,
	  .holds_lines = true,
	  .shows_both_trees = true,
	  .is_one_document = true },
	{ "pprof",
	  { ".pprof", ".pb.gz" },
	  pprof_write,
	  .check_tree = pprof_check,
	  .holds_lines = true,
	  .lacks_views = 1U << VIEW_FLAT | 1U << VIEW_BOTTOM_UP,
	  .is_one_document = true,
	  .is_binary = true },
	{ "folded",
	  { ".folded" },
	  folded_write,
	  .check_tree = folded_check,
	  .lacks_views = 1U << VIEW_FLAT,
	  .is_one_document = true },
	/* No extension: a name that ends in .json is a profile's. */
	{ "trace",
	  { NULL },
	  trace_write,
	  .lacks_views = 1U << VIEW_FLAT | 1U << VIEW_TOP_DOWN | 1U << VIEW_BOTTOM_UP,
	  .holds_single_calls = true,
	  .is_one_document = true,
	  .is_timeline = true },
};

/* They too promise something other than a table. */
static const char *const other_extensions[] = {
	".svg", ".png",  ".jpg",      ".jpeg", ".gif",     ".pdf",    ".ps",   ".dot",
	".xml", ".yaml", ".yml",      ".toml", ".tsv",     ".xls",    ".xlsx", ".ods",
	".doc", ".docx", ".markdown", ".tex",  ".parquet", ".sqlite", ".pb",   ".gz",
	".bz2", ".xz",   ".zst",      ".zip",  ".tar",     NULL,
};

const struct format *format_table(void)
{
	return &formats[0];
}

/* Which of the extensions the path ends with, from 1; else 0. */
static size_t find_extension(const char *path, const char *const *extensions)
{
	for (size_t i = 0; path && extensions[i]; i++) {
		size_t path_length = strlen(path), length = strlen(extensions[i]);

		if (path_length >= length &&
		    strcasecmp(path + path_length - length, extensions[i]) == 0)
			return i + 1;
	}
	return 0;
}

static bool can_write(const struct format *format, bool is_diff)
{
	return is_diff ? format->write_diff != NULL : format->write != NULL;
}

static int refuse(const char *name, const char *path, bool is_diff)
{
	struct text_buffer list;

	text_buffer_open(&list);
	for (size_t i = 1; i < ARRAY_SIZE(formats); i++) {
		if (can_write(&formats[i], is_diff) && name)
			fprintf(list.stream, ", %s", formats[i].name);
		else if (can_write(&formats[i], is_diff) && formats[i].extensions[0])
			fprintf(list.stream, ", %s (%s)", formats[i].name,
				formats[i].extensions[0]);
	}
	text_buffer_close(&list);
	if (name)
		log_error(EINVAL, "unknown format '%s'; choose one of: table%s", name, list.text);
	else
		log_error(EINVAL,
			  "this command writes no %s files; end the name for one of: "
			  "table (.txt)%s; or give --format",
			  strrchr(path, '.'), list.text);
	free(list.text);
	return -EINVAL;
}

static int choose(const char *name, const char *path, bool is_diff, const struct format **format)
{
	bool is_foreign = find_extension(path, other_extensions);

	for (*format = formats; *format < formats + ARRAY_SIZE(formats); ++*format) {
		size_t extension = find_extension(path, (*format)->extensions);
		/* A comparison is one document, and no JSON Lines. */
		bool fits = name ? strcmp(name, (*format)->name) == 0
				 : extension == 1 || (extension && !is_diff);

		if (fits && can_write(*format, is_diff))
			return 0;
		is_foreign |= extension;
	}
	*format = format_table();
	return name || is_foreign ? refuse(name, path, is_diff) : 0;
}

int format_choose(const char *name, const char *path, const struct format **format)
{
	return choose(name, path, false, format);
}

int format_choose_for_diff(const char *name, const char *path, const struct format **format)
{
	return choose(name, path, true, format);
}
