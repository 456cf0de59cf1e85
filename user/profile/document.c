#include "profile/document.h"

#include <ctype.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "core/log.h"

#define CHUNK_SIZE 65536
/* What json-c allocates, roughly. Three bytes of text can cost it a whole object. */
#define OBJECT_BYTES 800
#define ARRAY_BYTES 200
#define VALUE_BYTES 100
#define MAX_PARSED_GIB 2

enum place {
	BETWEEN_DOCUMENTS,
	IN_DOCUMENT,
	IN_STRING,
	AFTER_BACKSLASH,
	IN_FOREIGN_LINE,
};

/* The places on the way to the lists, which come first, in the order of enum list. */
enum branch {
	BRANCH_CALL_TREE = LIST_COUNT,
	BRANCH_SAMPLING,
	BRANCH_SAMPLED_TREE,
	BRANCH_LINES,
	BRANCH_ROOT,
};

static const struct {
	int parent;
	const char *key;
} branches[BRANCH_ROOT] = {
	[LIST_FUNCTIONS] = { BRANCH_ROOT, "\"functions\"" },
	[LIST_CALL_PATHS] = { BRANCH_CALL_TREE, "\"paths\"" },
	[LIST_SAMPLED_PATHS] = { BRANCH_SAMPLED_TREE, "\"paths\"" },
	[LIST_INLINED_NAMES] = { BRANCH_LINES, "\"names\"" },
	[LIST_PLACES] = { BRANCH_LINES, "\"places\"" },
	[LIST_PATHS_BY_LINE] = { BRANCH_LINES, "\"paths\"" },
	[BRANCH_CALL_TREE] = { BRANCH_ROOT, "\"call_tree\"" },
	[BRANCH_SAMPLING] = { BRANCH_ROOT, "\"sampling\"" },
	[BRANCH_SAMPLED_TREE] = { BRANCH_SAMPLING, "\"tree\"" },
	[BRANCH_LINES] = { BRANCH_SAMPLING, "\"lines\"" },
};

struct scanner {
	const char *name;
	const struct document_visitor *visitor;
	int branch; /* the innermost that is open */
	size_t branch_depth;
	uint64_t header_bytes,
		item_bytes; /* once parsed: all but the lists, and one of their items */
	enum place place;
	size_t depth;
	size_t string_start; /* of the latest string, which before a bracket is its key */
	size_t mark_bytes;   /* of a byte-order mark, so far */
	bool cut;
	struct document current, whole;
};

int document_refuse_foreign(const char *name)
{
	return log_error(EINVAL, "%s is not a pmbpf profile; save one with `-o FILE.json`", name);
}

int document_refuse_large_file(const char *name)
{
	return log_error(EFBIG,
			 "%s is larger than the %d GiB that a profile may take; its last line is a "
			 "whole profile, so try `tail -n 1 FILE | pmbpf report -`",
			 name, PROFILE_MAX_FILE_GIB);
}

static int append(struct scanner *scanner, char byte)
{
	struct document *document = &scanner->current;

	if (document->length == document->capacity) {
		size_t capacity = document->capacity ? 2 * document->capacity : CHUNK_SIZE;

		if (capacity > (size_t)PROFILE_MAX_DOCUMENT_MIB << 20)
			return log_error(EFBIG,
					 "%s holds a document larger than the %d MiB that one may "
					 "take; measure fewer functions or threads",
					 scanner->name, PROFILE_MAX_DOCUMENT_MIB);

		char *text = realloc(document->text, capacity);

		if (!text)
			return log_error(ENOMEM, "cannot read %s: out of memory", scanner->name);
		document->text = text;
		document->capacity = capacity;
	}
	document->text[document->length++] = byte;
	return 0;
}

static bool names_pmbpf(const struct document *document)
{
	static const char mark[] = "\"pmbpf\"";

	return document->length && memmem(document->text, document->length, mark, strlen(mark));
}

static int finish_document(struct scanner *scanner)
{
	struct document spare = scanner->whole;

	/* Saves reading the rest of some other program's JSON log. */
	if (!scanner->whole.length && !names_pmbpf(&scanner->current))
		return document_refuse_foreign(scanner->name);
	scanner->whole = scanner->current;
	scanner->current = spare;
	scanner->place = BETWEEN_DOCUMENTS;
	scanner->cut = false;
	return scanner->visitor
		       ? scanner->visitor->visit(scanner->visitor->context, &scanner->whole)
		       : 0;
}

static bool follows_key(const struct scanner *scanner, const char *key)
{
	const struct document *document = &scanner->current;

	return document->length - scanner->string_start > strlen(key) &&
	       memcmp(document->text + scanner->string_start, key, strlen(key)) == 0;
}

static void enter_branch(struct scanner *scanner, char bracket)
{
	struct document *document = &scanner->current;

	for (int branch = 0; branch < BRANCH_ROOT; branch++) {
		if (branches[branch].parent != scanner->branch ||
		    (branch < LIST_COUNT) != (bracket == '[') ||
		    !follows_key(scanner, branches[branch].key))
			continue;
		if (branch < LIST_COUNT)
			document->lists[branch].open = document->length - 1;
		scanner->branch = branch;
		scanner->branch_depth++;
		return;
	}
}

