#include "code/trampoline.h"

#include "code/patching.h"
#include "hook.h"
#include "symbols/elf/bytes.h"

/* Room for a trampoline's own length, and for arm64's rounding to pages. */
#define REACH_MARGIN (4ULL * MAX_TRAMPOLINE_BYTES)

uint64_t trampoline_reach(const struct architecture *architecture)
{
	return architecture->patching->reach - REACH_MARGIN;
}

static struct emitter emitter_for(uint8_t *bytes, size_t capacity, uint64_t address)
{
	return (struct emitter){ .bytes = bytes, .capacity = capacity, .address = address };
}

size_t trampoline_jump(const struct architecture *architecture, uint64_t from, uint64_t to,
		       uint8_t bytes[MAX_HOP_BYTES])
{
	struct emitter out = emitter_for(bytes, MAX_HOP_BYTES, from);

	architecture->patching->write_jump(&out, to);
	return out.has_failed ? 0 : out.size;
}

/* A branch to a thunk is moved as the branch that it is, so this does not see through them. */
static bool read_original(const struct trampoline_request *request, uint64_t vaddr,
			  struct original *original)
{
	struct bytes bytes = image_bytes(request->code->image, vaddr);

	original->bytes = bytes.data;
	return bytes.data &&
	       request->code->architecture->decode(&(struct decoding){ 0 }, bytes.data, bytes.size,
						   vaddr + request->load_bias, &original->insn);
}

static void write_displaced(const struct trampoline_request *request, struct emitter *out,
			    struct trampoline *trampoline)
{
	const struct patching *patching = request->code->architecture->patching;
	const struct window *window = request->window;
	uint64_t site_address = request->sites_address;
	struct original original;

	for (uint64_t at = 0; at < window->end - window->start; at += original.insn.length) {
		if (!read_original(request, window->start + at, &original)) {
			out->has_failed = true;
			return;
		}
		trampoline->offsets[at] = (int16_t)out->size;
		if (window->hooks >> at & 1) {
			patching->write_hook(out, site_address, window->is_in_go);
			site_address += sizeof(struct hook_site);
		}
		patching->relocate(out, &original);
		if (original.insn.flow != FLOW_NEXT && original.insn.flow != FLOW_BRANCH)
			return;
	}
	trampoline->resume_offset = (int)out->size;
	patching->write_jump(out, window->end + request->load_bias);
}

static void write_redirected(const struct trampoline_request *request, const struct original *call,
			     struct emitter *out, struct trampoline *trampoline)
{
	const struct patching *patching = request->code->architecture->patching;

	patching->undo_call(out, call);
	patching->write_hook(out, request->sites_address, request->window->is_in_go);
	patching->finish_call(out, call);
	/* A thread that has yet to make the call can make it only in its own place. */
	trampoline->offsets[0] = (int16_t)out->size;
	patching->write_jump(out, call->insn.vaddr);
}

bool trampoline_write(const struct trampoline_request *request, struct trampoline *trampoline)
{
	const struct patching *patching = request->code->architecture->patching;
	const struct window *window = request->window;
	struct emitter out = emitter_for(trampoline->bytes, MAX_TRAMPOLINE_BYTES, request->address);
	struct emitter patch = emitter_for(trampoline->patch, window->end - window->start,
					   window->start + request->load_bias);
	struct emitter hop =
		emitter_for(trampoline->hop, MAX_HOP_BYTES, window->hop + request->load_bias);
	struct original first;

	*trampoline = (struct trampoline){ .resume_offset = -1 };
	memset(trampoline->offsets, -1, sizeof(trampoline->offsets));
	if (patch.capacity > MAX_WINDOW_BYTES || !read_original(request, window->start, &first))
		return false;
	if (first.insn.flow == FLOW_CALL) {
		write_redirected(request, &first, &out, trampoline);
		patching->write_call(&patch, request->address, first.insn.length);
	} else {
		write_displaced(request, &out, trampoline);
		patching->write_jump(window->hop ? &hop : &patch, request->address);
		if (window->hop)
			patching->write_short_jump(&patch, hop.address);
	}
	trampoline->size = out.size;
	trampoline->patch_size = patch.size;
	return !out.has_failed && !patch.has_failed && !hop.has_failed;
}
