/* Keeps compilers from changing the number of calls that a test program makes. */
#pragma once

/* Neither inlined, cloned, nor reasoned about by its callers. clang has no `noipa`. */
#ifdef __clang__
#define OPAQUE __attribute__((noinline, weak))
#define OPAQUE_STATIC __attribute__((noinline, used)) static
#else
#define OPAQUE __attribute__((noipa))
#define OPAQUE_STATIC __attribute__((noipa)) static
#endif

/* The value of a call, which is then neither a tail call nor turned into a loop. */
static inline __attribute__((always_inline)) long kept(long value)
{
	volatile long copy = value;
	return copy;
}
