#include "symbols/elf/text_file.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/str.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define CHUNK_BYTES 65536

int text_file_read(int fd, size_t max_bytes, struct text_file *file)
{
	size_t capacity = 0;
	ssize_t size;

	*file = (struct text_file){ 0 };
	do {
		if (capacity - file->size <= CHUNK_BYTES) {
			capacity = 2 * (capacity + CHUNK_BYTES);
			char *larger = realloc(file->text, capacity);

			if (!larger)
				alloc_fail();
			file->text = larger;
		}
		size = read(fd, file->text + file->size, CHUNK_BYTES);
		file->size += size > 0 ? (size_t)size : 0;
	} while (size > 0 && file->size <= max_bytes);
	file->text[file->size] = '\0';
	return size < 0 ? -errno : size ? -EFBIG : 0;
}

static bool convert_from_utf16(struct text_file *file)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if ((intptr_t)converter == -1)
		return false;

	size_t in_left = file->size, out_left = 2 * file->size;
	char *converted = alloc_zeroed(out_left + 1, 1), *in = file->text, *out = converted;
	bool is_valid = iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1;

	iconv_close(converter);
	free(file->text);
	*file = (struct text_file){ converted, out - converted };
	return is_valid;
}

/* Text from web pages has no-break and zero-width spaces; joined files have marks inside. */
static void blank_invisible(char *text)
{
	static const char *const invisible[] = { BYTE_ORDER_MARK, "\xc2\xa0", "\xe2\x80\x8b",
						 "\x1a" };

	for (size_t i = 0; i < ARRAY_SIZE(invisible); i++) {
		for (char *at = text; (at = strstr(at, invisible[i]));)
			memset(at, ' ', strlen(invisible[i]));
	}
}

bool text_file_decode(struct text_file *file)
{
	bool is_utf16 = starts_with_any(file->text, STRINGS("\xff\xfe", "\xfe\xff"));

	if ((is_utf16 && !convert_from_utf16(file)) || strlen(file->text) != file->size)
		return false;
	blank_invisible(file->text);
	return true;
}

char *text_file_next_line(char **rest)
{
	char *line = *rest, *end = line + strcspn(line, "\r\n");

	*rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
	*end = '\0';
	return line;
}
