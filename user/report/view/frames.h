/* What kind of code a frame stands for, and how it reads. All text that is returned is allocated.
 */
#pragma once

#include "core/profile.h"

#define MARK_INLINED " (inlined)"

/* Of the frames of a stack, the innermost with the highest origin tells a reader most. */
enum frame_origin {
	ORIGIN_RUNTIME, /* the kernel, the C library, or a language's standard library */
	ORIGIN_LIBRARY, /* another of the system's */
	ORIGIN_PROGRAM,
};

enum frame_origin frame_origin(const struct profile_frame *frame);
/* For each path, that frame. */
uint32_t *frames_find_owners(const struct profile_tree *tree);
/* In the kernel, the vDSO, or a shared library under /lib or /usr/lib. */
bool frame_is_system(const struct profile_frame *frame);
/* Whether it is the reason at the end of a wait's path. */
bool frame_is_wait(const struct profile_frame *frame);

/* Its line, in a tree that has a frame for each; NULL if it is unknown. */
const struct profile_line *frame_line(const struct profile_frame *frame);
/* That as `file:line`, or NULL. */
char *frame_place(const struct profile_frame *frame);
/* The same, escaped and fitted into at least four columns. The inner folders go first. */
char *frame_fit_place(const struct profile_frame *frame, size_t columns);

/* `ns::T::f`, without arguments or a clone's suffix. */
char *frame_qualified_name(const struct profile_frame *frame);
/* `f` alone. */
char *frame_bare_name(const struct profile_frame *frame);
/* Escaped, and fitted into at least four columns: `push_back(..) (inlined) at stl_vector.h:1281`.
 */
char *frame_label(const struct profile_frame *frame, bool with_place, size_t columns);
