/* The functions of an image, gathered from every table that names them, and their bounds. */
#include <stdlib.h>

#include "core/alloc.h"
#include "core/str.h"
#include "symbols/elf/go_table.h"
#include "symbols/elf/image_parts.h"
#include "symbols/elf/nm.h"

/* The code of the symbols at one address. */
struct span {
	uint64_t start, end;
	size_t outer; /* the span that was still open at `start`: assembly has nested entries */
};

/*
 * Symbols can share their text, so a small file could stand for gigabytes of names. No linker gets
 * near this many bytes of names for each byte of the tables.
 */
#define MAX_NAME_SHARING 16

enum {
	SOURCE_DYNSYM,
	SOURCE_SYMTAB,
	SOURCE_DEBUG_FILE,
	SOURCE_MINI,
	SOURCE_GIVEN,
	SYMBOL_SOURCES
};

static void table_sources(struct image *image, struct elf_symbols sources[SYMBOL_SOURCES])
{
	const struct debug_files *debug = debug_files_find(image);

	sources[SOURCE_DYNSYM] = image->dynamic.symbols;
	sources[SOURCE_SYMTAB] = elf_file_symbols(&image->file, SHT_SYMTAB);
	sources[SOURCE_DEBUG_FILE] = debug->is_separate_given
					     ? (struct elf_symbols){ 0 }
					     : elf_file_symbols(&debug->separate, SHT_SYMTAB);
	sources[SOURCE_GIVEN] = symbol_copy_view(&debug->given);
	sources[SOURCE_MINI] = elf_file_symbols(&debug->mini, SHT_SYMTAB);
}

bool image_is_stripped(struct image *image)
{
	struct elf_symbols sources[SYMBOL_SOURCES];
	size_t go_count;

	table_sources(image, sources);
	go_functions(image, &go_count);
	for (size_t i = SOURCE_SYMTAB; i < SYMBOL_SOURCES; i++) {
		if (elf_symbols_count(&sources[i]))
			return false;
	}
	return go_count == 0;
}

/* Go's linker gives these the type of a function, but they mark places or hold data. */
#define GO_MARKERS                                                                                 \
	STRINGS("runtime.text", "runtime.etext", "go.buildid", "go:buildid", "go:textfipsstart",   \
		"go:textfipsend")

static void add_symbol(struct image *image, struct symbol symbol)
{
	const struct image_range *code =
		ADDRESS_RANGE(image->code, image->info.code_count, symbol.vaddr);

	if (!code || (image->info.is_go && is_among(symbol.name, GO_MARKERS)))
		return;
	/* mold names its stubs. */
	if (ADDRESS_RANGE(image->plts, image->plt_count, symbol.vaddr))
		return;
	if (symbol.size > code->end - symbol.vaddr)
		symbol.size = 0;
	*ARRAY_APPEND(image->table.symbols, image->table.count) = symbol;
}

static bool is_function(struct image *image, const Elf64_Sym *symbol, const char *name)
{
	unsigned type = ELF64_ST_TYPE(symbol->st_info);

	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
		return false;
	if (type == STT_FUNC || type == STT_GNU_IFUNC)
		return true;
	if (type != STT_NOTYPE || ELF64_ST_BIND(symbol->st_info) == STB_LOCAL ||
	    !image_is_code(image, symbol->st_value) ||
	    starts_with_any(name, STRINGS("__start_", "__stop_")))
		return false;

	/* Assembly that lacks `.type`. A bare label may as well be data, so ask .eh_frame. */
	const struct fde *fde = unwind_fde_at(image, symbol->st_value);
	return fde && fde->start == symbol->st_value;
}

static const char *without_version(struct symbol_table *table, const char *name)
{
	const char *version = strchr(name + 1, '@');

	if (!version)
		return name;

	char *copy = alloc_printf("%.*s", (int)(version - name), name);
	*ARRAY_APPEND(table->kept, table->kept_count) = copy;
	return copy;
}

static void add_elf_symbols(struct image *image, const struct elf_symbols *symbols, size_t source)
{
	bool is_dynamic = source == SOURCE_DYNSYM;
	bool is_from_nm = source == SOURCE_GIVEN && image->debug.has_names_from_nm;
	size_t name_bytes = 0,
	       limit = MAX_NAME_SHARING * (symbols->entries.size + symbols->strings.size);

	for (size_t i = 0; i < elf_symbols_count(symbols) && name_bytes <= limit; i++) {
		Elf64_Sym entry;
		const char *name = elf_symbols_get(symbols, i, &entry);

		if (!name || !is_function(image, &entry, name))
			continue;

		struct symbol symbol = {
			.name = is_dynamic ? name : without_version(&image->table, name),
			.vaddr = entry.st_value,
			.size = entry.st_size,
			.is_ifunc = ELF64_ST_TYPE(entry.st_info) == STT_GNU_IFUNC,
			.is_exported = is_dynamic && ELF64_ST_BIND(entry.st_info) != STB_LOCAL,
			.is_local = ELF64_ST_BIND(entry.st_info) == STB_LOCAL,
			.is_weak_or_versioned =
				ELF64_ST_BIND(entry.st_info) == STB_WEAK || strchr(name, '@'),
			.is_demangled = is_from_nm && nm_is_demangled(name),
		};
		add_symbol(image, symbol);
		name_bytes += strlen(name);
	}
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->vaddr != b->vaddr)
		return a->vaddr < b->vaddr ? -1 : 1;
	return strcmp(a->name, b->name);
}

