/* From an instruction's address to its lines of source, by DWARF or by Go's own table. */
#pragma once

#include "core/profile.h"
#include "symbols/elf/image.h"

/* Deeper inlining keeps its innermost and its outermost functions. */
#define MAX_INLINE_DEPTH 64

struct source;

/* Reads nothing yet. The image must outlive it. */
struct source *source_open(struct image *image);
void source_close(struct source *source);

/*
 * The line that the instruction belongs to, then the line of each call that was inlined on the way
 * there: see struct profile_line. Names are demangled, and files are absolute where that is known.
 * Returns how many; 0 if the file does not tell. They are valid until the next call.
 */
size_t source_lines_at(struct source *source, uint64_t vaddr, const struct profile_line **lines);
/*
 * Why lines or inlined functions were missing so far, and what to do, as a phrase that follows the
 * name of the file: "has no debug information: ...". Else NULL.
 */
const char *source_problem(const struct source *source);
