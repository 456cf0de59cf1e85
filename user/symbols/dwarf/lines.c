#include "symbols/dwarf/lines.h"

#include <limits.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "symbols/dwarf/units.h"

/* Rows are not kept. A look-up runs the program again, from a checkpoint about this far before. */
#define CHECKPOINT_BYTES 256
#define MAX_RERUN_BYTES 16384
#define MAX_FILE_FIELDS 16
#define STEPS_PER_FILE 16

struct table_file {
	const char *name; /* NULL if unknown */
	uint64_t folder_index;
	char *path; /* once it was asked for */
};

struct table_files {
	struct table_file *items;
	size_t count;
};

struct row {
	uint64_t vaddr;
	uint32_t file_index, line;
};

struct checkpoint {
	struct row row;
	uint64_t offset; /* of the program's next instruction */
};

struct line_table {
	struct table_files folders, files;
	struct bytes program, operand_counts;
	unsigned address_step, line_range, opcode_base;
	int line_base;
	bool is_indexed;
	struct checkpoint *checkpoints;
	size_t checkpoint_count;
	struct ranges ranges; /* the items are indexes of checkpoints */
};

enum row_kind {
	ROW_NONE,
	ROW_PLAIN,
	ROW_ENDS_SEQUENCE,
};

static const struct row first_row = { .file_index = 1, .line = 1 };

static void read_files_4(struct unit *unit, struct reader *reader, struct table_files *files,
			 bool are_folders)
{
	/* They count from 1. */
	ARRAY_APPEND(files->items, files->count)->name = NULL;
	while (dwarf_spend(unit->file->dwarf, STEPS_PER_FILE)) {
		struct table_file file = { attribute_read(unit, reader, DW_FORM_string).text, 0,
					   NULL };

		if (!file.name || !*file.name)
			return;
		if (!are_folders) {
			file.folder_index = read_leb128(reader, false);
			read_leb128(reader, false);
			read_leb128(reader, false);
		}
		*ARRAY_APPEND(files->items, files->count) = file;
	}
}

static void read_files_5(struct unit *unit, struct reader *reader, struct table_files *files)
{
	uint64_t contents[MAX_FILE_FIELDS], forms[MAX_FILE_FIELDS];
	uint64_t field_count = read_number(reader, 1);

	if (field_count > MAX_FILE_FIELDS) {
		reader->failed = true;
		return;
	}
	for (size_t i = 0; i < field_count; i++) {
		contents[i] = read_leb128(reader, false);
		forms[i] = read_leb128(reader, false);
	}
	for (uint64_t left = read_leb128(reader, false);
	     left && !reader->failed && dwarf_spend(unit->file->dwarf, STEPS_PER_FILE); left--) {
		struct table_file *file = ARRAY_APPEND(files->items, files->count);

		for (size_t i = 0; i < field_count; i++) {
			struct attribute field = attribute_read(unit, reader, forms[i]);

			if (contents[i] == DW_LNCT_path)
				file->name = attribute_string(field);
			else if (contents[i] == DW_LNCT_directory_index)
				file->folder_index = field.value;
		}
	}
}

static void read_header(struct unit *unit, struct line_table *table)
{
	struct attribute place = unit_attribute(unit, DW_AT_stmt_list);
	struct reader reader = { unit->file->sections[DEBUG_LINE], place.value, !place.form };
	/* The table's offsets need not have the size of the unit's. */
	struct unit forms = *unit;
	uint64_t length = read_initial_length(&reader, &forms.offset_size);

	if (reader.failed)
		return;
	reader = (struct reader){ .bytes = bytes_slice(reader.bytes, reader.offset, length) };

	uint64_t version = read_number(&reader, 2);

	if (version < 2 || version > 5)
		return;
	reader.offset += version == 5 ? 2 : 0;

	uint64_t header_length = read_number(&reader, forms.offset_size);
	struct bytes program = bytes_from(reader.bytes, reader.offset + header_length);

	table->address_step = read_number(&reader, 1);
	reader.offset += version >= 4 ? 2 : 1;
	table->line_base = (int)(read_number(&reader, 1) ^ 0x80) - 0x80;
	table->line_range = read_number(&reader, 1);
	table->opcode_base = read_number(&reader, 1);
	if (!table->line_range || !table->opcode_base)
		return;
	table->operand_counts = bytes_slice(reader.bytes, reader.offset, table->opcode_base - 1);
	reader.offset += table->opcode_base - 1;
	if (version == 5) {
		read_files_5(&forms, &reader, &table->folders);
		read_files_5(&forms, &reader, &table->files);
	} else {
		read_files_4(&forms, &reader, &table->folders, true);
		read_files_4(&forms, &reader, &table->files, false);
	}
	if (!reader.failed)
		table->program = program;
}

