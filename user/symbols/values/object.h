/* An object in the target, and the steps from it to its members, elements and value. */
#pragma once

#include "symbols/values/location.h"
#include "symbols/values/type.h"

/* The state of one compilation. A function that fails has set `problem`. */
struct compiler {
	struct image *image;
	bool suggests;
	char *problem, *caveat;
};

struct object {
	const char *name; /* for messages */
	struct type type; /* with TYPE_NONE, it is one piece or one word */
	struct location location;
	uint64_t bit_offset;
	unsigned bits; /* of a bit field; else 0 */
	bool at_return;
	bool is_plain; /* argN: a number without a sign, whatever its type */
};

/* Both return false. The second adds a near miss, and then "`lead` a, b and c". */
bool compiler_fail(struct compiler *compiler, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
bool compiler_suggest(struct compiler *compiler, const char *typed, const char *lead,
		      const struct notes *names);

/* Through a pointer too. */
bool object_select_member(struct compiler *compiler, struct object *object, const char *name);
bool object_select_element(struct compiler *compiler, struct object *object, int64_t index);

/* From a reference to what it refers to. */
bool object_follow_references(struct compiler *compiler, struct object *object);
/* Whether it is a string even without str(). */
bool object_is_string(struct compiler *compiler, const struct object *object);
/* These two set the reader's type and paths. */
bool object_read_string(struct compiler *compiler, struct object *object,
			struct value_reader *reader);
bool object_read_number(struct compiler *compiler, struct object *object,
			struct value_reader *reader);
