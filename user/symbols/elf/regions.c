#include "symbols/elf/regions.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/region_name.h"
#include "symbols/elf/image_parts.h"
#include "symbols/elf/usdt.h"

#define NOTE_SOURCE 0x706d
#define BEGIN_PREFIX "tic_"
#define END_PREFIX "toc_"
#define PREFIX_LENGTH 4
/* Names and paths are cut here, since any number of notes can point into one long text. */
#define MAX_TEXT 4096

/* The second note of each marker, as it is stored. */
struct source {
	uint64_t vaddr, function_vaddr, file_vaddr, line;
};

struct mark {
	uint64_t vaddr;
	const char *name; /* a label, or a function's name */
	const char *file; /* empty if unknown */
	int line;
	bool is_label, is_begin;
};

struct reading {
	struct image *image;
	struct source *sources;
	size_t source_count;
	struct mark *marks;
	size_t mark_count;
};

static void read_sources(struct reading *reading)
{
	struct reader notes = { .bytes = elf_file_section_bytes(&reading->image->file,
								".note.pmbpf") };
	struct source source;

	for (struct bytes contents;
	     elf_next_note(&notes, REGION_PROVIDER, NOTE_SOURCE, &contents);) {
		if (bytes_copy(contents, 0, &source, sizeof(source)))
			*ARRAY_APPEND(reading->sources, reading->source_count) = source;
	}
	ADDRESS_SORT(reading->sources, reading->source_count);
}

static void add_source(const struct reading *reading, uint64_t shift, struct mark *mark)
{
	const struct source *source =
		ADDRESS_FIND(reading->sources, reading->source_count, mark->vaddr - shift);

	if (!source)
		return;

	const char *function =
		bytes_string(image_bytes(reading->image, source->function_vaddr + shift), 0);
	const char *file = bytes_string(image_bytes(reading->image, source->file_vaddr + shift), 0);

	if (function && !mark->is_label)
		mark->name = region_name_of_function(function);
	mark->file = file ? file : "";
	mark->line = source->line <= INT_MAX ? (int)source->line : 0;
}

static void take_marker(struct reading *reading, const struct usdt_probe *probe)
{
	const char *name = probe->name;
	bool is_begin = strncmp(name, BEGIN_PREFIX, PREFIX_LENGTH) == 0;

	if (strcmp(probe->provider, REGION_PROVIDER) != 0 ||
	    (!is_begin && strncmp(name, END_PREFIX, PREFIX_LENGTH) != 0))
		return;

	struct mark mark = {
		.vaddr = probe->vaddr,
		.name = name + PREFIX_LENGTH,
		.file = "",
		.is_label = name[PREFIX_LENGTH] != '\0',
		.is_begin = is_begin,
	};
	add_source(reading, probe->shift, &mark);
	if (*mark.name)
		*ARRAY_APPEND(reading->marks, reading->mark_count) = mark;
}

static int compare_names(const struct mark *a, const struct mark *b)
{
	return a->is_label != b->is_label ? b->is_label - a->is_label
					  : strncmp(a->name, b->name, MAX_TEXT);
}

static int compare_marks(const void *left, const void *right)
{
	const struct mark *a = left, *b = right;
	int order = compare_names(a, b);

	if (!order)
		order = b->is_begin - a->is_begin;
	if (!order)
		order = strncmp(a->file, b->file, MAX_TEXT);
	return order ? order : (a->line > b->line) - (a->line < b->line);
}

static void add_region(struct regions *regions, const struct mark *mark)
{
	*ARRAY_APPEND(regions->items, regions->count) = (struct region){
		.name = alloc_printf("%s%.*s", mark->is_label ? ":" : "", MAX_TEXT, mark->name),
		.file = *mark->file ? alloc_printf("%.*s", MAX_TEXT, mark->file) : NULL,
		.line = mark->line,
		.vaddr = mark->vaddr,
	};
}

static int compare_file(const struct region *region, const struct mark *mark)
{
	return strncmp(region->file ? region->file : "", mark->file, MAX_TEXT);
}

/* The marks of one name: first those that begin, and within each kind by file. */
static void add_name(struct regions *regions, const struct mark *marks, size_t count)
{
	size_t first = regions->count, owner = first;

	for (size_t i = 0; i < count; i++) {
		const struct mark *mark = &marks[i];

		if (mark->is_begin && (!i || strncmp(mark->file, mark[-1].file, MAX_TEXT) != 0))
			add_region(regions, mark);
		if (regions->count == first)
			return;
		while (!mark->is_begin && owner + 1 < regions->count &&
		       compare_file(&regions->items[owner], mark) < 0)
			owner++;
		/* A TOC may be in another file than its TIC, if that leaves no doubt. */
		if (!mark->is_begin && compare_file(&regions->items[owner], mark) != 0 &&
		    (!mark->is_label || regions->count > first + 1))
			continue;
		*ARRAY_APPEND(regions->markers, regions->marker_count) =
			(struct marker){ mark->vaddr, mark->is_begin ? regions->count - 1 : owner,
					 mark->is_begin };
	}
}

void regions_read(struct image *image, struct regions *regions)
{
	struct reading reading = { .image = image };
	size_t probe_count;
	struct usdt_probe *probes = usdt_probes(image, &probe_count);

	*regions = (struct regions){ 0 };
	read_sources(&reading);
	for (size_t i = 0; i < probe_count; i++)
		take_marker(&reading, &probes[i]);
	free(probes);
	if (reading.mark_count)
		qsort(reading.marks, reading.mark_count, sizeof(*reading.marks), compare_marks);
	for (size_t start = 0, end = 0; start < reading.mark_count; start = end) {
		while (end < reading.mark_count &&
		       !compare_names(&reading.marks[start], &reading.marks[end]))
			end++;
		add_name(regions, &reading.marks[start], end - start);
	}
	ADDRESS_SORT(regions->markers, regions->marker_count);
	for (size_t i = 0; i < regions->marker_count; i++) {
		struct region *region = &regions->items[regions->markers[i].region];

		*ARRAY_APPEND(region->markers, region->marker_count) = i;
		region->has_end |= !regions->markers[i].is_begin;
	}
	free(reading.marks);
	free(reading.sources);
}

void regions_free(struct regions *regions)
{
	for (size_t i = 0; i < regions->count; i++) {
		free(regions->items[i].name);
		free(regions->items[i].file);
		free(regions->items[i].markers);
	}
	free(regions->items);
	free(regions->markers);
}

bool regions_have_marker_at(const struct regions *regions, uint64_t vaddr)
{
	return ADDRESS_FIND(regions->markers, regions->marker_count, vaddr);
}

static bool fits(const char *pattern, const char *name)
{
	return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

bool region_is_named(const struct region *region, const char *pattern)
{
	if (fits(pattern, region->name))
		return true;
	if (*region->name == ':')
		return fits(pattern, region->name + 1);

	char *bare = alloc_string(region->name), *arguments = strrchr(bare, '(');
	if (arguments)
		*arguments = '\0';

	const char *scope_end = strrchr(bare, ':');
	bool is_named = fits(pattern, bare) || (scope_end && fits(pattern, scope_end + 1));
	free(bare);
	return is_named;
}
