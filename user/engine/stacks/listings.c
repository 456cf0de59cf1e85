#include "engine/stacks/listings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "code/disassemble.h"
#include "core/alloc.h"
#include "core/profile_json.h"
#include "core/profile_lines.h"
#include "core/str.h"
#include "core/text.h"
#include "engine/stacks/heat.h"
#include "engine/stacks/source_text.h"
#include "symbols/elf/source_file.h"

/* A profile may be three times its size without lines. The rest allows for the estimates here. */
#define GROWTH 2.75
#define MAX_BYTES (512L << 10)
/* With less room than the first, the notable functions may take the second. */
#define LEAST_ROOM_BYTES (8L << 10)
#define RESERVE_BYTES (16L << 10)
#define LEAST_BYTES 400 /* that are of any use */
#define NOTABLE_SHARE 0.01
#define HOT_SHARE 0.1
#define CALLEE_WEIGHT 0.1
/* What JSON adds to a listing, to a row, and for an address that a path or a place keeps. */
#define LISTING_BYTES 45
#define ROW_BYTES 12
#define PATH_BYTES 22
#define PLACE_BYTES 30

#define NEAR_ROWS 3
#define FAR_ROWS 60
#define MAX_READ_BYTES (64UL << 20)
#define MAX_FUNCTION_BYTES (1UL << 20)
#define MAX_WARNINGS 3

/* The rows of a listing to be: a file's lines, or a function's instructions. */
struct rows {
	struct profile_listing listing;
	size_t count;
	bool *is_kept;
	struct source_text source;
	bool is_newer;
	struct image *image;
	uint64_t *vaddrs;
};

struct lister {
	struct profile_sampling *sampling;
	image_finder *find;
	void *context;
	long room_bytes, reserve_bytes;
	struct name_index paths; /* of `files` */
	struct rows *files;
	size_t file_count, read_bytes;
};

static long room_for_listings(const struct profile_sampling *sampling)
{
	const struct profile without = { .sampling = { .event = (char *)"",
						       .tree = sampling->tree } };
	struct text_buffer json;

	profile_write_json(text_buffer_open(&json), &without);

	double allowed = GROWTH * (double)ftell(json.stream);

	profile_write_lines(json.stream, sampling);
	free(text_buffer_close(&json));
	return MIN((long)allowed - (long)json.length, MAX_BYTES);
}

/* A mere caller's instructions say little: those of the C library's start would be in every
 * profile. */
static bool is_notable(const struct heat *heat)
{
	return (heat->file ? heat->total : heat->own) >= NOTABLE_SHARE;
}

/* People look at their own callers, such as main(), sooner than at the system's headers. */
static double rank_of(const struct heat *heat)
{
	bool is_programs = heat->file && !starts_with(heat->file, "/usr/include/");

	return heat->own + (is_programs ? CALLEE_WEIGHT * heat->total : 0);
}

static int compare_shares(double a, double b)
{
	return (a < b) - (a > b);
}

static int compare_heats(const void *left, const void *right)
{
	const struct heat *a = *(void *const *)left, *b = *(void *const *)right;

	if (is_notable(a) != is_notable(b))
		return is_notable(a) ? -1 : 1;
	return rank_of(a) != rank_of(b) ? compare_shares(rank_of(a), rank_of(b))
					: compare_shares(a->total, b->total);
}

static int compare_spots(const void *left, const void *right)
{
	const struct spot *a = left, *b = right;

	return a->share != b->share ? compare_shares(a->share, b->share)
				    : (a->place > b->place) - (a->place < b->place);
}

/* Leaves one spot for each place, hottest first. */
static void rank_spots(struct heat *heat)
{
	size_t kept = 0;

	ADDRESS_SORT(heat->spots, heat->spot_count);
	for (size_t i = 0; i < heat->spot_count; i++) {
		if (kept && heat->spots[kept - 1].place == heat->spots[i].place)
			heat->spots[kept - 1].share += heat->spots[i].share;
		else
			heat->spots[kept++] = heat->spots[i];
	}
	heat->spot_count = kept;
	qsort(heat->spots, kept, sizeof(*heat->spots), compare_spots);
}