/* Of two sizes for one function, the smaller is without the padding that .gopclntab includes. */
static uint64_t tighter_size(uint64_t a, uint64_t b)
{
	return !a || (b && b < a) ? b : a;
}

static void merge_duplicates(struct symbol_table *table)
{
	size_t kept = 0;

	if (table->count)
		qsort(table->symbols, table->count, sizeof(*table->symbols), compare_symbols);
	for (size_t i = 0; i < table->count; i++) {
		const struct symbol *symbol = &table->symbols[i];
		struct symbol *last = kept ? &table->symbols[kept - 1] : NULL;

		if (!last || compare_symbols(last, symbol) != 0) {
			table->symbols[kept++] = *symbol;
			continue;
		}
		last->size = tighter_size(last->size, symbol->size);
		last->is_exported |= symbol->is_exported;
		last->is_local &= symbol->is_local;
		last->is_weak_or_versioned |= symbol->is_weak_or_versioned;
		last->is_ifunc |= symbol->is_ifunc;
	}
	table->count = kept;
}

static uint64_t end_without_size(struct image *image, uint64_t start, uint64_t next_symbol)
{
	const struct image_range *code = ADDRESS_RANGE(image->code, image->info.code_count, start);
	size_t count;
	const struct fde *fdes = image_fdes(image, &count);
	size_t at = ADDRESS_FLOOR(fdes, count, start);
	size_t next = at == LOOKUP_NONE ? 0 : at + 1;
	uint64_t end = code && code->end < next_symbol ? code->end : next_symbol;

	if (at != LOOKUP_NONE && start < fdes[at].end)
		return fdes[at].end;
	return next < count && fdes[next].start < end ? fdes[next].start : end;
}

static size_t span_holding(const struct symbol_table *table, size_t at, uint64_t vaddr)
{
	while (at != LOOKUP_NONE && table->spans[at].end <= vaddr)
		at = table->spans[at].outer;
	return at;
}

static void find_spans(struct image *image)
{
	struct symbol_table *table = &image->table;
	size_t last = LOOKUP_NONE;

	table->spans = alloc_zeroed(table->count, sizeof(*table->spans));
	for (size_t i = 0; i < table->count;) {
		uint64_t start = table->symbols[i].vaddr, size = 0;

		for (; i < table->count && table->symbols[i].vaddr == start; i++) {
			if (image->info.is_go)
				size = tighter_size(size, table->symbols[i].size);
			else if (table->symbols[i].size > size)
				size = table->symbols[i].size;
		}

		uint64_t next = i < table->count ? table->symbols[i].vaddr : UINT64_MAX;
		struct span span = { start, start + size, span_holding(table, last, start) };

		if (!size)
			span.end = span.outer != LOOKUP_NONE ? table->spans[span.outer].end
							     : end_without_size(image, start, next);
		last = table->span_count++;
		table->spans[last] = span;
	}
}

static void add_go_symbols(struct image *image)
{
	size_t count, name_bytes = 0, limit = MAX_NAME_SHARING * image->file.bytes.size;
	const struct go_function *go = go_functions(image, &count);

	for (size_t i = 0; i < count && name_bytes <= limit; i++) {
		add_symbol(image, (struct symbol){ .name = go[i].name,
						   .vaddr = go[i].start,
						   .size = go[i].end - go[i].start });
		name_bytes += strlen(go[i].name);
	}
}

const struct symbol *image_symbols(struct image *image, size_t *count)
{
	struct symbol_table *table = &image->table;

	if (!table->is_read) {
		struct elf_symbols sources[SYMBOL_SOURCES];

		table_sources(image, sources);
		for (size_t i = 0; i < SYMBOL_SOURCES; i++)
			add_elf_symbols(image, &sources[i], i);
		add_go_symbols(image);
		merge_duplicates(table);
		table->is_read = true;
	}
	*count = table->count;
	return table->symbols;
}

const struct symbol *image_symbols_at(struct image *image, uint64_t vaddr, size_t *count)
{
	size_t total;
	const struct symbol *symbols = image_symbols(image, &total);
	const struct symbol *last = ADDRESS_FIND(symbols, total, vaddr), *first = last;

	while (first && first > symbols && first[-1].vaddr == vaddr)
		first--;
	if (count)
		*count = first ? last - first + 1 : 0;
	return first;
}

