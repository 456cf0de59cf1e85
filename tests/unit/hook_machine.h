/* Hits with any registers, on stacks that the test makes up. */
#pragma once

#include "hook_rig.h"
#include "jumps.h"

/* Registers go by their encoding. */
struct machine {
	uint64_t values[32], flags;
};

/* Calls a site's handler as a trampoline would, with those registers, and stores them again. */
void hit_site(const struct hook_site *site, struct machine *machine);

#ifdef __x86_64__
#define SP 4
#define FIRST_ARGUMENT 7
#define SECOND_ARGUMENT 6
#define THIRD_ARGUMENT 2
#define GOROUTINE 14
#define LINK 31 /* none */
#define PUSHED 8
#define FLAGS 0x8d5
#define ZERO_FLAG 0x40
#define IF_EQUAL 4
#define RED_ZONE 128
#define MOST_STACK_BYTES 640
#define MOST_STACK_BYTES_WITH_VALUES 1024
#else
#define SP 31
#define FIRST_ARGUMENT 0
#define SECOND_ARGUMENT 1
#define THIRD_ARGUMENT 2
#define GOROUTINE 28
#define LINK 30
#define PUSHED 0
#define FLAGS 0xf0000000
#define ZERO_FLAG 0x40000000
#define IF_EQUAL 0
#define RED_ZONE 0
#define MOST_STACK_BYTES 1024
#define MOST_STACK_BYTES_WITH_VALUES 1280
#endif
#define RESULT 0
#define MOST_GO_STACK_BYTES 64
#define STACK_WORDS 4096
#define UNTOUCHED 0x5a5a5a5a5a5a5a5a
#define CALLER 0x1234

/* Below the thread pointer, where Go keeps its g on x86-64. */
static __thread volatile uint64_t tls_goroutine;
static uint64_t *stacks;

/* The stack pointer at a depth of calls, on one of several stacks. */
static inline uint64_t sp_at(int stack, int depth)
{
	if (!stacks)
		stacks = alloc_zeroed(4UL * STACK_WORDS, sizeof(*stacks));
	uint64_t sp = (uint64_t)&stacks[(stack + 1) * STACK_WORDS - 256 - depth * 256];

	return sp % 4096 ? sp : sp - 16;
}

static inline void hit_with(struct site site, uint32_t hook_roles, struct machine machine)
{
	struct hook_site hooked = site_with(site, hook_roles);

	hooked.address = CALLER;
	hooked.rules = site.roles & ROLE_ENTRY ? rig.functions[site.function].rules : 0;
	hooked.handler = (uintptr_t)rig.hook + arena_handler(&hooked);
	machine.values[LINK] = CALLER;
	if (PUSHED)
		*(uint64_t *)machine.values[SP] = CALLER;
	hit_site(&hooked, &machine);
}

static inline void hit(uint32_t roles, uint32_t function, uint64_t sp)
{
	hit_with((struct site){ .roles = roles, .function = function }, 0,
		 (struct machine){ .values[SP] = sp });
}

static inline struct value_reader number_in(uint8_t encoding)
{
	return (struct value_reader){ .type = VALUE_NUMBER,
				      .path = { .base = BASE_REGISTER,
						.base_register = encoding,
						.index_register = REGISTER_NONE,
						.bits = 64 } };
}

static inline struct value_reader text_in(uint8_t encoding)
{
	return (struct value_reader){ .type = VALUE_C_STRING, .path = number_in(encoding).path };
}

static inline struct value_reader returned_number(void)
{
	struct value_reader reader = number_in(RESULT);

	reader.at_return = true;
	return reader;
}

static inline size_t bytes_used_below(const uint64_t *sp)
{
	const uint64_t *word = sp - STACK_WORDS / 2;

	while (word < sp && *word == UNTOUCHED)
		word++;
	return (size_t)(sp - word) * sizeof(*word);
}

static inline void switch_stacks(uint64_t from, uint64_t to)
{
	hit_with((struct site){ .roles = ROLE_SWITCH, .operand = { 1, REGISTER_NONE, 0, 0, 0 } }, 0,
		 (struct machine){ .values = { [SP] = from, [1] = to } });
}

static inline void hit_in_go(uint32_t roles, uint32_t function, const struct go_g *g, uint64_t sp)
{
	tls_goroutine = (uint64_t)g;
	hit_with((struct site){ .roles = roles | ROLE_GO,
				.function = function,
				.operand = { GOROUTINE, REGISTER_NONE, 0, 0, 0 } },
		 HOOK_IN_GO,
		 (struct machine){ .values = { [SP] = sp, [GOROUTINE] = (uint64_t)g } });
}

static inline struct go_g goroutine_on(int stack)
{
	static uint64_t system_goroutine;

	return (struct go_g){ sp_at(stack, 8), sp_at(stack, 0) + 64,
			      .m = (uint64_t)&system_goroutine };
}

static inline void open_with(struct rig_options options, struct value_rules rules)
{
	options.engine.has_values = true;
	rig_open(options);
	rig_give_rules(0, rules);
}

static inline struct value_rules only_if(struct value_condition condition,
					 struct value_reader reader)
{
	condition.reader = reader;
	return (struct value_rules){ .conditions = { condition },
				     .condition_count = 1,
				     .decides_at_return = reader.at_return };
}

static inline const struct tally *key_tally(const char *key)
{
	static const struct tally none;
	const struct profile_function *function = rig.profile.functions;

	for (size_t i = 0; i < function->key_count; i++) {
		if (strcmp(function->keys[i].key, key) == 0)
			return &function->keys[i].tally;
	}
	return &none;
}

static inline void hit_holding(uint32_t roles, uint32_t function, int depth, int encoding,
			       uint64_t value)
{
	struct machine machine = { .values[SP] = sp_at(0, depth) };

	machine.values[encoding] = value;
	hit_with((struct site){ .roles = roles, .function = function }, 0, machine);
}