static struct unit *unit_with_lines(struct unit *unit)
{
	unit = unit->skeleton ? unit->skeleton : unit;
	if (!unit->lines) {
		unit->lines = alloc_zeroed(1, sizeof(*unit->lines));
		read_header(unit, unit->lines);
	}
	return unit;
}

static enum row_kind run_extended(struct reader *reader, struct row *row)
{
	uint64_t length = read_leb128(reader, false);
	struct bytes operation = bytes_slice(reader->bytes, reader->offset, length);
	uint64_t opcode = bytes_number(operation, 0, 1);

	reader->failed |= !operation.data;
	reader->offset += operation.size;
	if (opcode == DW_LNE_set_address)
		row->vaddr = bytes_number(operation, 1, 8);
	return opcode == DW_LNE_end_sequence ? ROW_ENDS_SEQUENCE : ROW_NONE;
}

static enum row_kind run_standard(const struct line_table *table, struct reader *reader,
				  unsigned opcode, struct row *row)
{
	switch (opcode) {
	case 0:
		return run_extended(reader, row);
	case DW_LNS_copy:
		return ROW_PLAIN;
	case DW_LNS_advance_pc:
		row->vaddr += table->address_step * read_leb128(reader, false);
		break;
	case DW_LNS_const_add_pc:
		row->vaddr += (uint64_t)table->address_step *
			      ((UINT8_MAX - table->opcode_base) / table->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		row->vaddr += read_number(reader, 2);
		break;
	case DW_LNS_advance_line:
		row->line += read_leb128(reader, true);
		break;
	case DW_LNS_set_file:
		row->file_index = read_leb128(reader, false);
		break;
	default:
		for (uint64_t left = bytes_number(table->operand_counts, opcode - 1, 1);
		     left && !reader->failed; left--)
			read_leb128(reader, false);
	}
	return ROW_NONE;
}

/* ROW_NONE at the end of the program. */
static enum row_kind run_to_next_row(const struct line_table *table, struct reader *reader,
				     struct row *row)
{
	enum row_kind kind = ROW_NONE;

	while (kind == ROW_NONE) {
		unsigned opcode = read_number(reader, 1);

		if (reader->failed)
			return ROW_NONE;
		if (opcode >= table->opcode_base) {
			unsigned special = opcode - table->opcode_base;

			row->vaddr += (uint64_t)table->address_step * (special / table->line_range);
			row->line += table->line_base + special % table->line_range;
			return ROW_PLAIN;
		}
		kind = run_standard(table, reader, opcode, row);
	}
	return kind;
}

static void index_sequence(const struct image *image, struct line_table *table,
			   struct reader *reader)
{
	struct row row = first_row;
	enum row_kind kind = run_to_next_row(table, reader, &row);
	/* The sequence of a discarded function starts at 0, and may reach into real code. */
	bool is_linked = row.vaddr && image_is_code(image, row.vaddr);
	struct checkpoint last = { row, reader->offset };

	while (kind == ROW_PLAIN) {
		uint64_t vaddr_before = row.vaddr;

		kind = run_to_next_row(table, reader, &row);
		if (!is_linked || kind == ROW_NONE ||
		    (kind == ROW_PLAIN && (row.vaddr == vaddr_before ||
					   reader->offset - last.offset < CHECKPOINT_BYTES)))
			continue;
		ranges_add(&table->ranges, last.row.vaddr, row.vaddr, table->checkpoint_count);
		*ARRAY_APPEND(table->checkpoints, table->checkpoint_count) = last;
		last = (struct checkpoint){ row, reader->offset };
	}
}

static void index_program(struct dwarf *dwarf, struct line_table *table)
{
	struct reader reader = { table->program, 0, !dwarf_spend(dwarf, table->program.size) };

	while (!reader.failed)
		index_sequence(dwarf->image, table, &reader);
	table->is_indexed = true;
}

bool unit_line_at(struct unit *unit, uint64_t vaddr, uint64_t *file_index, int *line)
{
	struct line_table *table = unit_with_lines(unit)->lines;
	uint64_t index;

	if (!table->is_indexed)
		index_program(unit->file->dwarf, table);
	if (!ranges_find(&table->ranges, vaddr, &index))
		return false;

	struct row row = table->checkpoints[index].row, next = row;
	struct reader reader = { .bytes = bytes_from(table->program,
						     table->checkpoints[index].offset) };

	if (reader.bytes.size > MAX_RERUN_BYTES)
		reader.bytes.size = MAX_RERUN_BYTES;
	/* Of several rows at one address, the last is the instruction's. */
	while (run_to_next_row(table, &reader, &next) == ROW_PLAIN && next.vaddr <= vaddr)
		row = next;
	*file_index = row.file_index;
	*line = row.line <= INT_MAX ? (int)row.line : 0;
	return !reader.failed;
}

/*
 * Allocated: without `.` and `..`, so that each file has one name. NULL where a `..` undoes a
 * folder at the top, as those are often links: /lib/gcc/../../include is /usr/include.
 */
static char *simplified(const char *path)
{
	bool is_absolute = path[0] == '/';
	char *simple = alloc_zeroed(strlen(path) + 2, 1), *end = simple;
	size_t depth = 0;

	for (const char *at = path; *(at += strspn(at, "/"));) {
		size_t length = strcspn(at, "/");
		bool is_up = length == 2 && at[0] == '.' && at[1] == '.';

		if (is_up && is_absolute && depth <= 1) {
			free(simple);
			return NULL;
		}
		if (is_up && depth > 0) {
			end = memrchr(simple, '/', end - simple);
			depth--;
		} else if (length > 1 || at[0] != '.') {
			*end++ = '/';
			end = mempcpy(end, at, length);
			depth += !is_up;
		}
		at += length;
	}
	*end = '\0';
	if (!is_absolute)
		memmove(simple, simple + 1, end - simple);
	return simple;
}

/* Frees `path`. */
static char *below(const char *folder, char *path)
{
	if (path[0] == '/' || !folder || !*folder)
		return path;

	char *joined = alloc_printf("%s/%s", folder, path);

	free(path);
	return joined;
}

static char *path_of(struct unit *unit, const struct table_file *file)
{
	const struct table_files *folders = &unit->lines->folders;
	const char *folder = file->folder_index < folders->count
				     ? folders->items[file->folder_index].name
				     : NULL;
	char *path = below(folder, alloc_string(file->name));

	/* DWARF 5 lists the compiler's own folder, as number 0. */
	if (file->folder_index || !folder)
		path = below(attribute_string(unit_attribute(unit, DW_AT_comp_dir)), path);

	char *simple = simplified(path);

	if (!simple)
		return path;
	free(path);
	return simple;
}

const char *unit_file(struct unit *unit, uint64_t file_index)
{
	unit = unit_with_lines(unit);

	struct table_files *files = &unit->lines->files;
	struct table_file *file = file_index < files->count ? &files->items[file_index] : NULL;

	if (!file || !file->name)
		return NULL;
	if (!file->path)
		file->path = path_of(unit, file);
	if (!*file->path || strnlen(file->path, PATH_MAX) == PATH_MAX) {
		free(file->path);
		*file = (struct table_file){ 0 };
	}
	return file->path;
}

void unit_visit_files(struct unit *unit, void (*visit)(void *context, const char *name),
		      void *context)
{
	struct line_table *table = alloc_zeroed(1, sizeof(*table));

	read_header(unit, table);
	for (size_t i = 0; i < table->files.count; i++) {
		if (table->files.items[i].name)
			visit(context, basename(table->files.items[i].name));
	}
	line_table_free(table);
}

void line_table_free(struct line_table *table)
{
	if (!table)
		return;
	for (size_t i = 0; i < table->files.count; i++)
		free(table->files.items[i].path);
	free(table->files.items);
	free(table->folders.items);
	free(table->checkpoints);
	free(table->ranges.items);
	free(table);
}
