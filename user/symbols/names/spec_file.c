/* Reads a list of specs, as editors and shells save it. */
#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/rights.h"
#include "symbols/names/spec.h"
#include "symbols/names/specs.h"

#define MAX_FILE_MIB 16
#define MAX_FILE_BYTES ((size_t)MAX_FILE_MIB << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Any kind of file will do, since the user named it: `<(nm ...)` is a pipe. */
static int read_all(const char *path, char **text, size_t *size)
{
	FILE *file = rights_open_stream(path);
	int error = file ? 0 : errno;

	if (file) {
		for (int c; *size <= MAX_FILE_BYTES && (c = getc(file)) != EOF;)
			*ARRAY_APPEND(*text, *size) = (char)c;
		error = ferror(file) ? errno : 0;
		fclose(file);
	}
	*text = alloc_one_more(*text, *size, 1);
	if (error)
		return log_error(error, "cannot read the list of functions %s: %s%s", path,
				 strerror(error), rights_advice(error));
	if (*size > MAX_FILE_BYTES)
		return log_error(EFBIG,
				 "%s is larger than the %d MiB that a list of functions may be: "
				 "replace names with globs",
				 path, MAX_FILE_MIB);
	return 0;
}

static bool convert_from_utf16(char **text, size_t *size)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if ((intptr_t)converter == -1)
		return false;

	size_t in_left = *size, out_left = 2 * *size;
	char *converted = alloc_zeroed(out_left + 1, 1), *in = *text, *out = converted;
	bool is_valid = iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1;

	iconv_close(converter);
	free(*text);
	*text = converted;
	*size = out - converted;
	return is_valid;
}

/* Text from web pages has no-break and zero-width spaces; joined files have marks inside. */
static void blank_invisible(char *text)
{
	static const char *const invisible[] = { BYTE_ORDER_MARK, "\xc2\xa0", "\xe2\x80\x8b",
						 "\x1a" };

	for (size_t i = 0; i < ARRAY_SIZE(invisible); i++) {
		for (char *at = text; (at = strstr(at, invisible[i]));)
			memset(at, ' ', strlen(invisible[i]));
	}
}

/* A # inside a word belongs to the name, as in `{lambda()#1}`. */
static char *clean_line(char *line)
{
	char *end = line;

	while (*end && !(*end == '#' && (end == line || isspace((unsigned char)end[-1]))))
		end++;
	while (end > line && isspace((unsigned char)end[-1]))
		end--;
	while (line < end && isspace((unsigned char)*line))
		line++;
	if (end - line >= 2 && (*line == '"' || *line == '\'') && end[-1] == *line) {
		line++;
		end--;
	}
	*end = '\0';
	return line;
}

static int add_lines(struct specs *specs, char *text, const char *path)
{
	bool has_names = false;

	blank_invisible(text);
	for (size_t number = 1; *text; number++) {
		char *end = text + strcspn(text, "\r\n");
		char *next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');

		*end = '\0';
		text = clean_line(text);
		if (*text) {
			char *origin = alloc_printf("%s:%zu: ", path, number);
			int error = specs_add_from(specs, text, origin);

			free(origin);
			if (error)
				return error;
			has_names = true;
		}
		text = next;
	}
	if (!has_names)
		return log_error(EINVAL, "%s names no function: write one name or glob a line",
				 path);
	return 0;
}

int specs_add_file(struct specs *specs, const char *path)
{
	char *text = NULL;
	size_t size = 0;
	int error = read_all(path, &text, &size);
	bool is_utf16 = strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0;

	specs->latest_count = 0;
	if (!error && ((is_utf16 && !convert_from_utf16(&text, &size)) || strlen(text) != size))
		error = log_error(EINVAL,
				  "%s is not a text file: save it as UTF-8, with one name a line",
				  path);
	if (!error)
		error = add_lines(specs, text, path);
	free(text);
	return error;
}