/* Returns the bytes that this adds. */
static long keep_row(struct rows *rows, size_t index)
{
	struct profile_listing *listing = &rows->listing;

	if (rows->is_kept[index])
		return 0;
	rows->is_kept[index] = true;

	const struct profile_text row =
		rows->vaddrs
			? (struct profile_text){ rows->vaddrs[index],
						 disassemble_at(rows->image, rows->vaddrs[index]) }
			: (struct profile_text){ index + 1,
						 alloc_string(rows->source.lines[index]) };
	long bytes = ROW_BYTES;

	if (!listing->text_count)
		bytes += LISTING_BYTES +
			 (long)strlen(listing->file ? listing->file : listing->module);
	for (const char *at = row.text; *at; at++)
		bytes += (unsigned char)*at < ' ' ? (long)strlen("\\u0009") : *at == '"' ? 2 : 1;
	*ARRAY_APPEND(listing->texts, listing->text_count) = row;
	return bytes;
}

/* A caller's address is a byte inside its instruction. */
static size_t row_at(const struct rows *rows, uint64_t place)
{
	return rows->vaddrs ? ADDRESS_FLOOR(rows->vaddrs, rows->count, place) : place - 1;
}

/*
 * The rows with samples come first, then their surroundings.
 * A function takes half of what is left at most, so that there is some for the next.
 */
static void keep_rows(struct lister *lister, struct rows *rows, struct heat *heat, size_t first,
		      size_t last, bool has_reserve)
{
	const long room = lister->room_bytes / 2;
	const long most = has_reserve ? MAX(room, lister->reserve_bytes / 2) : room;
	/* Far from their samples, instructions say less than source does. */
	const bool wants_all = heat->file || rows->count <= FAR_ROWS;
	const struct {
		size_t distance;
		long bytes;
	} rounds[] = { { 0, most },
		       { NEAR_ROWS, most },
		       { FAR_ROWS, wants_all ? most : room / 4 } };
	long spent = keep_row(rows, first);

	rank_spots(heat);
	for (size_t round = 0; round < ARRAY_SIZE(rounds); round++) {
		for (size_t i = 0; i < heat->spot_count; i++) {
			size_t row = row_at(rows, heat->spots[i].place);

			for (size_t distance = 0;
			     row <= last && distance <= rounds[round].distance &&
			     spent < rounds[round].bytes;
			     distance++) {
				spent += keep_row(rows, row - MIN(distance, row - first));
				spent += keep_row(rows, MIN(row + distance, last));
			}
		}
	}
	lister->room_bytes -= spent;
	lister->reserve_bytes -= spent;
}

/* It has no rows if it cannot be read. Valid until the next call. */
static struct rows *rows_of_file(struct lister *lister, const struct heat *heat)
{
	size_t known = name_index_find(&lister->paths, heat->file);

	if (known != LOOKUP_NONE)
		return &lister->files[known];

	struct rows *rows = ARRAY_APPEND(lister->files, lister->file_count);
	struct image *image = lister->find(lister->context, heat->module);
	char *text = image && lister->read_bytes < MAX_READ_BYTES
			     ? source_file_read(image, heat->file, &rows->is_newer)
			     : NULL;

	name_index_add(&lister->paths, heat->file);
	lister->read_bytes += text ? strlen(text) : 0;
	source_text_open(&rows->source, text);
	lister->read_bytes += rows->source.count * sizeof(*rows->source.lines);
	rows->listing.file = alloc_string(heat->file);
	rows->listing.module = alloc_string(heat->module);
	rows->count = rows->source.count;
	rows->is_kept = alloc_zeroed(rows->count, sizeof(*rows->is_kept));
	return rows;
}

/* False if the file is not there, or is plainly not the one that was compiled. */
static bool find_in_source(struct lister *lister, const struct heat *heat, size_t *first,
			   size_t *last)
{
	const struct rows *rows = rows_of_file(lister, heat);

	*first = SIZE_MAX;
	*last = 0;
	for (size_t i = 0; i < heat->spot_count; i++) {
		*first = MIN(*first, heat->spots[i].place - 1);
		*last = MAX(*last, heat->spots[i].place - 1);
	}
	if (*last >= rows->count)
		return false;
	if (source_text_widen(&rows->source, heat->name, first, last))
		return true;
	*first -= MIN(*first, NEAR_ROWS);
	*last = MIN(*last + NEAR_ROWS, rows->count - 1);
	/* Where a relative path starts is a guess, which only the function's name can bear out. */
	return *heat->file == '/';
}

