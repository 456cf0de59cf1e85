#include "symbols/source/source.h"

#include <dwarf.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "symbols/elf/debug_info.h"
#include "symbols/names/name.h"

struct source {
	struct image *image;
	struct profile_line lines[MAX_INLINE_DEPTH];
	size_t count;
};

struct source *source_open(struct image *image)
{
	struct source *source = alloc_zeroed(1, sizeof(*source));

	source->image = image;
	return source;
}

static void forget(struct source *source)
{
	while (source->count)
		free(source->lines[--source->count].inlined);
}

void source_close(struct source *source)
{
	if (source)
		forget(source);
	free(source);
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value = 0;

	dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
	return value;
}

static char *inlined_name(struct image *image, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	struct symbol symbol = { .name = dwarf_formstring(dwarf_attr_integrate(
					 die, DW_AT_linkage_name, &attribute)) };

	return symbol.name ? name_of_symbol(image, &symbol, true) : debug_entry_qualified_name(die);
}

size_t source_lines_at(struct source *source, uint64_t vaddr, const struct profile_line **lines)
{
	Dwarf_Die unit, *inner = NULL, *scopes = NULL;
	Dwarf_Files *files;
	Dwarf_Line *row;

	forget(source);
	*lines = source->lines;
	if (!debug_info_unit(source->image, vaddr, &unit) ||
	    !(row = dwarf_getsrc_die(&unit, vaddr)) || dwarf_getsrcfiles(&unit, &files, NULL))
		return 0;

	struct profile_line line = { .file = (char *)dwarf_linesrc(row, NULL, NULL) };
	int count =
		dwarf_getscopes(&unit, vaddr, &inner) > 0 ? dwarf_getscopes_die(inner, &scopes) : 0;

	dwarf_lineno(row, &line.line);
	for (int i = 0; i < count && source->count + 1 < MAX_INLINE_DEPTH; i++) {
		if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine ||
		    !(line.inlined = inlined_name(source->image, &scopes[i])))
			continue;
		source->lines[source->count++] = line;
		line = (struct profile_line){
			.file = (char *)dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file),
						      NULL, NULL),
			.line = (int)number_of(&scopes[i], DW_AT_call_line),
		};
	}
	source->lines[source->count++] = line;
	free(inner);
	free(scopes);
	return source->count;
}

const char *source_problem(const struct source *source)
{
	return debug_info_exists(source->image) ? NULL
						: "has no debug information: build it with -g";
}