static void leave_branch(struct scanner *scanner)
{
	if (scanner->branch < LIST_COUNT)
		scanner->current.lists[scanner->branch].close = scanner->current.length - 1;
	scanner->branch = branches[scanner->branch].parent;
	scanner->branch_depth--;
}

static int weigh(struct scanner *scanner, char byte)
{
	bool is_in_list = scanner->branch < LIST_COUNT;
	uint64_t *bytes = is_in_list ? &scanner->item_bytes : &scanner->header_bytes;

	if (is_in_list && scanner->depth == scanner->branch_depth)
		*bytes = 0;
	*bytes += byte == '{' ? OBJECT_BYTES : byte == '[' ? ARRAY_BYTES : VALUE_BYTES;
	if (*bytes <= (uint64_t)MAX_PARSED_GIB << 30)
		return 0;
	return log_error(EFBIG,
			 "%s has a part that would take more than %d GiB to read; measure fewer "
			 "threads or events",
			 scanner->name, MAX_PARSED_GIB);
}

static int scan_structure(struct scanner *scanner, char byte)
{
	int error = byte == '{' || byte == '[' || byte == ',' ? weigh(scanner, byte) : 0;

	if (error)
		return error;
	if (byte == '"') {
		scanner->place = IN_STRING;
		scanner->string_start = scanner->current.length - 1;
	} else if (byte == '{' || byte == '[') {
		if (scanner->depth++ == scanner->branch_depth)
			enter_branch(scanner, byte);
	} else if (byte == '}' || byte == ']') {
		if (--scanner->depth == 0)
			return finish_document(scanner);
		if (scanner->depth < scanner->branch_depth)
			leave_branch(scanner);
	}
	return 0;
}

static int scan_between(struct scanner *scanner, char byte)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	bool is_in_mark = scanner->mark_bytes;

	if (byte == byte_order_mark[scanner->mark_bytes]) {
		scanner->mark_bytes = (scanner->mark_bytes + 1) % strlen(byte_order_mark);
		return 0;
	}
	scanner->mark_bytes = 0;
	if (isspace((unsigned char)byte) && !is_in_mark)
		return 0;
	scanner->cut = true;
	if (byte != '{' || is_in_mark) {
		scanner->place = IN_FOREIGN_LINE;
		return scanner->whole.length ? 0 : document_refuse_foreign(scanner->name);
	}
	scanner->place = IN_DOCUMENT;
	scanner->depth = scanner->branch_depth = 1;
	scanner->branch = BRANCH_ROOT;
	scanner->header_bytes = 0;
	scanner->string_start = 0;
	scanner->current.length = 0;
	memset(scanner->current.lists, 0, sizeof(scanner->current.lists));
	return append(scanner, byte);
}

static int scan(struct scanner *scanner, char byte)
{
	if (scanner->place == BETWEEN_DOCUMENTS)
		return scan_between(scanner, byte);
	/* No string holds a raw newline: that line was cut, and the next may be whole. */
	if (byte == '\n' && scanner->place != IN_DOCUMENT) {
		scanner->place = BETWEEN_DOCUMENTS;
		return 0;
	}
	if (scanner->place == IN_FOREIGN_LINE)
		return 0;

	int error = append(scanner, byte);

	if (error)
		return error;
	if (scanner->place == IN_DOCUMENT)
		return scan_structure(scanner, byte);
	if (scanner->place == AFTER_BACKSLASH)
		scanner->place = IN_STRING;
	else if (byte == '\\')
		scanner->place = AFTER_BACKSLASH;
	else if (byte == '"')
		scanner->place = IN_DOCUMENT;
	return 0;
}

static int scan_stream(struct scanner *scanner, FILE *in)
{
	char chunk[CHUNK_SIZE];
	uint64_t total = 0;
	size_t length;

	while ((length = fread(chunk, 1, sizeof(chunk), in)) > 0) {
		total += length;
		if (total > (uint64_t)PROFILE_MAX_FILE_GIB << 30)
			return document_refuse_large_file(scanner->name);
		for (size_t i = 0; i < length; i++) {
			int error = scan(scanner, chunk[i]);

			if (error)
				return error;
		}
	}
	if (ferror(in))
		return log_error(EIO, "cannot read %s: %s", scanner->name, strerror(errno));
	return 0;
}

static int refuse_without_document(const struct scanner *scanner)
{
	if (!scanner->cut)
		return log_error(EINVAL, "%s is empty: no profile was written to it",
				 scanner->name);
	if (!names_pmbpf(&scanner->current))
		return document_refuse_foreign(scanner->name);
	return log_error(EINVAL, "%s is cut off before the end of its first profile; measure again",
			 scanner->name);
}

int document_read_last(FILE *in, const char *name, const struct document_visitor *visitor,
		       struct document *document, bool *cut)
{
	struct scanner scanner = { .name = name, .visitor = visitor };
	int error = scan_stream(&scanner, in);

	if (!error && !scanner.whole.length)
		error = refuse_without_document(&scanner);
	if (error)
		document_free(&scanner.whole);
	document_free(&scanner.current);
	*document = scanner.whole;
	*cut = scanner.cut;
	return error;
}

void document_free(struct document *document)
{
	free(document->text);
	*document = (struct document){ 0 };
}