/* Those of each piece of the function that has samples. */
static void find_instructions(struct rows *rows, struct heat *heat)
{
	struct extent extent = { 0 };

	ADDRESS_SORT(heat->spots, heat->spot_count);
	for (size_t i = 0; i < heat->spot_count; i++) {
		uint64_t vaddr = heat->spots[i].place;

		if (vaddr >= extent.end && image_extent_at(rows->image, vaddr, &extent) &&
		    extent.end - extent.start <= MAX_FUNCTION_BYTES &&
		    (!rows->count || extent.start > rows->vaddrs[rows->count - 1]))
			disassemble_starts(rows->image, &extent, &rows->vaddrs, &rows->count);
	}
}

static void add_listing(struct profile_sampling *sampling, struct rows *rows)
{
	struct profile_listing *listing = &rows->listing;

	ADDRESS_SORT(listing->texts, listing->text_count);
	if (listing->text_count) {
		*ARRAY_APPEND(sampling->listings, sampling->listing_count) = *listing;
	} else {
		free(listing->file);
		free(listing->module);
	}
	source_text_free(&rows->source);
	free(rows->is_kept);
	free(rows->vaddrs);
}

static void list_instructions(struct lister *lister, struct heat *heat, bool has_reserve)
{
	long address_bytes = (long)(heat->path_count * PATH_BYTES +
				    (heat->lines ? heat->spot_count * PLACE_BYTES : 0));
	struct image *image = lister->find(lister->context, heat->module);

	if (!image)
		return;
	/* Instructions take much room. They are all that a program without lines has to show. */
	has_reserve &= heat->own >= HOT_SHARE || (!heat->lines && image_info(image)->is_program);
	if (!has_reserve && address_bytes > (lister->room_bytes - LEAST_BYTES) / 2)
		return;

	struct rows rows = { .listing = { .module = alloc_string(heat->module),
					  .vaddr = heat->vaddr },
			     .image = image };

	find_instructions(&rows, heat);
	if (rows.count) {
		rows.is_kept = alloc_zeroed(rows.count, sizeof(*rows.is_kept));
		lister->room_bytes -= address_bytes;
		keep_rows(lister, &rows, heat, 0, rows.count - 1, has_reserve);
	}
	add_listing(lister->sampling, &rows);
}

/* False if that is not the form in which the function is listed. */
static bool list(struct lister *lister, struct heat *heat, bool has_reserve)
{
	size_t first, last;

	if (heat->file) {
		if (!find_in_source(lister, heat, &first, &last))
			return false;
		keep_rows(lister, rows_of_file(lister, heat), heat, first, last, has_reserve);
		return true;
	}
	if (heat->lines && find_in_source(lister, heat->lines, &first, &last))
		return false;
	list_instructions(lister, heat, has_reserve);
	return true;
}

static void add_files(struct lister *lister, struct notes *warnings)
{
	size_t newer_count = 0;

	for (size_t i = 0; i < lister->file_count; i++) {
		struct rows *rows = &lister->files[i];

		if (rows->is_newer && rows->listing.text_count && newer_count++ < MAX_WARNINGS)
			notes_add(warnings,
				  "%s is newer than %s, so --annotate may show other lines than "
				  "those that ran; build the program again",
				  rows->listing.file, rows->listing.module);
		free(rows->listing.module);
		rows->listing.module = NULL;
		add_listing(lister->sampling, rows);
	}
	name_index_free(&lister->paths);
	free(lister->files);
}

void listings_make(struct profile_sampling *sampling, bool is_saved, image_finder *find,
		   void *context, struct notes *warnings)
{
	if (!sampling->by_address.path_count)
		return;

	struct lister lister = { .sampling = sampling,
				 .find = find,
				 .context = context,
				 .room_bytes = is_saved ? room_for_listings(sampling) : MAX_BYTES,
				 .reserve_bytes = RESERVE_BYTES };
	bool is_cramped = lister.room_bytes < LEAST_ROOM_BYTES, has_listed = false;
	struct map heats;

	heat_measure(&sampling->by_address, &heats);

	struct heat **order = alloc_zeroed(heats.count, sizeof(struct heat *));

	for (size_t i = 0; i < heats.count; i++)
		order[i] = heats.items[i];
	qsort(order, heats.count, sizeof(struct heat *), compare_heats);
	for (size_t i = 0; i < heats.count; i++) {
		bool has_reserve = !has_listed || (is_cramped && is_notable(order[i]));

		if (MAX(lister.room_bytes, has_reserve ? lister.reserve_bytes : 0) < LEAST_BYTES)
			break;
		has_listed |= list(&lister, order[i], has_reserve);
	}
	add_files(&lister, warnings);
	free(order);
	heat_free(&heats);
}
