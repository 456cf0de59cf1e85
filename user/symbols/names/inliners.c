#include "symbols/names/inliners.h"

#include <stdlib.h>

#include "core/alloc.h"
#include "core/spelling.h"
#include "core/system.h"
#include "symbols/dwarf/functions.h"
#include "symbols/dwarf/lines.h"
#include "symbols/dwarf/reader.h"
#include "symbols/dwarf/split.h"
#include "symbols/dwarf/units.h"
#include "symbols/elf/go_table.h"
#include "symbols/names/die_name.h"

#define ALWAYS_SEARCHED_BYTES ((uint64_t)4 << 20)
#define MAX_WORD_BYTES 256
/* Some 200 MB, were each name 2,000 bytes long. */
#define MAX_INLINEES 100000

struct search {
	struct image *image;
	struct dwarf *dwarf;
	struct inlinees *found;
	uint64_t deadline_ns, searched_bytes;
	bool *is_searched;          /* for each unit */
	struct map origins;         /* what each declaration or name has turned out to be */
	const char *text;           /* either this says which names are wanted, */
	struct name_index words;    /* or these do, which it owns */
	struct name_index files;    /* item i is the file of found->items[i] */
	bool uses_file, is_skipped; /* the unit at hand */
};

struct origin {
	struct key key;
	size_t item;
};

/* What all spellings of a name hold: `push_back` of `push_back<int>`, or `operator`. */
static const char *first_word(const char *name, char word[MAX_WORD_BYTES])
{
	size_t length = 0;

	name += name[0] == '~';
	while (length + 1 < MAX_WORD_BYTES && spelling_is_word(name[length]))
		length++;
	*(char *)mempcpy(word, name, length) = '\0';
	return word;
}

static bool is_wanted(const struct search *search, const char *name)
{
	char word[MAX_WORD_BYTES];

	if (search->words.count)
		return name_index_find(&search->words, first_word(name, word)) != LOOKUP_NONE;
	return !search->text || strcasestr(search->text, first_word(name, word));
}

static void want(struct search *search, const char *name)
{
	char word[MAX_WORD_BYTES];

	if (name_index_find(&search->words, first_word(name, word)) == LOOKUP_NONE)
		name_index_add(&search->words, alloc_string(word));
}

static bool is_late(const struct search *search)
{
	return search->searched_bytes >= ALWAYS_SEARCHED_BYTES &&
	       monotonic_ns() >= search->deadline_ns;
}

/* Its strings are borrowed. */
static size_t item_for(struct inlinees *found, struct inlinee function)
{
	for (size_t i = name_index_find(&found->by_name, function.name); i != LOOKUP_NONE;
	     i = found->by_name.next[i]) {
		if (found->items[i].line == function.line &&
		    strcmp(found->items[i].file, function.file) == 0)
			return i;
	}
	if (found->count >= MAX_INLINEES) {
		found->is_complete = false;
		return LOOKUP_NONE;
	}
	function.name = alloc_string(function.name);
	function.symbol = alloc_string(function.symbol);
	function.file = alloc_string(function.file);
	*ARRAY_APPEND(found->items, found->count) = function;
	name_index_add(&found->by_name, function.name);
	return found->count - 1;
}

static size_t item_for_die(struct search *search, const struct die *die)
{
	const char *short_name = die_name(die);
	char *name = short_name && is_wanted(search, short_name) ? name_of_die(die) : NULL;

	if (!name)
		return LOOKUP_NONE;

	struct attribute file = die_inherited(die, DW_AT_decl_file);
	const char *path = file.form ? unit_file(file.unit, file.value) : NULL;
	size_t item = item_for(
		search->found,
		(struct inlinee){ .name = name,
				  .symbol = (char *)die_linkage_name(die),
				  .file = (char *)(path ? basename(path) : ""),
				  .line = die_inherited(die, DW_AT_decl_line).value,
				  .is_artificial = die_inherited(die, DW_AT_artificial).value,
				  .is_rust = language_of_die(die) == DW_LANG_Rust });

	free(name);
	return item;
}

static size_t item_for_call(struct search *search, const struct die *call)
{
	struct attribute link = die_attribute(call, DW_AT_abstract_origin);
	struct key key = { link.form, link.value };
	struct origin *origin = map_find(&search->origins, key);

	if (!origin) {
		origin = map_add(&search->origins, key, sizeof(*origin));
		origin->item = item_for_die(search, call);
	}
	return origin->item;
}

