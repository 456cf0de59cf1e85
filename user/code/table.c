#include "code/table.h"

#include "symbols/elf/bytes.h"
#include "symbols/names/name.h"

#define MAX_ENTRIES 4096
/* Nothing marks a table's end, and a case that cannot happen may point anywhere. */
#define MAX_OUTLIERS 2

bool extent_is_cold(struct image *image, const struct extent *extent)
{
	const struct symbol *symbol = image_symbols_at(image, extent->start, NULL);

	return symbol && name_kind_of(image, symbol) == NAME_COLD;
}

static uint64_t entry_at(struct image *image, uint64_t vaddr, size_t index, bool relative)
{
	size_t width = relative ? sizeof(int32_t) : sizeof(uint64_t);
	struct bytes bytes = image_bytes(image, vaddr + index * width);
	uint64_t entry = bytes_number(bytes, 0, width);

	return relative && bytes.size >= width ? vaddr + (int32_t)entry : entry;
}

/* Stripped of its name, a cold piece is still linked in front of the ordinary code. */
static bool add_piece(const struct body *body, uint64_t target, struct table *table)
{
	struct image *image = body->code->image;
	struct extent extent;

	if (!image_extent_at(image, target, &extent) || image_is_plt(image, target) ||
	    !(extent_is_cold(image, &extent) ||
	      (extent.end <= body->start && !image_symbols_at(image, extent.start, NULL))))
		return false;
	for (size_t i = 0; i < table->piece_count; i++) {
		if (table->pieces[i] == extent.start)
			return true;
	}
	if (table->piece_count == MAX_TABLE_PIECES)
		return false;
	table->pieces[table->piece_count++] = extent.start;
	return true;
}

static bool read_as(const struct body *body, uint64_t vaddr, bool relative, struct table *table)
{
	struct image *image = body->code->image;
	uint64_t outlier = 0;

	*table = (struct table){ .first_landing = UINT64_MAX };
	for (size_t i = 0, outliers = 0; i < MAX_ENTRIES && outliers <= MAX_OUTLIERS; i++) {
		uint64_t target = entry_at(image, vaddr, i, relative);

		if (target == body->start) {
			table->leads_to_start = true;
		} else if (target > body->start && target <= body->end) {
			if (target < table->first_landing)
				table->first_landing = target;
		} else if (!image_is_code(image, target)) {
			break;
		} else if (target != outlier && !add_piece(body, target, table)) {
			outlier = target;
			outliers++;
		}
	}
	return table->first_landing < body->end;
}

bool table_read(const struct body *body, uint64_t vaddr, struct table *table)
{
	return !image_is_code(body->code->image, vaddr) &&
	       (read_as(body, vaddr, true, table) || read_as(body, vaddr, false, table));
}
