#include "engine/stacks/jit_symbols.h"

#include <ctype.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"

/* With the tree's node, and what malloc() adds to both. */
#define SYMBOL_BYTES 96

struct cursor {
	const char *at, *end;
};

static bool is_blank(const struct cursor *cursor)
{
	return cursor->at < cursor->end && (*cursor->at == ' ' || *cursor->at == '\t');
}

static void skip_blanks(struct cursor *cursor)
{
	while (is_blank(cursor))
		cursor->at++;
}

/* Also takes the blanks that must follow it. */
static bool take_number(struct cursor *cursor, uint64_t *number)
{
	if (cursor->end - cursor->at > 2 && strncasecmp(cursor->at, "0x", 2) == 0)
		cursor->at += 2;
	const char *first = cursor->at;

	for (*number = 0; cursor->at < cursor->end && isxdigit((unsigned char)*cursor->at);
	     cursor->at++) {
		int digit = *cursor->at <= '9' ? *cursor->at - '0' : (*cursor->at | ' ') - 'a' + 10;

		if (*number >> 60)
			return false;
		*number = *number << 4 | (uint64_t)digit;
	}
	bool is_number = cursor->at > first && is_blank(cursor);

	skip_blanks(cursor);
	return is_number;
}

/* The tree's ranges do not overlap, so a range that touches several finds one of them. */
static int compare_ranges(const void *left, const void *right)
{
	const struct jit_symbol *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

static struct jit_symbol *find_overlap(const struct jit_symbols *symbols, uint64_t start,
				       uint64_t end)
{
	const struct jit_symbol range = { .start = start, .end = end };
	struct jit_symbol **node = tfind(&range, &symbols->root, compare_ranges);

	return node ? *node : NULL;
}

static void insert(struct jit_symbols *symbols, const struct jit_symbol *range, const char *name,
		   size_t length)
{
	size_t bytes = SYMBOL_BYTES + length;

	if (symbols->bytes + bytes > JIT_MAX_BYTES ||
	    *symbols->all_bytes + bytes > JIT_MAX_ALL_BYTES) {
		symbols->was_full = true;
		return;
	}
	struct jit_symbol *symbol = alloc_zeroed(1, sizeof(*symbol) + length + 1);

	*symbol = *range;
	memcpy(symbol->name, name, length);
	symbol->name[length] = '\0';
	if (!tsearch(symbol, &symbols->root, compare_ranges))
		alloc_fail();
	symbols->bytes += bytes;
	*symbols->all_bytes += bytes;
}

static void take_away(struct jit_symbols *symbols, uint64_t start, uint64_t end)
{
	for (struct jit_symbol *old; (old = find_overlap(symbols, start, end));) {
		if (old->start < start) {
			struct jit_symbol rest = *old;

			rest.start = end;
			old->end = start;
			if (rest.start < rest.end)
				insert(symbols, &rest, old->name, strlen(old->name));
		} else if (old->end > end) {
			old->start = end;
		} else {
			size_t bytes = SYMBOL_BYTES + strlen(old->name);

			symbols->bytes -= bytes;
			*symbols->all_bytes -= bytes;
			tdelete(old, &symbols->root, compare_ranges);
			free(old);
		}
	}
}

bool jit_symbols_add(struct jit_symbols *symbols, const char *line, size_t length,
		     uint64_t file_offset)
{
	struct cursor cursor = { line, line + length };
	uint64_t start, size;

	while (cursor.end > line && isspace((unsigned char)cursor.end[-1]))
		cursor.end--;
	skip_blanks(&cursor);
	if (!take_number(&cursor, &start) || !take_number(&cursor, &size) || start + size <= start)
		return false;
	length = strnlen(cursor.at, (size_t)(cursor.end - cursor.at));
	if (!length)
		return false;
	if (length > JIT_MAX_NAME_BYTES) {
		symbols->has_cut_name = true;
		length = JIT_MAX_NAME_BYTES;
	}
	/* Even if there is no room for this name, the earlier ones no longer hold. */
	take_away(symbols, start, start + size);
	insert(symbols, &(struct jit_symbol){ start, start + size, file_offset, 0 }, cursor.at,
	       length);
	return true;
}

struct jit_symbol *jit_symbols_find(const struct jit_symbols *symbols, uint64_t address)
{
	return address == UINT64_MAX ? NULL : find_overlap(symbols, address, address + 1);
}

void jit_symbols_clear(struct jit_symbols *symbols)
{
	tdestroy(symbols->root, free);
	symbols->root = NULL;
	*symbols->all_bytes -= symbols->bytes;
	symbols->bytes = 0;
}
