#include "symbols/elf/nm.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/pattern.h"
#include "core/str.h"
#include "core/text.h"
#include "symbols/elf/text_file.h"

#define BLANKS " \t"
#define HEX_DIGITS "0123456789abcdefABCDEF"
#define ADDRESS_DIGITS 16
#define RUST_HASH_DIGITS 16
#define SYSV_FIELDS 7
#define VOTING_BYTES (1 << 16)
#define MAX_QUOTED_BYTES 60
/* bytes_string() takes no longer one. */
#define MAX_NAME_BYTES 65535

struct word {
	const char *text;
	size_t length;
};

struct row {
	struct word file; /* from -A */
	struct word name, address, size;
	char type;
	bool has_decimal_size;
};

typedef bool row_parser(struct word line, struct row *row);

struct reading {
	const char *path;
	struct nm_list *list;
	FILE *strings;
	row_parser *parse;
	struct word file; /* of the rows so far */
};

static struct word between(const char *start, const char *end)
{
	while (start < end && strchr(BLANKS, *start))
		start++;
	while (start < end && strchr(BLANKS, end[-1]))
		end--;
	return (struct word){ start, end - start };
}

static const char *end_of(struct word word)
{
	return word.text + word.length;
}

static bool is_made_of(struct word word, const char *characters)
{
	for (size_t i = 0; i < word.length; i++) {
		if (!strchr(characters, word.text[i]))
			return false;
	}
	return true;
}

static bool is_number(struct word word)
{
	return word.length && word.length <= ADDRESS_DIGITS && is_made_of(word, HEX_DIGITS);
}

static bool is_type(struct word word)
{
	return word.length == 1 && is_made_of(word, "AaBbCcDdGgIiNnpRrSsTtUuVvWw-?_");
}

static bool is_undefined(struct word type)
{
	return type.length == 1 && is_made_of(type, "Uvw");
}

static struct word take_first(struct word *line)
{
	size_t length = 0;

	while (length < line->length && !strchr(BLANKS, line->text[length]))
		length++;

	struct word first = { line->text, length };
	*line = between(end_of(first), end_of(*line));
	return first;
}

static struct word take_last(struct word *line)
{
	const char *start = end_of(*line);

	while (start > line->text && !strchr(BLANKS, start[-1]))
		start--;

	struct word last = between(start, end_of(*line));
	*line = between(line->text, start);
	return last;
}

/* [ADDRESS] [SIZE] TYPE NAME */
static bool parse_bsd_columns(struct word line, struct row *row)
{
	struct word first = take_first(&line), type = first;

	if (!is_undefined(first)) {
		if (!is_number(first))
			return false;
		row->address = first;
		type = take_first(&line);
	}
	if (!is_type(type)) {
		if (!is_number(type))
			return false;
		row->size = type;
		/* Only `go tool nm -size` leaves out the leading zeroes. */
		row->has_decimal_size = type.length < ADDRESS_DIGITS;
		type = take_first(&line);
	}
	row->type = *type.text;
	row->name = line;
	return is_type(type);
}

static bool parse_bsd(struct word line, struct row *row)
{
	const size_t max_colons = 8; /* in a path */
	const char *start = line.text;

	for (size_t i = 0; start && i <= max_colons; i++) {
		*row = (struct row){ .file = between(line.text, start) };
		if (parse_bsd_columns(between(start, end_of(line)), row))
			return true;
		start = memchr(start, ':', end_of(line) - start);
		start = start ? start + 1 : NULL;
	}
	return false;
}

/* [FILE: ]NAME TYPE [ADDRESS [SIZE]]. Some types are digits too, so the longest form goes first. */
static bool parse_posix(struct word line, struct row *row)
{
	const char *colon = memmem(line.text, line.length, ": ", 2);

	*row = (struct row){ 0 };
	if (colon && line.text + strcspn(line.text, "(<{") > colon) {
		row->file = between(line.text, colon);
		line = between(colon + 1, end_of(line));
	}

	struct word last = take_last(&line), after_last = line;
	struct word second = take_last(&line), after_second = line;
	struct word third = take_last(&line);

	if (is_type(third) && is_number(second) && is_number(last))
		*row = (struct row){ row->file, line, second, last, *third.text, false };
	else if (is_type(second) && is_number(last))
		*row = (struct row){ row->file, after_second, last, .type = *second.text };
	else if (is_undefined(last))
		*row = (struct row){ row->file, after_last, .type = *last.text };
	return row->type;
}

