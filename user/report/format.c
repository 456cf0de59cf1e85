#include "report/format.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/profile_json.h"
#include "core/text.h"
#include "report/html/html.h"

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
	  .for_people = true,
	  .holds_warnings = true,
	  .holds_single_calls = true },
	{ "json",
	  { ".json", ".jsonl", ".ndjson" },
	  json_write,
	  .holds_warnings = true,
	  .holds_single_calls = true,
	  .is_whole_profile = true },
	{ "csv", { ".csv" }, csv_write, .lacks_views = 1U << VIEW_BOTTOM_UP, .has_header = true },
	{ "html",
	  { ".html", ".htm" },
	  html_write,
	  .holds_warnings = true,
	  .holds_single_calls = true,
	  .shows_both_trees = true,
	  .is_one_document = true },
	{ "pprof",
	  { ".pprof", ".pb.gz" },
	  pprof_write,
	  pprof_check,
	  .lacks_views = 1U << VIEW_FLAT | 1U << VIEW_BOTTOM_UP,
	  .is_one_document = true,
	  .is_binary = true },
	{ "folded",
	  { ".folded" },
	  folded_write,
	  folded_check,
	  .lacks_views = 1U << VIEW_FLAT,
	  .is_one_document = true },
};

static const struct format *find_by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (strcmp(formats[i].name, name) == 0)
			return &formats[i];
	}
	return NULL;
}

static bool ends_with(const char *path, const char *extension)
{
	size_t path_length = strlen(path), length = strlen(extension);

	return path_length >= length && strcasecmp(path + path_length - length, extension) == 0;
}

static const struct format *find_by_path(const char *path)
{
	for (size_t i = 0; path && i < ARRAY_SIZE(formats); i++) {
		for (const char *const *extension = formats[i].extensions; *extension;
		     extension++) {
			if (ends_with(path, *extension))
				return &formats[i];
		}
	}
	return &formats[0];
}

bool format_is_foreign(const char *path)
{
	static const char *const extensions[] = {
		".svg", ".png",  ".jpg", ".jpeg",     ".gif", ".pdf",     ".ps",     ".dot",
		".xml", ".yaml", ".yml", ".toml",     ".tsv", ".xls",     ".xlsx",   ".ods",
		".doc", ".docx", ".md",  ".markdown", ".tex", ".parquet", ".sqlite", ".pb",
		".gz",  ".bz2",  ".xz",  ".zst",      ".zip", ".tar",
	};

	for (size_t i = 0; path && i < ARRAY_SIZE(extensions); i++) {
		if (ends_with(path, extensions[i]))
			return true;
	}
	return find_by_path(path) != &formats[0];
}

int format_refuse_path(const char *path, const char *choices)
{
	return log_error(
		EINVAL,
		"this command writes no %s files; end the name for one of: table (.txt), %s; "
		"or give --format",
		strrchr(path, '.'), choices);
}

/* All but the table. */
static char *list_names(bool with_extensions)
{
	struct text_buffer list;

	text_buffer_open(&list);
	for (size_t i = 1; i < ARRAY_SIZE(formats); i++) {
		fprintf(list.stream, "%s%s", i > 1 ? ", " : "", formats[i].name);
		if (with_extensions)
			fprintf(list.stream, " (%s)", formats[i].extensions[0]);
	}
	return text_buffer_close(&list);
}

int format_choose(const char *name, const char *path, const struct format **format)
{
	*format = name ? find_by_name(name) : find_by_path(path);
	if (*format && (name || *format != &formats[0] || !format_is_foreign(path)))
		return 0;

	char *choices = list_names(!name);
	int error = name ? log_error(EINVAL, "unknown format '%s'; choose one of: table, %s", name,
				     choices)
			 : format_refuse_path(path, choices);

	free(choices);
	return error;
}
