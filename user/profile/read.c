#include "profile/read.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "core/log.h"
#include "core/rights.h"
#include "profile/parse.h"
#include "profile/runs.h"

#define CUT_LINE "is cut off in its last line; showing the last whole profile in it"

struct collection {
	const char *name;
	struct profile *whole;
	bool ends_unfinished;
};

int profile_read_stream(FILE *in, const char *name, struct profile *profile)
{
	struct document document;
	bool cut;
	int error = document_read_last(in, name, NULL, &document, &cut);

	*profile = (struct profile){ 0 };
	if (!error)
		error = parse_document(&document, name, false, profile);
	if (!error && cut) {
		profile->cut_off = CUT_LINE;
		log_warning("%s %s", name, profile->cut_off);
	}
	document_free(&document);
	return error;
}

static int collect_run(void *context, const struct document *document)
{
	struct collection *collection = context;
	struct profile dump;
	int error = parse_document(document, collection->name, true, &dump);

	collection->ends_unfinished = !dump.final;
	if (dump.final) {
		const char *fault = profile_append_runs(collection->whole, &dump);

		if (fault)
			error = log_error(EINVAL,
					  "%s holds several profiles, which count as runs of one "
					  "program, but %s; keep each build in a file of its own",
					  collection->name, fault);
	}
	profile_free(&dump);
	return error;
}

int profile_read_runs_stream(FILE *in, const char *name, struct profile *profile)
{
	struct collection collection = { .name = name, .whole = profile };
	const struct document_visitor visitor = { collect_run, &collection };
	struct document last;
	bool cut;

	*profile = (struct profile){ 0 };

	int error = document_read_last(in, name, &visitor, &last, &cut);

	if (error)
		profile_free(profile);
	else if (!profile->final)
		error = parse_document(&last, name, false, profile);
	else if (collection.ends_unfinished || cut)
		profile->cut_off = "is cut off in its last run; using the runs before it";
	if (!error && cut && !profile->final)
		profile->cut_off = CUT_LINE;
	if (profile->cut_off)
		log_warning("%s %s", name, profile->cut_off);
	document_free(&last);
	return error;
}

static int check_file(FILE *in, const char *name)
{
	struct stat status;

	if (fstat(fileno(in), &status) != 0)
		return log_error(errno, "cannot read %s: %s", name, strerror(errno));
	if (S_ISDIR(status.st_mode))
		return log_error(EISDIR, "%s is a folder; name a profile saved with `-o FILE.json`",
				 name);
	if (status.st_size > (off_t)PROFILE_MAX_FILE_GIB << 30)
		return document_refuse_large_file(name);
	return 0;
}

static int read_path(const char *path, int (*read)(FILE *, const char *, struct profile *),
		     struct profile *profile)
{
	bool is_stdin = strcmp(path, "-") == 0;
	const char *name = is_stdin ? "standard input" : path;
	FILE *in = is_stdin ? stdin : rights_open_stream(path);

	*profile = (struct profile){ 0 };
	if (!in)
		return log_error(errno, "cannot open %s: %s%s", path, strerror(errno),
				 rights_advice(errno));

	int error = check_file(in, name);

	if (!error)
		error = read(in, name, profile);
	if (!is_stdin)
		fclose(in);
	return error;
}

int profile_read(const char *path, struct profile *profile)
{
	return read_path(path, profile_read_stream, profile);
}

int profile_read_runs(const char *path, struct profile *profile)
{
	return read_path(path, profile_read_runs_stream, profile);
}
