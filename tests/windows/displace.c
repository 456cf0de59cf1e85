/*
 * usage: windows-displace FILE SEED FUNCTIONS TRIALS
 *
 * Hooks all instructions, and then random ones, in about that many functions of a file for this
 * machine, and runs each window from random states: as it is, and patched. All other code is
 * replaced with traps, so a run ends where it leaves the window. A trap on a hooked instruction
 * shows what its hook must see.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "code/trampoline.h"
#include "functions.h"
#include "hook.h"
#include "machine.h"
#include "symbols/elf/bytes.h"

/* Far from all else, and so are the small multiples that an index makes of it. */
#define BASE 0x110000000000
#define SCRATCH_BYTES 8192UL
#define POOL_BYTES (64UL << 10)
#define POOL_DISTANCE (32UL << 20)
#define DATA_BYTES (1UL << 20)
#define GRAIN (64UL << 10)
#define MAX_REPEATS 3
#define MAX_RARITY 4

struct outcome {
	struct state state;
	uint8_t memory[SCRATCH_BYTES];
};

struct bench {
	struct code *code;
	uint64_t bias, seed;
	uint8_t *scratch, *pool;
	const struct window *window;
	struct trampoline_request request;
	struct trampoline trampoline;
	struct outcome start;
	size_t windows, hops, merged, runs, hits;
};

static uint64_t random_word(struct bench *bench)
{
	uint64_t word = bench->seed += 0x9e3779b97f4a7c15;

	word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
	word = (word ^ word >> 27) * 0x94d049bb133111eb;
	return word ^ word >> 31;
}

static uint64_t random_pointer(struct bench *bench)
{
	return BASE + SCRATCH_BYTES / 8 + random_word(bench) % (SCRATCH_BYTES / 4) / 16 * 16;
}

static uint64_t random_value(struct bench *bench)
{
	uint64_t kind = random_word(bench) % 8;

	return kind < 5   ? random_pointer(bench)
	       : kind < 7 ? random_word(bench) % 3
			  : random_word(bench);
}

