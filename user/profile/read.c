#include "profile/read.h"

#include <ctype.h>
#include <errno.h>
#include <json-c/json_tokener.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "core/log.h"
#include "profile/decode.h"
#include "profile/document.h"

/* A counter takes more bytes of a document than this, even as a null. */
#define LEAST_COUNTER_BYTES 4
#define MAX_COUNTERS (4UL << 20)

struct reader {
	const char *name;
	struct document document;
	json_tokener *tokener;
	struct decoder decoder;
};

static int refuse_syntax(const struct reader *reader, enum json_tokener_error cause)
{
	return log_error(EINVAL, "%s is damaged: its last profile is not valid JSON (%s)",
			 reader->name, json_tokener_error_desc(cause));
}

static int refuse_field(const struct reader *reader, const char *key)
{
	size_t function_count = reader->decoder.profile->function_count;

	if (function_count)
		return log_error(EINVAL,
				 "%s is damaged: \"%s\" of function %zu is missing or wrong",
				 reader->name, key, function_count);
	return log_error(EINVAL, "%s is damaged: \"%s\" is missing or wrong", reader->name, key);
}

static json_object *parse_span(struct reader *reader, size_t start, size_t end)
{
	return json_tokener_parse_ex(reader->tokener, reader->document.text + start,
				     (int)(end - start));
}

/* json-c's tree takes some twenty times the room of its text, so functions are parsed singly. */
static json_object *parse_without_functions(struct reader *reader)
{
	const struct document *document = &reader->document;

	if (document->functions_open) {
		json_object *root = parse_span(reader, 0, document->functions_open + 1);

		if (json_tokener_get_error(reader->tokener) != json_tokener_continue)
			return root;
	}
	return parse_span(reader, document->functions_close, document->length);
}

static int check_format(const struct reader *reader, json_object *root)
{
	const char *format = json_object_get_string(json_object_object_get(root, "format"));
	json_object *version = json_object_object_get(root, "version");

	if (!format || strcmp(format, "pmbpf") != 0)
		return document_refuse_foreign(reader->name);
	if (json_object_get_double(version) > PROFILE_VERSION)
		return log_error(
			ENOTSUP,
			"%s is a version %s profile, and this pmbpf reads up to version %d; "
			"open it with a newer pmbpf",
			reader->name, json_object_get_string(version), PROFILE_VERSION);
	if (json_object_get_int(version) < 1)
		return refuse_field(reader, "version");
	if (!reader->document.functions_open)
		return refuse_field(reader, "functions");
	return 0;
}

static int read_header(struct reader *reader)
{
	json_object *root = parse_without_functions(reader);

	if (!root)
		return refuse_syntax(reader, json_tokener_get_error(reader->tokener));

	int error = check_format(reader, root);

	if (!error)
		decode_header(&reader->decoder, root);
	json_object_put(root);
	return error;
}

static size_t skip_space(const struct document *document, size_t offset)
{
	while (offset < document->functions_close && isspace((unsigned char)document->text[offset]))
		offset++;
	return offset;
}

static int read_functions(struct reader *reader)
{
	const struct document *document = &reader->document;
	size_t offset = skip_space(document, document->functions_open + 1);

	while (offset < document->functions_close && !reader->decoder.bad_field) {
		if (document->text[offset] != '{')
			return refuse_field(reader, "functions");
		json_tokener_reset(reader->tokener);

		json_object *function = parse_span(reader, offset, document->functions_close);

		if (!function)
			return refuse_syntax(reader, json_tokener_get_error(reader->tokener));
		decode_function(&reader->decoder, function);
		json_object_put(function);
		offset = skip_space(document, offset + json_tokener_get_parse_end(reader->tokener));
		if (offset < document->functions_close && document->text[offset] != ',')
			return refuse_syntax(reader, json_tokener_error_parse_array);
		offset = skip_space(document, offset + 1);
	}
	return reader->decoder.bad_field ? refuse_field(reader, reader->decoder.bad_field) : 0;
}

int profile_read_stream(FILE *in, const char *name, struct profile *profile)
{
	struct reader reader = { .name = name, .decoder.profile = profile };
	bool cut;

	*profile = (struct profile){ 0 };

	int error = document_read_last(in, name, &reader.document, &cut);

	if (error)
		return error;
	reader.decoder.counter_budget =
		MIN(reader.document.length / LEAST_COUNTER_BYTES, MAX_COUNTERS);
	reader.tokener = json_tokener_new();
	if (!reader.tokener) {
		error = log_error(ENOMEM, "cannot read %s: out of memory", name);
		goto out;
	}
	error = read_header(&reader);
	if (!error)
		error = read_functions(&reader);
	json_tokener_free(reader.tokener);
	if (!error && cut)
		log_warning("%s is cut off in its last line; showing the last whole profile in it",
			    name);
out:
	if (error)
		profile_free(profile);
	document_free(&reader.document);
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

int profile_read(const char *path, struct profile *profile)
{
	bool is_stdin = strcmp(path, "-") == 0;
	const char *name = is_stdin ? "standard input" : path;
	FILE *in = is_stdin ? stdin : fopen(path, "re");

	*profile = (struct profile){ 0 };
	if (!in)
		return log_error(errno, "cannot open %s: %s", path, strerror(errno));

	int error = check_file(in, name);

	if (!error)
		error = profile_read_stream(in, name, profile);
	if (!is_stdin)
		fclose(in);
	return error;
}
