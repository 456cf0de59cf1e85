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
#define CHECKED_TREES 16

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
	DATA_COUNT_AFTER_FLAGS = 2,
	TABLES_AFTER_FLAGS = 3,
	TABLE_UNSAFE_POINTS = 0,
	TABLE_INLINED = 2,
	POINT_UNSAFE = -2,
	POINT_RESTARTS_AT_ENTRY = -5
};
/* Offsets in the runtime's moduledata. */
enum {
	MODULE_NAMES = 8,
	MODULE_TEXT = 176,
	/* The field `gofunc` has moved with the versions, from the first of these on. */
	MODULE_FIRST_DATA = 304,
	MODULE_LAST_DATA = 384
};
/* The inline tree's place in a function's list of data, and the runtime's inlinedCall. */
enum {
	DATA_INLINE_TREE = 3,
	CALL_NAME = 12,
	CALL_BYTES = 20,
	CALL_NAME_GO_1_20 = 4,
	CALL_BYTES_GO_1_20 = 16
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

/* The runtime's moduledata, which points to the table; 0 if it is not found. */
static uint64_t find_module(struct image *image)
{
	for (size_t i = 0; i < image->segment_count; i++) {
		const struct segment *segment = &image->segments[i];

		if (!(segment->flags & PF_W))
			continue;
		for (uint64_t at = first_word(segment); has_word_at(segment, at); at += WORD) {
			if (dynamic_pointer_at(image, at) == image->go.header_vaddr &&
			    dynamic_pointer_at(image, at + MODULE_NAMES) == image->go.names_vaddr)
				return at;
		}
	}
	return 0;
}

/* With cgo, C code comes first in .text, so the section's address will not do. */
static uint64_t find_text(struct image *image)
{
	uint64_t text = dynamic_pointer_at(image, image->go.header_vaddr + 3 * WORD);
	/* Recent linkers leave that field empty. */
	uint64_t module = text ? 0 : find_module(image);

	return module ? dynamic_pointer_at(image, module + MODULE_TEXT) : text;
}

static void read_functions(struct image *image, const struct header *header)
{
	struct go_table *go = &image->go;
	struct bytes all = image_bytes(image, header->vaddr);
	struct bytes names = bytes_slice(all, header->names, header->units - header->names);
	struct bytes table = bytes_from(all, header->functions);
	size_t field = header->has_offsets ? 4 : WORD;
	uint64_t text = header->has_offsets ? find_text(image) : 0;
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

	if (image->info.is_go && !image->go.is_read && find_header(image, &header)) {
		image->go.header_vaddr = header.vaddr;
		image->go.names_vaddr = header.vaddr + header.names;
		read_functions(image, &header);
	}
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

/* A place in a table of values by address, which has zigzag-coded steps from -1. */
struct cursor {
	struct reader reader;
	uint64_t value, end; /* the value holds up to there */
};

static struct cursor first_cursor(const struct image *image, const struct go_function *function,
				  size_t field)
{
	uint64_t offset = bytes_number(function->record, field, 4);

	return (struct cursor){ { image->go.values, offset, !offset },
				UINT64_MAX,
				function->start };
}

static bool advance(const struct image *image, const struct go_function *function,
		    struct cursor *cursor)
{
	uint64_t step = read_leb128(&cursor->reader, false);
	uint64_t length = (uint32_t)read_leb128(&cursor->reader, false);

	if (cursor->reader.failed || !length || (!step && cursor->end != function->start))
		return false;
	cursor->value += step & 1 ? ~(step / 2) : step / 2;
	cursor->end += length * (image->info.machine == EM_X86_64 ? 1 : 4);
	return true;
}

static bool value_at(const struct image *image, const struct go_function *function, size_t field,
		     uint64_t vaddr, uint64_t *value)
{
	struct cursor cursor = first_cursor(image, function, field);

	while (cursor.end <= vaddr) {
		if (!advance(image, function, &cursor))
			return false;
	}
	*value = cursor.value;
	return true;
}

static size_t table_count(const struct go_function *function)
{
	return bytes_number(function->record, FUNC_TABLE_COUNT, 4);
}

static size_t table_field(const struct image *image, size_t table)
{
	return image->go.flags_field + TABLES_AFTER_FLAGS + 4 * table;
}

/* -1 where the function has no such table, as in the runtime. */
static int64_t table_value(const struct image *image, const struct go_function *function,
			   size_t table, uint64_t vaddr)
{
	uint64_t value;

	return table < table_count(function) &&
			       value_at(image, function, table_field(image, table), vaddr, &value)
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

const char *go_line_at(const struct image *image, const struct go_function *function,
		       uint64_t vaddr, int *line)
{
	uint64_t unit = bytes_number(function->record, FUNC_UNIT, 4), file, number;
	uint32_t name_offset;

	*line = 0;
	if (!value_at(image, function, FUNC_FILES, vaddr, &file) || file > INT_MAX ||
	    !value_at(image, function, FUNC_LINES, vaddr, &number) || number > INT_MAX ||
	    !bytes_copy(image->go.units, 4 * (unit + file), &name_offset, 4))
		return NULL;

	const char *path = bytes_string(image->go.files, name_offset);

	*line = (int)number;
	return path && *path ? path : NULL;
}

const char *go_source(const struct image *image, const struct go_function *function, int *line)
{
	return go_line_at(image, function, function->start, line);
}

int64_t go_call_index_at(const struct image *image, const struct go_function *function,
			 uint64_t vaddr)
{
	return table_value(image, function, TABLE_INLINED, vaddr);
}

int64_t go_call_count(const struct image *image, const struct go_function *function)
{
	struct cursor cursor = first_cursor(image, function, table_field(image, TABLE_INLINED));
	uint64_t count = 0;

	if (table_count(function) <= TABLE_INLINED ||
	    image_bytes(image, function->start).size < function->end - function->start)
		return 0;
	while (cursor.end < function->end && advance(image, function, &cursor)) {
		/* Each call has an instruction of its own. */
		if (cursor.value < function->end - function->start && cursor.value >= count)
			count = cursor.value + 1;
	}
	return (int64_t)count;
}

/* The list of a function's data follows its tables: offsets since Go 1.18, and pointers before. */
static struct bytes inline_tree(struct image *image, const struct go_function *function,
				uint64_t data_vaddr)
{
	const struct go_table *go = &image->go;
	size_t list = table_field(image, table_count(function));

	if (bytes_number(function->record, go->flags_field + DATA_COUNT_AFTER_FLAGS, 1) <=
	    DATA_INLINE_TREE)
		return (struct bytes){ 0 };
	if (go->has_offsets)
		return image_bytes(
			image, data_vaddr + bytes_number(function->record,
							 list + 4 * (size_t)DATA_INLINE_TREE, 4));

	uint64_t list_vaddr = go->names_vaddr + (function->record.data - go->names.data) + list;

	list_vaddr += -list_vaddr & (WORD - 1);
	return image_bytes(image, dynamic_pointer_at(image, list_vaddr + DATA_INLINE_TREE * WORD));
}

static bool read_call(struct image *image, const struct go_function *function, uint64_t data_vaddr,
		      int64_t index, struct go_inlined_call *call)
{
	bool is_1_20 = image->go.flags_field == FUNC_FLAGS_GO_1_20;
	size_t size = is_1_20 ? CALL_BYTES_GO_1_20 : CALL_BYTES;
	struct reader entry = { bytes_slice(inline_tree(image, function, data_vaddr), index * size,
					    size),
				is_1_20 ? CALL_NAME_GO_1_20 : CALL_NAME, false };
	uint64_t name_offset = read_number(&entry, 4);

	call->name = bytes_string(image->go.names, name_offset);
	call->call_vaddr = function->start + read_number(&entry, 4);
	return !entry.failed && call->name && *call->name && call->call_vaddr < function->end &&
	       (!name_offset || !call->name[-1]);
}

/* Whether the first trees make sense from there. Zeroes would, and so prove nothing. */
static bool is_data_start(struct image *image, uint64_t data_vaddr)
{
	size_t checked = 0;

	for (size_t i = 0; i < image->go.count && checked < CHECKED_TREES; i++) {
		const struct go_function *function = &image->go.functions[i];
		int64_t count = go_call_count(image, function);
		struct go_inlined_call call;

		if (count && !read_call(image, function, data_vaddr, count - 1, &call))
			return false;
		checked += count && call.call_vaddr > function->start;
	}
	return checked > 0;
}

bool go_inlined_call(struct image *image, const struct go_function *function, int64_t index,
		     struct go_inlined_call *call)
{
	struct go_table *go = &image->go;
	uint64_t module = go->has_offsets && !go->has_looked_for_data ? find_module(image) : 0;

	go->has_looked_for_data = true;
	for (uint64_t at = MODULE_FIRST_DATA; module && !go->data_vaddr && at <= MODULE_LAST_DATA;
	     at += WORD) {
		if (is_data_start(image, dynamic_pointer_at(image, module + at)))
			go->data_vaddr = dynamic_pointer_at(image, module + at);
	}
	return (go->data_vaddr || !go->has_offsets) &&
	       read_call(image, function, go->data_vaddr, index, call);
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
