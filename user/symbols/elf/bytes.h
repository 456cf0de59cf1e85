/* Bounded, little-endian reading of bytes that nobody vouches for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct bytes {
	const uint8_t *data;
	size_t size;
};

/* Reading past the end yields zeroes and sets `failed`, so a run of reads needs one check. */
struct reader {
	struct bytes bytes;
	uint64_t offset;
	bool failed;
};

/* Empty unless all of it is there. */
static inline struct bytes bytes_slice(struct bytes bytes, uint64_t offset, uint64_t size)
{
	if (!bytes.data || offset > bytes.size || size > bytes.size - offset)
		return (struct bytes){ 0 };
	return (struct bytes){ bytes.data + offset, size };
}

static inline struct bytes bytes_from(struct bytes bytes, uint64_t offset)
{
	return bytes_slice(bytes, offset, bytes.size - offset);
}

static inline bool bytes_copy(struct bytes bytes, uint64_t offset, void *to, size_t size)
{
	struct bytes from = bytes_slice(bytes, offset, size);

	if (!from.data)
		return false;
	memcpy(to, from.data, size);
	return true;
}

/* An unsigned number of up to 8 bytes; 0 if it is not there. */
static inline uint64_t bytes_number(struct bytes bytes, uint64_t offset, size_t size)
{
	uint64_t value = 0;

	bytes_copy(bytes, offset, &value, size);
	return value;
}

/* NULL unless the string ends inside the bytes, and within a length that a name can have. */
static inline const char *bytes_string(struct bytes bytes, uint64_t offset)
{
	const size_t limit = (size_t)64 * 1024;
	struct bytes rest = bytes_from(bytes, offset);

	if (!rest.data || !memchr(rest.data, 0, rest.size < limit ? rest.size : limit))
		return NULL;
	return (const char *)rest.data;
}

static inline bool bytes_contain(struct bytes bytes, const char *text)
{
	return bytes.data && memmem(bytes.data, bytes.size, text, strlen(text));
}

static inline uint64_t read_number(struct reader *reader, size_t size)
{
	uint64_t value = 0;

	if (bytes_copy(reader->bytes, reader->offset, &value, size))
		reader->offset += size;
	else
		reader->failed = true;
	return value;
}

static inline uint64_t read_leb128(struct reader *reader, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint64_t byte = read_number(reader, 1);

		value |= (byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	reader->failed = true;
	return 0;
}