static void add_caller(struct inlinee *function, uint64_t vaddr)
{
	if (!function->caller_count || function->callers[function->caller_count - 1] != vaddr)
		*ARRAY_APPEND(function->callers, function->caller_count) = vaddr;
}

static void note_code(struct search *search, size_t item)
{
	if (item != LOOKUP_NONE)
		search->found->items[item].has_code = true;
}

static void search_function(struct search *search, const struct die *function, uint64_t vaddr)
{
	size_t count;
	struct inlined_call *calls = function_calls(function, &count);
	struct die call;

	note_code(search, item_for_die(search, function));
	for (size_t i = 0; i < count && die_at(function->unit, calls[i].offset, &call); i++) {
		size_t item = item_for_call(search, &call);
		struct die caller = *function;

		if (item == LOOKUP_NONE ||
		    (calls[i].caller != NO_CALLER &&
		     !die_at(call.unit, calls[calls[i].caller].offset, &caller)))
			continue;
		if (!call_is_rejoined_part(&call, &caller))
			add_caller(&search->found->items[item], vaddr);
	}
	free(calls);
}

static void search_unit(struct search *search, struct unit *skeleton)
{
	bool *is_searched = &search->is_searched[skeleton - search->dwarf->main.units];

	if (*is_searched || skeleton->language == DW_LANG_Go)
		return;
	*is_searched = true;

	struct unit *unit = unit_with_entries(skeleton);
	size_t count;
	const struct dwarf_function *functions = unit_functions(unit, &count);
	struct die function;

	for (size_t i = 0; i < count && die_at(unit, functions[i].offset, &function); i++)
		search_function(search, &function, functions[i].vaddr);
	search->searched_bytes += unit->end - unit->offset;
	map_free(&search->origins);
	unit_forget_index(unit);
}

/* What follows the package's path, and a method's type: `Insert` of `a/b.(*Tree[int]).Insert`. */
static const char *go_short_name(const char *name)
{
	const char *last = name;

	for (const char *at = name; *at; at = *at == '[' ? spelling_skip_group(at) : at + 1) {
		if (*at == '.')
			last = at + 1;
	}
	return last;
}

static size_t item_for_go(struct search *search, const char *name)
{
	if (!is_wanted(search, go_short_name(name)))
		return LOOKUP_NONE;
	return item_for(
		search->found,
		(struct inlinee){ .name = (char *)name, .file = (char *)"", .is_go = true });
}

static void search_go(struct search *search)
{
	size_t count, done = 0;
	const struct go_function *functions = go_functions(search->image, &count);
	struct go_inlined_call call;

	for (; done < count && !is_late(search); done++) {
		const struct go_function *function = &functions[done];
		int64_t call_count = go_call_count(search->image, function);

		note_code(search, item_for_go(search, function->name));
		for (int64_t i = 0;
		     i < call_count && go_inlined_call(search->image, function, i, &call); i++) {
			size_t item = item_for_go(search, call.name);

			if (item != LOOKUP_NONE)
				add_caller(&search->found->items[item], function->start);
		}
		/* An entry takes about as long as this much DWARF. */
		search->searched_bytes += 16 * (1 + call_count);
	}
	search->found->is_complete &= done == count;
	for (size_t i = 0; i < search->found->count; i++)
		search->found->items[i].may_have_more |=
			done < count && search->found->items[i].is_go;
}

static void open_dwarf(struct search *search)
{
	if (search->dwarf)
		return;
	search->dwarf = dwarf_open(search->image);
	search->is_searched = alloc_zeroed(search->dwarf->main.unit_count, sizeof(bool));
}

static void finish(struct search *search)
{
	struct inlinees *found = search->found;
	bool is_sound =
		search->dwarf ? dwarf_is_sound(search->dwarf) : image_is_intact(search->image);

	for (size_t i = 0; i < found->count; i++) {
		struct inlinee *function = &found->items[i];

		function->caller_count =
			is_sound ? ADDRESS_SORT_UNIQUE(function->callers, function->caller_count)
				 : 0;
	}
	for (size_t i = 0; i < search->words.count; i++)
		free((char *)search->words.names[i]);
	name_index_free(&search->words);
	name_index_free(&search->files);
	free(search->is_searched);
	dwarf_close(search->dwarf);
}

