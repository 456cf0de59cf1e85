#include "symbols/elf/go_table.h"

#include <limits.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/str.h"
#include "symbols/elf/image_parts.h"

#define WORD sizeof(uint64_t)
#define MAGIC_GO_1_16 0xfffffffa
#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1

/* Offsets in the runtime's _func, counted from the field after its entry. */
enum {
	FUNC_NAME = 0,
	FUNC_ARGUMENT_BYTES = 4,
	FUNC_FRAME_SIZES = 12,
	FUNC_FILES = 16,
	FUNC_LINES = 20,
	FUNC_TABLE_COUNT = 24,
	FUNC_UNIT = 28,
	FUNC_FLAGS = 33,
	FUNC_FLAGS_GO_1_20 = 37
};
enum {
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_SP = 2,
	FLAG_ASSEMBLY = 4
};
/* The tables of values by address that follow a _func, and two values of the first. */
enum {
	TABLES_AFTER_FLAGS = 3,
	TABLE_UNSAFE_POINTS = 0,
	TABLE_INLINED = 2,
	POINT_UNSAFE = -2,
	POINT_RESTARTS_AT_ENTRY = -5
};
/* Offsets in the runtime's moduledata. */
enum {
	MODULE_NAMES = 8,
	MODULE_TEXT = 176
};

struct header {
	uint64_t vaddr;
	bool has_offsets; /* since Go 1.18, entries are 32-bit offsets from the start of the text */
	size_t flags_field;
	uint64_t function_count;
	uint64_t names, units, files, values, functions; /* offsets from the header */
};

static bool read_header(const struct image *image, uint64_t vaddr, struct header *header)
{
	struct reader reader = { .bytes = image_bytes(image, vaddr) };
	uint64_t magic = read_number(&reader, 4);

	if ((magic != MAGIC_GO_1_16 && magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20) ||
	    read_number(&reader, 2) != 0 ||
	    read_number(&reader, 1) != (image->info.machine == EM_X86_64 ? 1 : 4) ||
	    read_number(&reader, 1) != WORD)
		return false;
	header->vaddr = vaddr;
	header->has_offsets = magic != MAGIC_GO_1_16;
	header->flags_field = magic == MAGIC_GO_1_20 ? FUNC_FLAGS_GO_1_20 : FUNC_FLAGS;
	header->function_count = read_number(&reader, WORD);
	reader.offset += header->has_offsets ? 2 * WORD : WORD;
	header->names = read_number(&reader, WORD);
	header->units = read_number(&reader, WORD);
	header->files = read_number(&reader, WORD);
	header->values = read_number(&reader, WORD);
	header->functions = read_number(&reader, WORD);
	return !reader.failed && header->names >= reader.offset && header->names < header->units &&
	       header->units <= header->files && header->files <= header->values &&
	       header->values <= header->functions && header->functions < reader.bytes.size &&
	       header->function_count &&
	       header->function_count < (reader.bytes.size - header->functions) / (2 * WORD);
}

static uint64_t first_word(const struct segment *segment)
{
	return segment->start + (-segment->start & (WORD - 1));
}

static bool has_word_at(const struct segment *segment, uint64_t vaddr)
{
	return vaddr >= segment->start && vaddr < segment->end && segment->end - vaddr >= WORD;
}

static bool find_header(const struct image *image, struct header *header)
{
	const struct section *section = elf_file_section(&image->file, ".gopclntab");

	if (!section)
		section = elf_file_section(&image->file, ".data.rel.ro.gopclntab");
	if (section && read_header(image, section->header.sh_addr, header))
		return true;
	/* An external linker merges the table into another section. */
	for (size_t i = image->segment_count; i-- > 0;) {
		const struct segment *segment = &image->segments[i];
		struct bytes bytes = image_bytes(image, segment->start);

		for (uint64_t at = first_word(segment); has_word_at(segment, at); at += WORD) {
			if (bytes_number(bytes, at - segment->start + 1, 3) == 0xffffff &&
			    read_header(image, at, header))
				return true;
		}
	}
	return false;
}

/* With cgo, C code comes first in .text, so the section's address will not do. */
static uint64_t find_text(struct image *image, const struct header *header)
{
	uint64_t text = dynamic_pointer_at(image, header->vaddr + 3 * WORD);

	/* Recent linkers leave that field empty; the module data, which points here, has it. */
	for (size_t i = 0; !text && i < image->segment_count; i++) {
		const struct segment *segment = &image->segments[i];

		if (!(segment->flags & PF_W))
			continue;
		for (uint64_t at = first_word(segment); has_word_at(segment, at); at += WORD) {
			if (dynamic_pointer_at(image, at) == header->vaddr &&
			    dynamic_pointer_at(image, at + MODULE_NAMES) ==
				    header->vaddr + header->names)
				return dynamic_pointer_at(image, at + MODULE_TEXT);
		}
	}
	return text;
}

static void read_functions(struct image *image, const struct header *header)
{
	struct go_table *go = &image->go;
	struct bytes all = image_bytes(image, header->vaddr);
	struct bytes names = bytes_slice(all, header->names, header->units - header->names);
	struct bytes table = bytes_from(all, header->functions);
	size_t field = header->has_offsets ? 4 : WORD;
	uint64_t text = header->has_offsets ? find_text(image, header) : 0;
	uint64_t start = 0;

	if (header->has_offsets && (!text || !image_is_code(image, text)))
		return;
	go->flags_field = header->flags_field;
	go->has_offsets = header->has_offsets;
	go->names = names;
	go->units = bytes_slice(all, header->units, header->files - header->units);
	go->files = bytes_slice(all, header->files, header->values - header->files);
	go->values = bytes_slice(all, header->values, header->functions - header->values);
	/* Pairs of an address and a record's offset. One more address ends the last function. */
	for (uint64_t i = 0; i <= header->function_count; i++) {
		uint64_t at = 2 * i * field;
		uint64_t end =
			header->has_offsets
				? text + bytes_number(table, at, field)
				: dynamic_pointer_at(image, header->vaddr + header->functions + at);

		if (end < start)
			break;
		if (i > 0 && end > start) {
			struct bytes record =
				bytes_from(table, bytes_number(table, at - field, field) + field);
			const char *name = bytes_string(names, bytes_number(record, FUNC_NAME, 4));

			if (record.size && name && *name)
				*ARRAY_APPEND(go->functions, go->count) =
					(struct go_function){ start, end, name, record };
		}
		start = end;
	}
}

