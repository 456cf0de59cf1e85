/* For the tests of user/symbols: builds fixtures in a scratch folder, and asks binutils about them.
 */
#pragma once

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "core/alloc.h"
#include "symbols/names/match.h"

/* cmocka hands each test a state, which these have no use for. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define OUTPUT_BYTES 65536
#define BUILD_NAMES "gcc -O2 -g $FIXTURES/names.c $FIXTURES/twin.c"

/* Runs a shell command, which must succeed. Its output lasts until the next one. */
__attribute__((format(printf, 1, 2))) static inline const char *sh(const char *format, ...)
{
	static char output[OUTPUT_BYTES];
	char command[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);

	FILE *pipe = popen(command, "r");
	assert_non_null(pipe);
	output[fread(output, 1, sizeof(output) - 1, pipe)] = '\0';
	if (pclose(pipe) != 0)
		fail_msg("this failed: %s", command);
	return output;
}

static inline void need(const char *program)
{
	if (*sh("command -v %s || true", program))
		return;
	print_message("%s is not installed\n", program);
	skip();
}

static inline int enter_scratch_folder(void **state)
{
	static char folder[] = "/tmp/pmbpf-test-XXXXXX";
	char *fixtures = realpath("tests/unit/fixtures", NULL);
	bool is_ready = fixtures && mkdtemp(folder) && chdir(folder) == 0 &&
			setenv("FIXTURES", fixtures, 1) == 0 && setenv("SCRATCH", folder, 1) == 0;

	unsetenv("DEBUGINFOD_URLS");
	free(fixtures);
	return is_ready ? 0 : -1;
}

static inline int remove_scratch_folder(void **state)
{
	return system("rm -rf \"$SCRATCH\"");
}

static inline struct image *open_image(const char *path)
{
	struct image *image;
	char *why;

	if (image_open(open(path, O_RDONLY), path, -1, &image, &why) != 0)
		fail_msg("%s %s", path, why);
	return image;
}

/* The addresses, a line each and rising, of the symbols that `nm -C` shows as "a;b;c". */
static inline const char *addresses_of(const char *path, const char *names)
{
	setenv("NAMES", names, 1);
	return sh("nm -C %s | awk 'BEGIN { n = split(ENVIRON[\"NAMES\"], list, \";\");"
		  "for (i in list) wanted[list[i]] = 1 }"
		  "substr($0, 20) in wanted { print $1; seen[substr($0, 20)] = 1 }"
		  "END { for (name in wanted) if (!(name in seen)) print \"no \" name }' | sort -u",
		  path);
}

static inline uint64_t address_of(const char *path, const char *name)
{
	uint64_t vaddr = strtoull(addresses_of(path, name), NULL, 16);

	if (!vaddr)
		fail_msg("nm finds no %s in %s", name, path);
	return vaddr;
}

/* All that some specs give on one file. */
struct outcome {
	int error;
	size_t count;
	char addresses[OUTPUT_BYTES]; /* as addresses_of() gives them */
	char names[OUTPUT_BYTES];     /* "name;", with "(ifunc)" or "(glob)" before the semicolon */
	char said[OUTPUT_BYTES];      /* warnings and explanations, a line each */
};

__attribute__((format(printf, 2, 3))) static inline void add_to(char *text, const char *format, ...)
{
	size_t length = strlen(text);
	va_list args;

	va_start(args, format);
	vsnprintf(text + length, OUTPUT_BYTES - length, format, args);
	va_end(args);
}

/* Frees the specs and the image. The outcome lasts until the next one. */
static inline const struct outcome *outcome_of(struct specs *specs, struct image *image)
{
	static struct outcome outcome;
	struct notes notes = { 0 };
	struct matches matches;

	memset(&outcome, 0, sizeof(outcome));
	outcome.error = specs_match(specs, image, &matches, &notes);
	outcome.count = matches.count;
	if (!outcome.error && specs_any_unmatched(specs))
		specs_explain(specs, &image, 1, &notes);
	for (size_t i = 0; i < matches.count; i++) {
		const struct match *match = &matches.items[i];

		add_to(outcome.addresses, "%016llx\n", (unsigned long long)match->vaddr);
		add_to(outcome.names, "%s%s%s;", match->name, match->is_ifunc ? "(ifunc)" : "",
		       match->by_glob ? "(glob)" : "");
	}
	for (size_t i = 0; i < notes.count; i++)
		add_to(outcome.said, "%s\n", notes.lines[i]);
	matches_free(&matches);
	notes_free(&notes);
	image_close(image);
	specs_free(specs);
	return &outcome;
}

static inline struct specs *one_spec(const char *text)
{
	struct specs *specs = specs_new();

	assert_int_equal(specs_add(specs, text), 0);
	return specs;
}

static inline const struct outcome *ask(const char *path, const char *spec)
{
	return outcome_of(one_spec(spec), open_image(path));
}

/* In `path`, the spec selects just the functions that have these names in `reference`. */
static inline void selects_as_in(const char *path, const char *spec, const char *reference,
				 const char *names)
{
	const struct outcome *outcome = ask(path, spec);
	const char *expected = addresses_of(reference, names);

	if (strcmp(outcome->addresses, expected) != 0)
		fail_msg("in %s, '%s' selects '%s' and not '%s':\n%s%s", path, spec, outcome->names,
			 names, expected, outcome->said);
}

static inline void selects(const char *path, const char *spec, const char *names)
{
	selects_as_in(path, spec, path, names);
}

static inline void assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("'%s' is not in '%s'", part, text);
}

/* Sends standard error to a file, until logged() returns what was written there. */
static inline int start_logging(void)
{
	int saved = dup(STDERR_FILENO), fd = open("log", O_WRONLY | O_CREAT | O_TRUNC, 0600);

	dup2(fd, STDERR_FILENO);
	close(fd);
	return saved;
}

static inline const char *logged(int saved)
{
	dup2(saved, STDERR_FILENO);
	close(saved);
	return sh("cat log");
}
