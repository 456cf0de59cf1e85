/* Runs code from a given state of the registers until it traps, with a hook that logs its calls. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __x86_64__
#define REGISTERS 16
#define STACK_POINTER 4
#define FLAG_BITS 0x8d5
#define RED_ZONE_BYTES 128
#define HOOK_STACK_BYTES 24 /* below the red zone */
#define KEPT_STACK_BYTES 0  /* even without one */
#define VECTOR_BYTES 256
#else
#define REGISTERS 32
#define STACK_POINTER 31
#define FLAG_BITS 0xf0000000
#define RED_ZONE_BYTES 0
#define HOOK_STACK_BYTES 48
#define KEPT_STACK_BYTES 16 /* Go has its frame pointer there */
#define VECTOR_BYTES 512
#endif
#define MAX_HITS 64

struct registers {
	uint64_t general[REGISTERS]; /* by their encoding */
	uint64_t flags;
};

struct state {
	struct registers registers;
	uint8_t vectors[VECTOR_BYTES];
	uint64_t pc, fault_address;
	int signal;
};

/* The registers are as they were before the trampoline called, but for x86-64's red zone. */
struct hit {
	struct registers registers;
	uint64_t site;
	uint64_t below_stack; /* on x86-64, the word at the top of that zone */
};

extern struct hit hits[MAX_HITS];
size_t machine_hit_count(void);
void machine_hook(void);

void machine_start(void);
/* Leaves in `state` what the trap has found. */
void machine_run(struct state *state);
void machine_fill_with_traps(uint8_t *start, size_t size);
/* Whether it could change what this program needs, or spread what a hook leaves on the stack. */
bool machine_cannot_try(const uint8_t *bytes, size_t length);