const struct go_function *go_functions(struct image *image, size_t *count)
{
	struct header header;

	if (image->info.is_go && !image->go.is_read && find_header(image, &header))
		read_functions(image, &header);
	image->go.is_read = true;
	*count = image->go.count;
	return image->go.functions;
}

const struct go_function *go_function_at(struct image *image, uint64_t vaddr)
{
	size_t count;
	const struct go_function *functions = go_functions(image, &count);

	return ADDRESS_RANGE(functions, count, vaddr);
}

bool go_mentions(struct image *image, const char *name)
{
	go_functions(image, &(size_t){ 0 });
	for (size_t at = 0; at < image->go.names.size;) {
		const char *known = bytes_string(image->go.names, at);

		if (!known)
			break;
		if (strcmp(known, name) == 0)
			return true;
		at += strlen(known) + 1;
	}
	return false;
}

/* A table of values by address starts from -1, with a zigzag-coded step. -1 if there is none. */
static int64_t first_value(const struct go_table *go, const struct go_function *function,
			   size_t field)
{
	struct reader reader = { go->values, bytes_number(function->record, field, 4), false };
	uint64_t step = reader.offset ? read_leb128(&reader, false) : 0;

	return (step & 1) || step > INT_MAX ? -1 : (int64_t)(step / 2) - 1;
}

static bool value_at(const struct image *image, const struct go_function *function, size_t field,
		     uint64_t vaddr, uint64_t *value)
{
	struct reader reader = { image->go.values, bytes_number(function->record, field, 4),
				 false };
	uint64_t end = function->start;

	*value = UINT64_MAX;
	if (!reader.offset)
		return false;
	while (end <= vaddr) {
		uint64_t step = read_leb128(&reader, false), length = read_leb128(&reader, false);

		if (reader.failed || !length || (!step && end != function->start))
			return false;
		*value += step & 1 ? ~(step / 2) : step / 2;
		end += length * (image->info.machine == EM_X86_64 ? 1 : 4);
	}
	return true;
}

/* -1 where the function has no such table, as in the runtime. */
static int64_t table_value(const struct image *image, const struct go_function *function,
			   size_t table, uint64_t vaddr)
{
	size_t field = image->go.flags_field + TABLES_AFTER_FLAGS + 4 * table;
	uint64_t value;

	return table < bytes_number(function->record, FUNC_TABLE_COUNT, 4) &&
			       value_at(image, function, field, vaddr, &value)
		       ? (int64_t)value
		       : -1;
}

bool go_may_preempt(const struct image *image, const struct go_function *function, uint64_t vaddr)
{
	int64_t point = table_value(image, function, TABLE_UNSAFE_POINTS, vaddr);

	if (point == POINT_UNSAFE || point == POINT_RESTARTS_AT_ENTRY ||
	    go_is_assembly(image, function))
		return false;
	/* The runtime spares its own code, which it tells by the innermost function's name. */
	return !starts_with(function->name, "runtime.") ||
	       table_value(image, function, TABLE_INLINED, vaddr) >= 0;
}

bool go_frame_at(const struct image *image, const struct go_function *function, uint64_t vaddr,
		 struct go_frame *frame)
{
	uint64_t flags = bytes_number(function->record, image->go.flags_field, 1), size;

	if (!value_at(image, function, FUNC_FRAME_SIZES, vaddr, &size))
		return false;
	/* These two leave the goroutine for the scheduler's stack, and never return. */
	*frame = (struct go_frame){
		.size = (int32_t)size,
		.is_outermost = flags & FLAG_TOP_FRAME ||
				strcmp(function->name, "runtime.mcall") == 0 ||
				strcmp(function->name, "runtime.morestack") == 0,
		.switches_stacks = flags & FLAG_WRITES_SP,
	};
	return size < INT_MAX / 2;
}

const char *go_source(const struct image *image, const struct go_function *function, int *line)
{
	const struct go_table *go = &image->go;
	int64_t file = first_value(go, function, FUNC_FILES);
	uint64_t unit = bytes_number(function->record, FUNC_UNIT, 4);
	uint32_t name_offset;

	*line = (int)first_value(go, function, FUNC_LINES);
	if (file < 0 || *line < 0 || !bytes_copy(go->units, 4 * (unit + file), &name_offset, 4))
		return NULL;
	return bytes_string(go->files, name_offset);
}

/* Go 1.17 began to, on x86-64 alone, and has the same table as 1.16. */
bool go_passes_in_registers(struct image *image)
{
	go_functions(image, &(size_t){ 0 });
	return image->go.has_offsets ||
	       (image->info.machine == EM_X86_64 && go_mentions(image, "runtime.spillArgs"));
}

bool go_is_assembly(const struct image *image, const struct go_function *function)
{
	return bytes_number(function->record, image->go.flags_field, 1) & FLAG_ASSEMBLY;
}

uint32_t go_argument_bytes(const struct go_function *function)
{
	return bytes_number(function->record, FUNC_ARGUMENT_BYTES, 4);
}