/* NAME|ADDRESS|TYPE|ELF TYPE|SIZE|LINE|SECTION, where the name may be `operator|`. */
static bool parse_sysv(struct word line, struct row *row)
{
	struct word fields[SYSV_FIELDS];

	for (size_t i = SYSV_FIELDS; --i > 0;) {
		const char *bar = memrchr(line.text, '|', line.length);

		if (!bar)
			return false;
		fields[i] = between(bar + 1, end_of(line));
		line = between(line.text, bar);
	}
	if (!is_type(fields[2]) || (fields[1].length && !is_number(fields[1])) ||
	    (fields[4].length && !is_number(fields[4])))
		return false;
	*row = (struct row){
		.name = line, .address = fields[1], .size = fields[4], .type = *fields[2].text
	};
	if (starts_with(fields[3].text, "OBJECT"))
		row->type = isupper(row->type) ? 'R' : 'r';
	return true;
}

/* -l adds a tab, a file and a line's number. */
static struct word without_source(const char *text, size_t length)
{
	struct word line = between(text, text + length);
	const char *tab = memrchr(line.text, '\t', line.length);
	const char *colon = tab ? memrchr(tab, ':', end_of(line) - tab) : NULL;

	if (colon && colon[-1] != ':' && (isdigit((unsigned char)colon[1]) || colon[1] == '?'))
		return between(line.text, tab);
	return line;
}

/* One line cannot tell: `add T 1150 4` is in either of two formats. */
static row_parser *choose_format(const char *text)
{
	static row_parser *const parsers[] = { parse_bsd, parse_posix, parse_sysv };
	size_t votes[ARRAY_SIZE(parsers)] = { 0 }, best = 0;

	for (const char *at = text; *at && at - text < VOTING_BYTES; at += strspn(at, "\r\n")) {
		size_t length = strcspn(at, "\r\n");
		struct word line = without_source(at, length);

		for (size_t i = 0; i < ARRAY_SIZE(parsers); i++)
			votes[i] += parsers[i](line, &(struct row){ 0 });
		at += length;
	}
	for (size_t i = 1; i < ARRAY_SIZE(parsers); i++)
		best = votes[i] > votes[best] ? i : best;
	return parsers[best];
}

bool nm_is_demangled(const char *name)
{
	return strchr(name, '(') || strstr(name, "::");
}

/* llvm-nm -C takes Rust's older scheme for C++'s, and leaves `_$LT$a..B$GT$::f::h0123...`. */
static bool put_mangled_again(FILE *out, const char *name, size_t length)
{
	const size_t hash_length = strlen("::h") + RUST_HASH_DIGITS;

	if (length <= hash_length || strcspn(name, " <(") < length ||
	    !starts_with(name + length - hash_length, "::h") ||
	    strspn(name + length - RUST_HASH_DIGITS, HEX_DIGITS) != RUST_HASH_DIGITS)
		return false;
	fputs("_ZN", out);
	for (const char *at = name; at < name + length; at += strspn(at, ":")) {
		int part = (int)strcspn(at, ": ");

		fprintf(out, "%d%.*s", part, part, at);
		at += part;
	}
	fputc('E', out);
	return true;
}

/* Suffixes are ` [clone .isra.0] [clone .cold]` from GNU's nm, and ` (.isra.0.cold)` from LLVM's.
 */
static void put_demangled(FILE *out, const char *name)
{
	const char *suffixes = strstr(name, " [clone .") ?: strstr(name, " (.");
	const char *end = suffixes ? suffixes : name + strlen(name);

	if (!put_mangled_again(out, name, end - name)) {
		if (*name != '<' && memchr(name, '(', end - name) && memchr(name, '<', end - name))
			name = pattern_after_return_type(name);
		fwrite(name, 1, name < end ? end - name : 0, out);
	}
	for (const char *at = end; (at = strchr(at, '.'));) {
		size_t length = strcspn(at, "])");

		fwrite(at, 1, length, out);
		at += length;
	}
}

/* Those of sections, of arm64's marks for code and data, and of stubs, as -a and others show. */
static bool is_special(const char *name)
{
	return !*name || *name == '.' || strstr(name, "@plt") ||
	       is_among(name, STRINGS("$x", "$d")) || starts_with_any(name, STRINGS("$x.", "$d."));
}

static void add_symbol(struct reading *reading, const struct row *row)
{
	struct symbol_copy *symbols = &reading->list->symbols;
	unsigned type = row->type == 'i'            ? STT_GNU_IFUNC
			: strchr("TtWw", row->type) ? STT_FUNC
						    : STT_OBJECT;
	char *name = alloc_printf("%.*s", (int)row->name.length, row->name.text);

	if (!is_special(name)) {
		char *version = strchr(name + 1, '@');
		unsigned binding = version || strchr("VvWw", row->type) ? STB_WEAK
				   : strchr("bdgrst", row->type)        ? STB_LOCAL
									: STB_GLOBAL;

		*ARRAY_APPEND(symbols->entries, symbols->count) = (Elf64_Sym){
			.st_name = (Elf64_Word)ftell(reading->strings),
			.st_info = ELF64_ST_INFO(binding, type),
			.st_shndx = SHN_XINDEX, /* in some section */
			.st_value = strtoull(row->address.text, NULL, 16),
			.st_size = row->size.length ? strtoull(row->size.text, NULL,
							       row->has_decimal_size ? 10 : 16)
						    : 0,
		};
		if (version)
			*version = '\0';
		if (nm_is_demangled(name))
			put_demangled(reading->strings, name);
		else
			fputs(name, reading->strings);
		fputc('\0', reading->strings);
		reading->list->may_be_decimal &= is_made_of(row->address, "0123456789");
	}
	free(name);
}