const struct symbol *image_find(struct image *image, const char *name, const struct symbol *after)
{
	struct symbol_table *table = &image->table;
	size_t count;
	const struct symbol *symbols = image_symbols(image, &count);

	/* The index yields the latest item first, so adding backwards gives rising addresses. */
	for (size_t i = count; !table->is_indexed && i-- > 0;)
		name_index_add(&table->by_name, symbols[i].name);
	table->is_indexed = true;

	size_t item = after ? table->by_name.next[count - 1 - (after - symbols)]
			    : name_index_find(&table->by_name, name);
	return item == LOOKUP_NONE ? NULL : &symbols[count - 1 - item];
}

/* Goes through the defined symbols of all sources, whatever their types. */
struct symbol_walk {
	struct elf_symbols sources[SYMBOL_SOURCES];
	size_t source, next;
	Elf64_Sym symbol;
	const char *name;
};

static struct symbol_walk walk_symbols(struct image *image)
{
	struct symbol_walk walk = { 0 };

	table_sources(image, walk.sources);
	return walk;
}

static bool walk_next(struct symbol_walk *walk)
{
	for (; walk->source < SYMBOL_SOURCES; walk->source++, walk->next = 0) {
		const struct elf_symbols *source = &walk->sources[walk->source];

		while (walk->next < elf_symbols_count(source)) {
			walk->name = elf_symbols_get(source, walk->next++, &walk->symbol);
			if (walk->name && walk->symbol.st_shndx != SHN_UNDEF)
				return true;
		}
	}
	return false;
}

enum data_kind image_find_data(struct image *image, bool (*fits)(const void *, const char *name),
			       const void *wanted, uint64_t *vaddr)
{
	for (struct symbol_walk at = walk_symbols(image); walk_next(&at);) {
		unsigned type = ELF64_ST_TYPE(at.symbol.st_info);
		bool is_label = type == STT_NOTYPE && image_is_code(image, at.symbol.st_value);
		bool is_variable = type == STT_OBJECT || type == STT_TLS || type == STT_COMMON;

		if ((is_label || is_variable) && fits(wanted, at.name)) {
			*vaddr = at.symbol.st_value;
			return is_label ? DATA_LABEL : DATA_VARIABLE;
		}
	}
	return DATA_NONE;
}

void image_visit_labels(struct image *image, address_visitor *visit, void *context)
{
	for (struct symbol_walk at = walk_symbols(image); walk_next(&at);) {
		if (ELF64_ST_TYPE(at.symbol.st_info) != STT_TLS &&
		    image_is_code(image, at.symbol.st_value) &&
		    !starts_with_any(at.name, STRINGS(".L", "$x")))
			visit(context, at.symbol.st_value, 0);
	}
}

static bool is_a_version_of(const void *wanted, const char *name)
{
	return starts_with(name, wanted) && strcspn(name, "@") == strlen(wanted);
}

bool image_find_object(struct image *image, const char *name, uint64_t *vaddr)
{
	return image_find_data(image, is_a_version_of, name, vaddr) == DATA_VARIABLE;
}

bool image_find_sole_object(struct image *image, const char *name, uint64_t *vaddr)
{
	*vaddr = 0;
	for (struct symbol_walk at = walk_symbols(image); walk_next(&at);) {
		if (ELF64_ST_TYPE(at.symbol.st_info) != STT_OBJECT ||
		    !is_a_version_of(name, at.name))
			continue;
		if (*vaddr && *vaddr != at.symbol.st_value)
			return false;
		*vaddr = at.symbol.st_value;
	}
	return *vaddr;
}

bool image_extent_at(struct image *image, uint64_t vaddr, struct extent *extent)
{
	struct symbol_table *table = &image->table;

	if (!table->spans) {
		image_symbols(image, &(size_t){ 0 });
		find_spans(image);
	}

	size_t at =
		span_holding(table, ADDRESS_FLOOR(table->spans, table->span_count, vaddr), vaddr);
	const struct fde *fde = unwind_fde_at(image, vaddr);

	if (at != LOOKUP_NONE)
		*extent = (struct extent){ .start = table->spans[at].start,
					   .end = table->spans[at].end };
	else if (fde)
		*extent = (struct extent){ .start = fde->start, .end = fde->end };
	else
		return false;
	extent->has_unwind_info = fde != NULL;
	extent->has_landing_pads = fde && fde->lsda_vaddr;
	return true;
}

void table_forget(struct symbol_table *table)
{
	*ARRAY_APPEND(table->kept, table->kept_count) = table->symbols;
	name_index_free(&table->by_name);
	free(table->spans);
	free(table->jumps);
	*table = (struct symbol_table){ .kept = table->kept, .kept_count = table->kept_count };
}

void table_free(struct symbol_table *table)
{
	table_forget(table);
	for (size_t i = 0; i < table->kept_count; i++)
		free(table->kept[i]);
	free(table->kept);
}
