#include "profile/parse.h"

#include <ctype.h>
#include <errno.h>
#include <json-c/json_tokener.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/log.h"
#include "profile/decode.h"
#include "profile/decode_lines.h"

/* A counter takes more bytes of a document than this, even as a null. */
#define LEAST_COUNTER_BYTES 4
#define MAX_COUNTERS (4UL << 20)
/* Lines share their names and their inlined calls in a file, and no longer once they are read. */
#define MAX_LINES_GROWTH 4096
#define MAX_LINES_BYTES (2ULL << 30)

static const struct {
	const char *key, *item, *owner;
} list_names[LIST_COUNT] = {
	[LIST_FUNCTIONS] = { .key = "functions" },
	[LIST_CALL_PATHS] = { "paths", "path", "call_tree" },
	[LIST_SAMPLED_PATHS] = { "paths", "path", "sampling" },
	[LIST_INLINED_NAMES] = { "names", "name", "lines" },
	[LIST_PLACES] = { "places", "place", "lines" },
	[LIST_PATHS_BY_LINE] = { "paths", "path", "lines" },
};

struct reader {
	const char *name;
	const struct document *document;
	json_tokener *tokener;
	struct decoder decoder;
	struct lines_decoder lines;
};

static int refuse_syntax(const struct reader *reader, enum json_tokener_error cause)
{
	return log_error(EINVAL, "%s is damaged: its last profile is not valid JSON (%s)",
			 reader->name, json_tokener_error_desc(cause));
}

static int refuse_field(const struct reader *reader, const char *key)
{
	return log_error(EINVAL, "%s is damaged: \"%s\" is missing or wrong", reader->name, key);
}

static json_object *parse_span(struct reader *reader, size_t start, size_t end)
{
	return json_tokener_parse_ex(reader->tokener, reader->document->text + start,
				     (int)(end - start));
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return (a->open > b->open) - (a->open < b->open);
}

/* json-c's tree takes some twenty times the room of its text, so lists are parsed item by item. */
static json_object *parse_without_lists(struct reader *reader)
{
	struct span lists[LIST_COUNT];
	size_t start = 0;

	memcpy(lists, reader->document->lists, sizeof(lists));
	qsort(lists, LIST_COUNT, sizeof(*lists), compare_spans);
	for (size_t i = 0; i < LIST_COUNT; i++) {
		if (!lists[i].open)
			continue;

		json_object *root = parse_span(reader, start, lists[i].open + 1);

		if (json_tokener_get_error(reader->tokener) != json_tokener_continue)
			return root;
		start = lists[i].close;
	}
	return parse_span(reader, start, reader->document->length);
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
	if (!reader->document->lists[LIST_FUNCTIONS].open)
		return refuse_field(reader, "functions");
	return 0;
}

static int read_header(struct reader *reader)
{
	json_object *root = parse_without_lists(reader);

	if (!root)
		return refuse_syntax(reader, json_tokener_get_error(reader->tokener));

	int error = check_format(reader, root);

	if (!error)
		decode_header(&reader->decoder, root);
	if (!error && !reader->decoder.bad_field)
		reader->decoder.bad_field = decode_lines_header(
			&reader->lines, json_object_object_get(root, "sampling"));
	if (!error && reader->decoder.bad_field)
		error = refuse_field(reader, reader->decoder.bad_field);
	json_object_put(root);
	return error;
}

static size_t skip_space(const char *text, size_t offset, size_t end)
{
	while (offset < end && isspace((unsigned char)text[offset]))
		offset++;
	return offset;
}

/* Says what is wrong with it, or returns NULL. */
static const char *decode_array(struct reader *reader, enum list list, json_object *item)
{
	struct profile *profile = reader->decoder.profile;

	switch (list) {
	case LIST_CALL_PATHS:
		return decode_path(&reader->decoder, item, &profile->calls);
	case LIST_SAMPLED_PATHS:
		return decode_path(&reader->decoder, item, &profile->sampling.tree);
	case LIST_INLINED_NAMES:
		return decode_name(&reader->lines, item);
	case LIST_PLACES:
		return decode_place(&reader->lines, item);
	default:
		return decode_parts(&reader->lines, item);
	}
}

static int read_item(struct reader *reader, enum list list, size_t index, json_object *item)
{
	struct decoder *decoder = &reader->decoder;

	if (list == LIST_FUNCTIONS) {
		decode_function(decoder, item);
		if (decoder->bad_field)
			return log_error(
				EINVAL, "%s is damaged: \"%s\" of function %zu is missing or wrong",
				reader->name, decoder->bad_field, index + 1);
		return 0;
	}

	const char *fault = decode_array(reader, list, item);

	if (fault)
		return log_error(EINVAL, "%s is damaged: %s %zu of \"%s\" %s", reader->name,
				 list_names[list].item, index, list_names[list].owner, fault);
	return 0;
}

static int read_list(struct reader *reader, enum list list)
{
	const char *text = reader->document->text;
	size_t end = reader->document->lists[list].close;
	size_t offset = skip_space(text, reader->document->lists[list].open + 1, end);

	memset(reader->decoder.totals, 0, sizeof(reader->decoder.totals));
	for (size_t index = 0; offset < end; index++) {
		if (text[offset] != (list == LIST_FUNCTIONS ? '{' : '['))
			return refuse_field(reader, list_names[list].key);
		json_tokener_reset(reader->tokener);

		json_object *item = parse_span(reader, offset, end);

		if (!item)
			return refuse_syntax(reader, json_tokener_get_error(reader->tokener));

		int error = read_item(reader, list, index, item);

		json_object_put(item);
		if (error)
			return error;
		offset =
			skip_space(text, offset + json_tokener_get_parse_end(reader->tokener), end);
		if (offset < end && text[offset] != ',')
			return refuse_syntax(reader, json_tokener_error_parse_array);
		offset = skip_space(text, offset + 1, end);
	}
	return 0;
}

static int read_lists(struct reader *reader)
{
	for (enum list list = 0; list < LIST_COUNT; list++) {
		int error = read_list(reader, list);

		if (error)
			return error;
	}

	const char *fault = decode_lines_finish(&reader->lines);

	return fault ? log_error(EINVAL, "%s is damaged: \"lines\" %s", reader->name, fault) : 0;
}

int parse_document(const struct document *document, const char *name, bool only_if_final,
		   struct profile *profile)
{
	struct reader reader = {
		.name = name,
		.document = document,
		.tokener = json_tokener_new(),
		.decoder.profile = profile,
		.decoder.counter_budget = MIN(document->length / LEAST_COUNTER_BYTES, MAX_COUNTERS),
		.lines = { .sampling = &profile->sampling,
			   .budget_bytes =
				   MIN(document->length * MAX_LINES_GROWTH, MAX_LINES_BYTES) },
	};

	*profile = (struct profile){ 0 };
	if (!reader.tokener)
		return log_error(ENOMEM, "cannot read %s: out of memory", name);

	int error = read_header(&reader);

	if (!error && (profile->final || !only_if_final))
		error = read_lists(&reader);
	lines_decoder_free(&reader.lines);
	json_tokener_free(reader.tokener);
	if (error)
		profile_free(profile);
	return error;
}
