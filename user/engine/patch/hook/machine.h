/* What the hook needs of each architecture. The handlers' first instructions are in ARCH.S. */
#pragma once

#include <asm/unistd.h>
#include <linux/prctl.h>
#include <stdbool.h>
#include <stddef.h>

#include "hook_clock.h"
#include "jumps.h"

/* 32 vectors and 17 predicates, at their greatest length. */
#define SVE_BYTES (32 * 256 + 17 * 32)

#ifdef __x86_64__

#define RETURN_ADDRESS_BYTES 8
#define GO_HAS_THREAD_POINTER true
#define STRICT_MODE_TAKES_TICKS true
#define REGISTER_RESULT 0
#define REGISTER_SP 4
#define REGISTER_FIRST_ARGUMENT 7
#define REGISTER_GOROUTINE 14
/* In a signal's ucontext, from its `uc_stack` to the stack pointer that was interrupted. */
#define STACK_TO_SP_WORDS 18

/* By their encoding. The flags are as `lahf` and `seto` leave them. */
struct registers {
	__u64 values[16];
	__u64 flags;
};

static inline __u64 thread_pointer(void)
{
	__u64 base;

	__asm__ volatile("rdfsbase %0" : "=r"(base));
	return base;
}

static inline bool flags_hold(const struct registers *registers, __u32 code)
{
	return x86_64_flags_hold((registers->flags >> 8 & 0xff) | (registers->flags & 1) << 11,
				 code);
}

static inline __u64 link_register(const struct registers *registers)
{
	(void)registers;
	return 0;
}

/* A thread can begin by a jump, with nothing on its stack. A call leaves none on a page's edge. */
static inline __u64 return_address_at(__u64 sp, __u64 link)
{
	(void)link;
	return sp % 4096 ? *(const __u64 *)sp : 0;
}

/* One of QUICK_REGISTERS, from where the trampoline and a quick handler have pushed it. */
static inline __u64 saved_register(__u64 sp, __u32 encoding)
{
	static const __u8 words_below[16] = { 19, 21, 22, 17, 17, 17, 23, 17,
					      25, 26, 27, 28, 17, 17, 17, 17 };

	return *((const __u64 *)sp - words_below[encoding % 16]);
}

/* One of the first four. */
static inline __u64 argument(const struct registers *registers, __u32 index, bool is_in_go)
{
	static const __u8 encodings[2][4] = { { 7, 6, 2, 1 }, { 0, 3, 1, 7 } };

	return registers->values[encodings[is_in_go][index % 4]];
}

static inline bool is_streaming(const struct hook_settings *settings)
{
	(void)settings;
	return false;
}

/* With the arguments that process_vm_readv takes for one piece of memory. */
static inline long system_call(long number, long id, const void *local, const void *remote,
			       void *vectors)
{
	register const void *fourth __asm__("r10") = remote;
	register long fifth __asm__("r8") = 1, sixth __asm__("r9") = 0;

	(void)vectors;
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(id), "S"(local), "d"(1L), "r"(fourth), "r"(fifth), "r"(sixth)
			 : "rcx", "r11", "memory");
	return number;
}

static inline void spin(void)
{
	__asm__ volatile("pause" ::: "memory");
}

#else

#define RETURN_ADDRESS_BYTES 0
#define GO_HAS_THREAD_POINTER false
#define STRICT_MODE_TAKES_TICKS false
#define REGISTER_RESULT 0
#define REGISTER_SP 31
#define REGISTER_FIRST_ARGUMENT 0
#define REGISTER_GOROUTINE 28
#define STACK_TO_SP_WORDS 52

struct registers {
	__u64 values[32];
	__u64 flags;
};

static inline __u64 thread_pointer(void)
{
	__u64 base;

	__asm__ volatile("mrs %0, tpidr_el0" : "=r"(base));
	return base;
}

static inline bool flags_hold(const struct registers *registers, __u32 code)
{
	return aarch64_flags_hold(registers->flags, code);
}

static inline __u64 link_register(const struct registers *registers)
{
	return registers->values[30];
}

/* Without the bits that may hold a signature. */
static inline __u64 return_address_at(__u64 sp, __u64 link)
{
	(void)sp;
	return link & ((1ULL << 48) - 1);
}

/* The trampoline's frame begins with x0, and the quick handler's has the others by number. */
static inline __u64 saved_register(__u64 sp, __u32 encoding)
{
	return ((const __u64 *)sp)[encoding ? (int)(encoding % 16) - 24 : -4];
}

static inline __u64 argument(const struct registers *registers, __u32 index, bool is_in_go)
{
	(void)is_in_go;
	return registers->values[index % 4];
}

/* A system call would end SME's streaming mode. */
static inline bool is_streaming(const struct hook_settings *settings)
{
	__u64 svcr = 0;

	if (settings->has_sme)
		__asm__ volatile("mrs %0, s3_3_c4_c2_2" : "=r"(svcr));
	return svcr & 1;
}

/* It would clear most of SVE's registers too, so they are saved in `vectors`, unless that is NULL.
 */
__attribute__((visibility("hidden"))) long system_call(long number, long id, const void *local,
						       const void *remote, void *vectors);

static inline void spin(void)
{
	__asm__ volatile("yield" ::: "memory");
}

#endif

static inline __u64 register_at(const struct registers *registers, __u32 encoding)
{
	const __u32 count = sizeof(registers->values) / sizeof(registers->values[0]);

	return encoding == REGISTER_NONE ? 0 : registers->values[encoding % count];
}