static uint8_t *map_at(uint64_t address, size_t size, int protection)
{
	uint8_t *memory = mmap((void *)address, size, protection,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	if (memory == MAP_FAILED)
		err(2, "mmap");
	return memory;
}

/* Its data cannot be written, so a store there faults and tells its address. */
static void map_module(struct bench *bench)
{
	const struct image_info *info = bench->code->info;
	const int everything = PROT_READ | PROT_WRITE | PROT_EXEC;
	uint64_t size = roundup(info->code[info->code_count - 1].end, GRAIN);

	bench->scratch = map_at(BASE, SCRATCH_BYTES, PROT_READ | PROT_WRITE);
	bench->bias = BASE + (1ULL << 36);
	bench->pool = map_at(bench->bias - POOL_DISTANCE, POOL_BYTES, everything);
	machine_fill_with_traps(map_at(bench->bias, size, everything), size);

	uint64_t *data = (uint64_t *)map_at(bench->bias + size, DATA_BYTES, PROT_READ | PROT_WRITE);

	for (size_t i = 0; i < DATA_BYTES / sizeof(*data); i++)
		data[i] = random_pointer(bench);
	mprotect(data, DATA_BYTES, PROT_READ);
}

static void put(uint64_t address, const void *bytes, size_t size)
{
	if (bytes)
		memcpy((void *)address, bytes, size);
	else
		machine_fill_with_traps((uint8_t *)address, size);
	__builtin___clear_cache((char *)address, (char *)address + size);
}

/* The window's own bytes up to `size`, and traps after those. */
static void put_original(const struct bench *bench, size_t size)
{
	const struct window *window = bench->window;

	put(bench->bias + window->start, NULL, window->end - window->start);
	put(bench->bias + window->start, image_bytes(bench->code->image, window->start).data, size);
	if (window->hop)
		put(bench->bias + window->hop, NULL, MAX_HOP_BYTES);
}

static void put_patch(const struct bench *bench)
{
	const struct window *window = bench->window;

	put_original(bench, 0);
	put(bench->bias + window->start, bench->trampoline.patch, bench->trampoline.patch_size);
	if (window->hop)
		put(bench->bias + window->hop, bench->trampoline.hop, MAX_HOP_BYTES);
}

static void run(struct bench *bench, uint64_t pc, struct outcome *outcome)
{
	outcome->state = bench->start.state;
	outcome->state.pc = pc;
	memcpy(bench->scratch, bench->start.memory, SCRATCH_BYTES);
	machine_run(&outcome->state);
	memcpy(outcome->memory, bench->scratch, SCRATCH_BYTES);
}

static bool is_call(const struct bench *bench)
{
	struct insn insn;

	return code_decode_raw(bench->code, bench->window->start, &insn) && insn.flow == FLOW_CALL;
}

static void choose_start(struct bench *bench)
{
	struct registers *registers = &bench->start.state.registers;
	uint64_t sp = random_pointer(bench) + SCRATCH_BYTES / 2,
		 address = bench->bias + bench->window->start;

	for (size_t i = 0; i < REGISTERS; i++)
		registers->general[i] = random_value(bench);
	registers->general[STACK_POINTER] = sp;
	registers->flags = random_word(bench) & FLAG_BITS;
	for (size_t at = 0; at < VECTOR_BYTES; at += 8)
		memcpy(bench->start.state.vectors + at, &(uint64_t){ random_word(bench) }, 8);
	for (size_t at = 0; at < SCRATCH_BYTES; at += 8)
		memcpy(bench->start.memory + at, &(uint64_t){ random_value(bench) }, 8);
	/* A hook at a call is shown that another has just returned. */
	if (is_call(bench) && bench->code->architecture->has_link_register)
		registers->general[REGISTERS - 2] = address;
	else if (is_call(bench))
		memcpy(bench->start.memory + (sp - 8 - BASE), &address, 8);
}

/* A fault in the trampoline is one of the instruction that was moved there. */
static uint64_t original_pc(const struct bench *bench, uint64_t pc)
{
	uint64_t offset = pc - bench->request.address, original = pc;

	for (size_t i = 0; offset < bench->trampoline.size && i < MAX_WINDOW_BYTES; i++) {
		if (bench->trampoline.offsets[i] >= 0 &&
		    (uint64_t)bench->trampoline.offsets[i] <= offset)
			original = bench->bias + bench->window->start + i;
	}
	return original;
}

static size_t red_zone(const struct bench *bench)
{
	return bench->window->is_in_go ? 0 : RED_ZONE_BYTES;
}

/* What the hooks must see. False if one would find no stack, as in no real program. */
static bool expect_hits(struct bench *bench, size_t from, struct hit *expected, size_t *count)
{
	const struct window *window = bench->window;
	uint64_t start = bench->bias + window->start;
	static struct outcome outcome;

	*count = 0;
	for (size_t at = from; at < window->end - window->start; at++) {
		if (!(window->hooks >> at & 1))
			continue;
		put_original(bench, at);
		run(bench, start + from, &outcome);
		if (outcome.state.pc != start + at)
			break;
		uint64_t sp = outcome.state.registers.general[STACK_POINTER];
		size_t index = __builtin_popcountll(window->hooks & ((1ULL << at) - 1));
		struct hit *hit = &expected[(*count)++];

		if (sp - BASE - 256 > SCRATCH_BYTES - 512 || sp % (KEPT_STACK_BYTES ?: 1))
			return false;
		*hit = (struct hit){ outcome.state.registers,
				     bench->request.sites_address +
					     index * sizeof(struct hook_site),
				     0 };
		hit->registers.general[STACK_POINTER] -= red_zone(bench);
		if (red_zone(bench))
			memcpy(&hit->below_stack, outcome.memory + (sp - 8 - BASE), 8);
	}
	return true;
}

/* Returns what differs, or NULL. `from` is where a thread is when the patch comes. */
static const char *compare(struct bench *bench, size_t from, bool is_moved)
{
	static struct outcome original, patched;
	const struct window *window = bench->window;
	uint64_t start = bench->bias + window->start;
	struct hit expected[MAX_HITS];
	size_t count;

	if (!expect_hits(bench, from, expected, &count))
		return NULL;
	put_original(bench, window->end - window->start);
	run(bench, start + from, &original);
	/* A call whose operand faults has pushed nothing, but a redirected one has. */
	if (is_call(bench) && original.state.pc == start)
		return NULL;
	put_patch(bench);
	run(bench, is_moved ? bench->request.address + bench->trampoline.offsets[from] : start,
	    &patched);
	bench->runs++;
	bench->hits += count;
	for (size_t i = 0; i < count; i++) {
		size_t at = expected[i].registers.general[STACK_POINTER] - BASE - HOOK_STACK_BYTES;

		/* A random pointer may lead there, so a repeat starts with what the hook has left.
		 */
		memcpy(bench->start.memory + at, patched.memory + at,
		       HOOK_STACK_BYTES - KEPT_STACK_BYTES);
		memcpy(original.memory + at, patched.memory + at,
		       HOOK_STACK_BYTES - KEPT_STACK_BYTES);
	}
	if (machine_hit_count() != count)
		return "the number of hits";
	for (size_t i = 0; i < count; i++) {
		hits[i].registers.flags &= FLAG_BITS;
		hits[i].below_stack *= red_zone(bench) != 0;
		if (memcmp(&hits[i], &expected[i], sizeof(*hits)) != 0)
			return "what a hook sees";
	}
	if (original_pc(bench, patched.state.pc) != original.state.pc)
		return "where it goes on";
	if (patched.state.signal != original.state.signal ||
	    patched.state.fault_address != original.state.fault_address)
		return "the fault";
	if (memcmp(&patched.state.registers, &original.state.registers, sizeof(struct registers)) !=
		    0 ||
	    memcmp(patched.state.vectors, original.state.vectors, VECTOR_BYTES) != 0)
		return "a register";
	return memcmp(patched.memory, original.memory, SCRATCH_BYTES) != 0 ? "memory" : NULL;
}

/* Not one that may loop for ever, or that reads what changes by itself, such as a clock. */
static bool can_run(struct bench *bench)
{
	static struct outcome first, second;
	const struct window *window = bench->window;
	struct insn insn;

	for (uint64_t at = window->start;
	     at < window->end && code_decode(bench->code, NULL, at, &insn); at += insn.length) {
		if (insn.target == window->start ||
		    insn.slot - window->start < window->end - window->start ||
		    machine_cannot_try(image_bytes(bench->code->image, at).data, insn.length))
			return false;
	}
	put_original(bench, window->end - window->start);
	run(bench, bench->bias + window->start, &first);
	run(bench, bench->bias + window->start, &second);
	return memcmp(&first.state.registers, &second.state.registers, sizeof(struct registers)) ==
	       0;
}

static void write_trampoline(struct bench *bench)
{
	struct hook_site *sites = (struct hook_site *)bench->pool;
	uint64_t address = (uintptr_t)bench->pool + POOL_BYTES / 2;

	for (size_t i = 0; i < MAX_HITS; i++)
		sites[i].handler = (uintptr_t)machine_hook;
	bench->request = (struct trampoline_request){ bench->code, bench->window, bench->bias,
						      address + random_word(bench) % 1024 * 16,
						      (uintptr_t)sites };
	if (!trampoline_write(&bench->request, &bench->trampoline))
		errx(1, "no trampoline for the window at %" PRIx64, bench->window->start);
	put(bench->request.address, bench->trampoline.bytes, bench->trampoline.size);
}

static void try_window(struct bench *bench, const struct window *window, unsigned long trials)
{
	bench->window = window;
	write_trampoline(bench);
	for (unsigned long trial = 0; trial < trials; trial++) {
		size_t from = trial % 2 ? random_word(bench) % (window->end - window->start) : 0;
		const char *difference = "";

		while (bench->trampoline.offsets[from] < 0)
			from--;
		choose_start(bench);
		/* The answer of cpuid, and how far a string is copied before a fault, can vary. */
		for (int i = 0; i < MAX_REPEATS && difference; i++)
			difference = can_run(bench) ? compare(bench, from, trial % 2) : NULL;
		if (difference)
			errx(1,
			     "%s differs in the window %" PRIx64 "-%" PRIx64 " with hooks %" PRIx64
			     ", from +%zu",
			     difference, window->start, window->end, window->hooks, from);
	}
	put_original(bench, 0);
	put(bench->request.address, NULL, bench->trampoline.size);
	bench->windows++;
	bench->hops += window->hop != 0;
	bench->merged += __builtin_popcountll(window->hooks) > 1;
}

/* Hooks each branch, and one in `rarity` of the other instructions. */
static void try_function(struct bench *bench, const struct body *body, unsigned rarity,
			 unsigned long trials)
{
	uint64_t wanted = 0, hooked = 0;
	struct window *windows = NULL, window;
	size_t count = 0;
	struct insn insn;

	for (uint64_t at = body->start, last = 0;
	     at < body->end && code_decode(bench->code, NULL, at, &insn); at += insn.length) {
		if ((insn.flow == FLOW_NEXT && at != body->start && random_word(bench) % rarity) ||
		    window_find(bench->code, body, at, &window))
			continue;
		uint64_t hook = window.start + __builtin_ctzll(window.hooks);

		wanted += hook != last ? hook : 0;
		last = hook;
		*ARRAY_APPEND(windows, count) = window;
	}
	count = windows_merge(windows, count);
	for (size_t i = 0; windows && i < count; i++) {
		if (i && windows[i].start < windows[i - 1].end)
			errx(1, "windows overlap at %" PRIx64, windows[i].start);
		for (uint64_t bits = windows[i].hooks; bits; bits &= bits - 1)
			hooked += windows[i].start + __builtin_ctzll(bits);
		try_window(bench, &windows[i], trials);
	}
	if (hooked != wanted)
		errx(1, "merging has changed the hooks of the function at %" PRIx64, body->start);
	free(windows);
}

int main(int argc, char **argv)
{
	static struct bench bench;
	size_t count;

	if (argc != 5)
		errx(2, "usage: windows-displace FILE SEED FUNCTIONS TRIALS");
	bench.code = open_code(argv[1]);
	bench.seed = strtoull(argv[2], NULL, 0);

	uint64_t *starts = function_starts(bench.code, &count);

	machine_start();
	map_module(&bench);
	for (size_t i = 0; i < count; i++) {
		if (random_word(&bench) % count >= strtoul(argv[3], NULL, 0))
			continue;
		for (unsigned rarity = 1; rarity <= MAX_RARITY; rarity *= MAX_RARITY)
			try_function(&bench, code_body(bench.code, starts[i]), rarity,
				     strtoul(argv[4], NULL, 0));
	}
	printf("{ \"windows\": %zu, \"hops\": %zu, \"merged\": %zu, \"runs\": %zu, \"hits\": %zu "
	       "}\n",
	       bench.windows, bench.hops, bench.merged, bench.runs, bench.hits);
	free(starts);
	return 0;
}