/* llvm-nm -P gives undefined symbols the address 0, and `go tool nm -size` a size alone. */
static bool is_defined(const struct row *row)
{
	return strchr("BbDdGgiRrSsTtuVvWw", row->type) && !is_made_of(row->address, "0");
}

/* What stands before each file's symbols if nm is given several, and always in System V's format.
 */
static bool is_heading(struct word line)
{
	return end_of(line)[-1] == ':';
}

static bool is_remark(struct word line)
{
	struct word first = take_first(&line);

	/* A complaint of nm's own, after `2>&1`; and System V's titles. */
	return !first.length || *first.text == '#' ||
	       (first.length >= 3 && starts_with(end_of(first) - 3, "nm:")) ||
	       (starts_with(first.text, "Name ") && starts_with(line.text, "Value "));
}

static int refuse_second_file(const struct reading *reading, size_t number)
{
	return log_error(EINVAL,
			 "%s:%zu: the symbols of a second file begin here; run nm on one file at a "
			 "time, and give each list a --symbols of its own",
			 reading->path, number);
}

static int add_row(struct reading *reading, const struct row *row, size_t number)
{
	size_t count = reading->list->symbols.count;

	if (count && (row->file.length != reading->file.length ||
		      (row->file.length &&
		       memcmp(row->file.text, reading->file.text, row->file.length) != 0)))
		return refuse_second_file(reading, number);
	reading->file = row->file;
	if (count == NM_MAX_SYMBOLS)
		return log_error(EFBIG,
				 "%s:%zu: a list may have %d symbols; give the ELF file itself",
				 reading->path, number, NM_MAX_SYMBOLS);
	if (is_defined(row) && row->name.length <= MAX_NAME_BYTES)
		add_symbol(reading, row);
	return 0;
}

static int add_line(struct reading *reading, const char *text, size_t number, bool may_be_cut)
{
	struct word line = without_source(text, strlen(text));
	struct row row;
	bool is_row = reading->parse(line, &row);

	if (!is_row && is_remark(line))
		return 0;
	/* In the POSIX format it is a number that may have lost digits, and else only a name. */
	if (may_be_cut && reading->list->symbols.count) {
		bool is_usable = is_row && reading->parse != parse_posix;

		log_warning(
			"%s:%zu: the last line has no end, so the list may have been cut short%s",
			reading->path, number, is_usable ? "" : "; that line is left out");
		if (!is_usable)
			return 0;
	}
	if (is_row)
		return add_row(reading, &row, number);
	if (is_heading(line))
		return reading->list->symbols.count ? refuse_second_file(reading, number) : 0;
	return log_error(EINVAL,
			 "%s:%zu: '%.*s%s' is not a line of nm's output, such as "
			 "'0000000000001150 T main'; give that output unchanged, or an ELF file",
			 reading->path, number,
			 line.length > MAX_QUOTED_BYTES ? MAX_QUOTED_BYTES : (int)line.length,
			 line.text, line.length > MAX_QUOTED_BYTES ? "..." : "");
}

static bool has_function(const struct symbol_copy *symbols)
{
	for (size_t i = 0; i < symbols->count; i++) {
		if (ELF64_ST_TYPE(symbols->entries[i].st_info) != STT_OBJECT)
			return true;
	}
	return false;
}

int nm_read(char *text, const char *path, struct nm_list *list)
{
	const char *end = text + strlen(text);
	struct text_buffer strings;
	struct reading reading = { .path = path,
				   .list = list,
				   .strings = text_buffer_open(&strings),
				   .parse = choose_format(text) };
	int error = 0;

	*list = (struct nm_list){ .may_be_decimal = true };
	for (size_t number = 1; !error && *text; number++) {
		const char *line = text_file_next_line(&text);

		error = add_line(&reading, line, number, line + strlen(line) == end);
	}
	list->symbols.strings = text_buffer_close(&strings);
	list->symbols.string_bytes = strings.length;
	if (!error && !has_function(&list->symbols))
		error = log_error(EINVAL,
				  "%s names no function with its address; run nm on the file from "
				  "before it was stripped",
				  path);
	return error;
}
