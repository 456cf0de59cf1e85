/* Reads a list of specs, as editors and shells save it. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/rights.h"
#include "symbols/elf/text_file.h"
#include "symbols/names/spec.h"
#include "symbols/names/specs.h"

#define MAX_FILE_MIB 16
#define MAX_FILE_BYTES ((size_t)MAX_FILE_MIB << 20)

static int read_all(const char *path, struct text_file *file)
{
	int fd = rights_open(path, O_RDONLY);
	int error = fd < 0 ? fd : text_file_read(fd, MAX_FILE_BYTES, file);

	if (fd >= 0)
		close(fd);
	if (error == -EFBIG)
		return log_error(EFBIG,
				 "%s is larger than the %d MiB that a list of functions may be: "
				 "replace names with globs",
				 path, MAX_FILE_MIB);
	if (error)
		return log_error(-error, "cannot read the list of functions %s: %s%s", path,
				 strerror(-error), rights_advice(-error));
	return 0;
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

	for (size_t number = 1; *text; number++) {
		const char *line = clean_line(text_file_next_line(&text));

		if (*line) {
			char *origin = alloc_printf("%s:%zu: ", path, number);
			int error = specs_add_from(specs, line, origin);

			free(origin);
			if (error)
				return error;
			has_names = true;
		}
	}
	if (!has_names)
		return log_error(EINVAL, "%s names no function: write one name or glob a line",
				 path);
	return 0;
}

int specs_add_file(struct specs *specs, const char *path)
{
	struct text_file file = { 0 };
	int error = read_all(path, &file);

	specs->latest_count = 0;
	if (!error && !text_file_decode(&file))
		error = log_error(EINVAL,
				  "%s is not a text file: save it as UTF-8, with one name a line",
				  path);
	if (!error)
		error = add_lines(specs, file.text, path);
	free(file.text);
	return error;
}
