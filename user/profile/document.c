#include "profile/document.h"

#include <ctype.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "core/log.h"
#include "profile/read.h"

#define CHUNK_SIZE 65536

enum place {
	BETWEEN_DOCUMENTS,
	IN_DOCUMENT,
	IN_STRING,
	AFTER_BACKSLASH,
	IN_FOREIGN_LINE,
};

struct scanner {
	const char *name;
	enum place place;
	size_t depth;
	size_t string_start; /* of the latest string, which before a bracket is its key */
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
	return 0;
}

static bool follows_functions_key(const struct scanner *scanner)
{
	static const char key[] = "\"functions\"";
	const struct document *document = &scanner->current;

	return document->length - scanner->string_start > strlen(key) &&
	       memcmp(document->text + scanner->string_start, key, strlen(key)) == 0;
}

static int scan_structure(struct scanner *scanner, char byte)
{
	struct document *document = &scanner->current;
	size_t offset = document->length - 1;

	if (byte == '"') {
		scanner->place = IN_STRING;
		scanner->string_start = offset;
	} else if (byte == '{' || byte == '[') {
		if (++scanner->depth == 2 && byte == '[' && follows_functions_key(scanner)) {
			document->functions_open = offset;
			document->functions_close = 0;
		}
	} else if (byte == '}' || byte == ']') {
		if (--scanner->depth == 0)
			return finish_document(scanner);
		if (scanner->depth == 1 && document->functions_open && !document->functions_close)
			document->functions_close = offset;
	}
	return 0;
}

static int scan_between(struct scanner *scanner, char byte)
{
	if (isspace((unsigned char)byte))
		return 0;
	scanner->cut = true;
	if (byte != '{') {
		scanner->place = IN_FOREIGN_LINE;
		return scanner->whole.length ? 0 : document_refuse_foreign(scanner->name);
	}
	scanner->place = IN_DOCUMENT;
	scanner->depth = 1;
	scanner->string_start = 0;
	scanner->current.length = 0;
	scanner->current.functions_open = scanner->current.functions_close = 0;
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
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	const size_t mark_length = strlen(byte_order_mark);
	char chunk[CHUNK_SIZE];
	uint64_t total = 0;
	size_t length;

	while ((length = fread(chunk, 1, sizeof(chunk), in)) > 0) {
		bool marked = !total && length >= mark_length &&
			      memcmp(chunk, byte_order_mark, mark_length) == 0;

		total += length;
		if (total > (uint64_t)PROFILE_MAX_FILE_GIB << 30)
			return document_refuse_large_file(scanner->name);
		for (size_t i = marked ? mark_length : 0; i < length; i++) {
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

int document_read_last(FILE *in, const char *name, struct document *document, bool *cut)
{
	struct scanner scanner = { .name = name };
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