static size_t item_for_match(struct search *search, const struct match *match)
{
	const struct go_function *go = go_function_at(search->image, match->vaddr);
	struct die function;

	if (go) {
		want(search, go_short_name(go->name));
		return item_for_go(search, go->name);
	}
	open_dwarf(search);

	struct unit *unit = dwarf_unit_at(search->dwarf, match->vaddr);

	if (!unit || (match->by_glob && is_late(search)))
		return LOOKUP_NONE;
	unit = unit_with_entries(unit);
	if (!unit->index && match->by_glob)
		search->searched_bytes += unit->end - unit->offset;
	if (!unit_function_at(unit, match->vaddr, &function) || !die_name(&function))
		return LOOKUP_NONE;
	want(search, die_name(&function));
	return item_for_die(search, &function);
}

static void check_file(void *context, const char *name)
{
	struct search *search = context;

	for (size_t i = name_index_find(&search->files, name); i != LOOKUP_NONE;
	     i = search->files.next[i]) {
		search->uses_file = true;
		if (!search->is_skipped || search->found->items[i].may_have_more)
			return;
		search->found->items[i].may_have_more = true;
	}
}

/* A unit that has code from a source file lists that file, and such lists are quick to read. */
static void search_users_of_files(struct search *search)
{
	const struct dwarf_file *file = &search->dwarf->main;
	bool lacks_file = false;

	for (size_t i = 0; i < search->found->count; i++) {
		const struct inlinee *function = &search->found->items[i];

		name_index_add(&search->files, function->file);
		lacks_file |= !*function->file && !function->is_go;
	}
	for (size_t i = 0; i < file->unit_count; i++) {
		if (search->is_searched[i])
			continue;
		search->uses_file = lacks_file;
		search->is_skipped = is_late(search);
		if (search->is_skipped && !search->deadline_ns)
			return;
		unit_visit_files(&file->units[i], check_file, search);
		if (search->uses_file && !search->is_skipped)
			search_unit(search, &file->units[i]);
	}
}

/* Their own units first, and those of exact names whatever the time. */
static void search_dwarf_for_matches(struct search *search, const struct matches *matches,
				     const size_t *items)
{
	bool has_any = false;

	for (size_t i = 0; i < matches->count; i++) {
		const struct match *match = &matches->items[i];
		struct unit *unit =
			items[i] == LOOKUP_NONE ? NULL : dwarf_unit_at(search->dwarf, match->vaddr);

		has_any |= unit != NULL;
		if (unit && (!match->by_glob || !is_late(search)))
			search_unit(search, unit);
	}
	if (has_any)
		search_users_of_files(search);
}

void inliners_of_matches(struct image *image, const struct matches *matches, uint64_t deadline_ns,
			 struct inlinees *found, size_t *items)
{
	struct search search = { .image = image, .found = found, .deadline_ns = deadline_ns };
	bool has_go = false;

	*found = (struct inlinees){ .is_complete = true };
	for (size_t i = 0; i < matches->count; i++)
		items[i] = item_for_match(&search, &matches->items[i]);
	search.searched_bytes = 0;
	if (search.dwarf)
		search_dwarf_for_matches(&search, matches, items);
	for (size_t i = 0; i < found->count; i++)
		has_go |= found->items[i].is_go;
	if (has_go)
		search_go(&search);
	finish(&search);
}

void inliners_by_name(struct image *image, const char *text, uint64_t deadline_ns,
		      struct inlinees *found)
{
	struct search search = {
		.image = image, .found = found, .deadline_ns = deadline_ns, .text = text
	};
	size_t done = 0;

	*found = (struct inlinees){ .is_complete = true };
	search_go(&search);
	open_dwarf(&search);
	for (; done < search.dwarf->main.unit_count && !is_late(&search); done++)
		search_unit(&search, &search.dwarf->main.units[done]);
	found->is_complete &= done == search.dwarf->main.unit_count;
	finish(&search);
}

void inlinees_free(struct inlinees *found)
{
	for (size_t i = 0; i < found->count; i++) {
		free(found->items[i].name);
		free(found->items[i].symbol);
		free(found->items[i].file);
		free(found->items[i].callers);
	}
	free(found->items);
	name_index_free(&found->by_name);
}
