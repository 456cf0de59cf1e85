#include "code/claims.h"

#include <sys/param.h>

#include "code/trampoline.h"

#define CHUNK_BYTES 64
#define PAGE_BYTES 4096

/* A bit for each byte. */
struct claim {
	struct key key;
	uint64_t bits;
};

static struct key key_of(uint64_t vaddr, bool is_patch)
{
	return (struct key){ vaddr / CHUNK_BYTES, is_patch };
}

static bool is_claimed(const struct code *code, uint64_t start, uint64_t end, bool by_patch)
{
	for (uint64_t at = start; code->claims.count && at < end; at++) {
		const struct claim *claim = map_find(&code->claims, key_of(at, by_patch));

		if (claim && claim->bits >> at % CHUNK_BYTES & 1)
			return true;
	}
	return false;
}

static void add(struct code *code, uint64_t start, uint64_t end, bool is_patch)
{
	for (uint64_t at = start; at < end; at++) {
		struct key key = key_of(at, is_patch);
		struct claim *claim = map_find_or_add(&code->claims, key, sizeof(*claim));

		claim->bits |= 1ULL << at % CHUNK_BYTES;
	}
}

const char *claims_refuse_patch(const struct body *body, uint64_t vaddr, struct window *window)
{
	struct window found;
	const char *why = window_find(body->code, body, vaddr, &found);

	if (!why && found.start + (uint64_t)__builtin_ctzll(found.hooks) != vaddr)
		return "indirect branches may land only on that very instruction";
	/* A program that discards one of the pages would be left with half a jump. */
	if (!why && found.start / PAGE_BYTES !=
			    (MIN(found.end, found.start + MAX_HOP_BYTES) - 1) / PAGE_BYTES)
		return "its jump would lie on two pages";
	if (!why && is_claimed(body->code, found.start, found.end, false))
		return "a uprobe is in the way";
	if (!why && window)
		*window = found;
	return why;
}

bool claims_refuse_uprobe(const struct code *code, uint64_t vaddr)
{
	return is_claimed(code, vaddr, vaddr + 1, true);
}

void claims_add_patch(struct code *code, const struct window *window)
{
	add(code, window->start, window->end, true);
	if (window->hop)
		add(code, window->hop, window->hop + MAX_HOP_BYTES, true);
}

void claims_add_uprobe(struct code *code, uint64_t vaddr)
{
	add(code, vaddr, vaddr + 1, false);
}
