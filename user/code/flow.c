#include "code/flow.h"

#include <stdlib.h>
#include <sys/param.h>

#include "code/stack.h"
#include "code/table.h"
#include "core/alloc.h"
#include "symbols/elf/bytes.h"

#define MAX_PIECES 16
#define MAX_PADDING_BYTES 64
#define RECENT_ADDRESSES 4

/* The function's main extent, or a part of it that the compiler moved away. */
struct piece {
	struct extent extent;
	uint8_t *seen;   /* for each byte */
	int16_t *depths; /* likewise, where no unwind information vouches that all paths agree */
};

enum {
	SEEN_INSIDE = 1,
	SEEN_START,
};

struct walk {
	struct body *body;
	struct piece pieces[MAX_PIECES];
	size_t piece_count;
	/* What follows a call is left for last: if the call never returns, it is unrelated code. */
	struct cursor *branches, *after_calls;
	size_t branch_count, after_call_count, branches_done, after_calls_done;
	uint64_t *addresses;
	size_t address_count, addresses_done;
	bool has_table, found_table, depths_disagree;
	struct cursor table; /* the state at its jump tables; vaddr is 0 if there are none */
	unsigned flags;      /* of all its instructions */
	struct stack_use stack;
};

static struct piece *piece_at(struct walk *walk, uint64_t vaddr)
{
	for (size_t i = 0; i < walk->piece_count; i++) {
		if (vaddr >= walk->pieces[i].extent.start && vaddr < walk->pieces[i].extent.end)
			return &walk->pieces[i];
	}
	return NULL;
}

static bool add_piece(struct walk *walk, uint64_t vaddr)
{
	struct image *image = walk->body->code->image;
	struct extent extent;

	if (walk->piece_count == MAX_PIECES || !image_is_code(image, vaddr) ||
	    !image_extent_at(image, vaddr, &extent))
		return false;
	extent.end = MIN(extent.end, extent.start + image_bytes(image, extent.start).size);
	if (vaddr >= extent.end)
		return false;
	size_t size = extent.end - extent.start;
	bool is_regular = extent.has_unwind_info || walk->body->code->info->is_go;

	walk->pieces[walk->piece_count++] =
		(struct piece){ extent, alloc_zeroed(size, 1),
				is_regular ? NULL : alloc_zeroed(size, sizeof(int16_t)) };
	return true;
}

static struct transfer *add_transfer(struct walk *walk, enum transfer_kind kind,
				     const struct insn *insn, const struct cursor *at)
{
	struct transfer *transfer = ARRAY_APPEND(walk->body->transfers, walk->body->transfer_count);

	*transfer = (struct transfer){
		.from = insn->vaddr,
		.target = insn->target,
		.slot = insn->slot,
		.kind = (uint8_t)kind,
		.is_balanced = at->depth == 0,
	};
	return transfer;
}

static void note_landing(struct body *body, uint64_t vaddr)
{
	if (vaddr > body->start && vaddr < body->first_landing)
		body->first_landing = vaddr;
}

/* Counting pushes can go wrong after a call that never returns; the compiler's own table cannot. */
static bool holds_frame(struct walk *walk, const struct insn *insn, const struct cursor *at)
{
	if (at->depth == 0)
		return false;
	if (walk->body->has_unwind_info)
		return image_is_mid_frame(walk->body->code->image, insn->vaddr);
	return at->depth != UNKNOWN && !at->has_callers_fp;
}

/*
 * Whether a jump out hands on the return address at another depth than it came, because the callee
 * has more or fewer arguments on the stack.
 */
static bool shifts_stack(struct walk *walk, const struct insn *insn, const struct cursor *at)
{
	const struct body *body = walk->body;

	if (at->depth == 0 || at->sp_is_loaded || body->code->info->is_go)
		return false;
	if (body->has_unwind_info)
		return at->took_return_address && at->depth != UNKNOWN &&
		       holds_frame(walk, insn, at);
	return at->took_return_address || at->sp_is_adjusted ||
	       (body->code->architecture->has_link_register && at->depth != UNKNOWN);
}

static void add_jump_out(struct walk *walk, enum transfer_kind kind, const struct insn *insn,
			 const struct cursor *at)
{
	struct transfer *transfer = add_transfer(walk, kind, insn, at);

	if (!shifts_stack(walk, insn, at))
		return;
	walk->body->is_irregular = true;
	if (at->depth == UNKNOWN)
		walk->body->has_lost_exit = true;
	else
		transfer->frame_bytes = (int32_t)at->depth;
}

static bool leads_to_own_piece(struct walk *walk, const struct insn *insn, const struct cursor *at)
{
	struct image *image = walk->body->code->image;
	struct extent extent;

	if (image_is_plt(image, insn->target) || !image_extent_at(image, insn->target, &extent))
		return false;
	bool starts_function =
		insn->target == extent.start && image_symbols_at(image, extent.start, NULL);
	return extent_is_cold(image, &extent) || (!starts_function && holds_frame(walk, insn, at));
}

static void follow_direct(struct walk *walk, const struct insn *insn, const struct cursor *at)
{
	struct body *body = walk->body;
	bool to_other_entry = insn->target == walk->pieces[0].extent.start;

	if (insn->target == body->start) {
		add_transfer(walk, TRANSFER_LOOP, insn, at);
	} else if (!to_other_entry &&
		   (piece_at(walk, insn->target) ||
		    (leads_to_own_piece(walk, insn, at) && add_piece(walk, insn->target)))) {
		struct cursor *next = ARRAY_APPEND(walk->branches, walk->branch_count);

		*next = *at;
		next->vaddr = insn->target;
		note_landing(body, insn->target);
	} else if (image_is_code(body->code->image, insn->target)) {
		add_jump_out(walk, TRANSFER_TAIL, insn, at);
	}
}

/* Whether an array that the code has just named holds its own labels, and not functions to call. */
static bool indexes_labels(const struct walk *walk)
{
	struct table table;

	for (size_t back = 1; back <= RECENT_ADDRESSES && back <= walk->address_count; back++) {
		if (table_read(walk->body, walk->addresses[walk->address_count - back], &table))
			return true;
	}
	return false;
}

static void follow_indirect(struct walk *walk, const struct insn *insn, const struct cursor *at)
{
	struct body *body = walk->body;
	bool has_left_frame = at->took_return_address && at->depth < 0 && at->depth != UNKNOWN;
	bool in_frame = !has_left_frame && holds_frame(walk, insn, at);

	if (at->sp_is_loaded && !in_frame)
		walk->stack.leaves_on_loaded_sp = true;
	if (insn->slot && !in_frame) {
		add_jump_out(walk, TRANSFER_TAIL, insn, at);
		return;
	}
	bool is_table = insn->flags & INSN_TABLE_JUMP ||
			(!in_frame && insn->flags & INSN_INDEXED_JUMP && indexes_labels(walk));
	walk->has_table |= in_frame || is_table;
	if (!in_frame && is_table)
		add_transfer(walk, TRANSFER_TABLE, insn, at);
	else if (!in_frame)
		add_jump_out(walk, TRANSFER_COMPUTED, insn, at);
	if (in_frame || is_table || insn->flags & INSN_INDEXED_JUMP) {
		int64_t depth = in_frame && at->depth > 0 ? at->depth : in_frame;

		body->blind_depth = MIN(depth, body->blind_depth);
	}
	if (!walk->table.vaddr)
		walk->table = *at;
	else if (walk->table.depth != at->depth && (in_frame || is_table))
		walk->table.depth = UNKNOWN;
}

/* No search for unreached code starts in these bytes, but a branch to them is still followed. */
static void mark_inside(struct walk *walk, uint64_t start, uint64_t end, bool even_if_followed)
{
	struct piece *piece = piece_at(walk, start);

	for (uint64_t at = start; piece && at < MIN(end, piece->extent.end); at++) {
		uint8_t *seen = piece->seen + (at - piece->extent.start);

		if (!*seen || even_if_followed)
			*seen = SEEN_INSIDE;
	}
}

/* The probe goes on an earlier instruction, so any other way to the return needs its own. */
static void stand_in(struct walk *walk, struct transfer *transfer, uint64_t vaddr, int32_t depth)
{
	mark_inside(walk, vaddr + 1, transfer->from + 1, true);
	transfer->from = vaddr;
	transfer->frame_bytes = depth;
}

/* A return that has popped the return address, and perhaps the arguments too. */
static void follow_moved_return(struct walk *walk, const struct insn *insn, const struct cursor *at)
{
	struct transfer *transfer = add_transfer(walk, TRANSFER_RETURN, insn, at);

	walk->body->is_irregular = true;
	if (at->leaving_from && (at->depth == UNKNOWN || insn->flags & INSN_REFUSED))
		stand_in(walk, transfer, at->leaving_from, at->leaving_depth);
	else if (at->depth != UNKNOWN)
		transfer->frame_bytes = (int32_t)at->depth;
	else
		walk->body->has_lost_exit = true;
}

static bool return_has_moved(const struct walk *walk, const struct cursor *at,
			     const struct insn *previous)
{
	const struct code *code = walk->body->code;

	if (at->depth == 0)
		return false;
	if (previous->flags & (INSN_PUSHES | INSN_REPLACES_TOP))
		return stack_is_return_address(&previous->operand, at);
	if (code->architecture->has_link_register)
		return at->leaving_from && !image_is_mid_frame(code->image, at->leaving_from);
	/* It has copied the return address over an argument. */
	return at->depth < 0 && at->depth != UNKNOWN && at->stored_return_address;
}

static void follow_return(struct walk *walk, const struct insn *insn, const struct cursor *at,
			  const struct insn *previous)
{
	struct body *body = walk->body;

	walk->stack.leaves_on_loaded_sp |= at->sp_is_loaded;
	body->has_refused_return |= (insn->flags & INSN_REFUSED) != 0;
	if (return_has_moved(walk, at, previous)) {
		follow_moved_return(walk, insn, at);
		return;
	}
	if ((at->depth != 0 && at->depth != UNKNOWN) || insn->flags & INSN_POPS_ARGUMENTS)
		body->is_irregular = true;
	/* To push an address and return is to jump there. */
	if (previous->flags & INSN_PUSHES && at->depth == -previous->sp_bytes) {
		add_transfer(walk, TRANSFER_COMPUTED, previous, at)->slot = 0;
		return;
	}
	struct transfer *transfer = add_transfer(walk, TRANSFER_RETURN, insn, at);
	/* The kernel refuses a return that authenticates, but not what comes before it. */
	if (insn->flags & INSN_REFUSED && previous->length && previous->flow == FLOW_NEXT &&
	    (previous->sp_effect == SP_KEPT || previous->sp_effect == SP_ADDED))
		stand_in(walk, transfer, previous->vaddr, previous->sp_bytes);
}

static void follow_call(struct walk *walk, const struct insn *insn, const struct cursor *at)
{
	struct cursor *next = ARRAY_APPEND(walk->after_calls, walk->after_call_count);

	add_transfer(walk, TRANSFER_CALL, insn, at);
	walk->stack.makes_calls = true;
	walk->stack.calls_on_loaded_sp |= at->sp_is_loaded;
	/* A call into itself pushes an address for some trick, as a retpoline does. */
	if (insn->target > walk->body->start && insn->target < walk->body->end)
		walk->body->is_irregular = true;
	*next = *at;
	next->vaddr = insn->vaddr + insn->length;
}

/* `last` is the run's last instruction that is no padding. */
static void fall_off_end(struct walk *walk, const struct insn *last, const struct cursor *at)
{
	struct code *code = walk->body->code;
	struct decoding decoding = { 0 };
	uint64_t target = at->vaddr;
	struct extent extent;
	struct insn insn;

	if (!last->length || last->flags & INSN_SYSCALL || at->depth != 0)
		return;
	while (!image_extent_at(code->image, target, &extent) &&
	       target < at->vaddr + MAX_PADDING_BYTES &&
	       code_decode(code, &decoding, target, &insn) && insn.flags & INSN_PADDING)
		target += insn.length;
	if (!image_is_code(code->image, target))
		return;
	struct transfer *transfer = add_transfer(walk, TRANSFER_TAIL, last, at);
	transfer->target = target;
	transfer->slot = 0;
	transfer->falls_through = true;
}

static void note_depth(struct walk *walk, struct piece *piece, const struct cursor *at)
{
	size_t offset = at->vaddr - piece->extent.start;
	int16_t depth = (int16_t)MAX(INT16_MIN, MIN(at->depth, INT16_MAX));

	if (piece->seen[offset] != SEEN_START)
		piece->depths[offset] = depth;
	/* A frame pointer makes up for any difference. */
	else if (at->fp_depth == UNKNOWN && (at->depth != UNKNOWN || at->sp_is_adjusted))
		walk->depths_disagree |= piece->depths[offset] != depth;
}

/* Decodes from one point until the flow ends or meets known code. */
static void follow_run(struct walk *walk, struct cursor at)
{
	struct piece *piece = piece_at(walk, at.vaddr);
	struct decoding decoding = { 0 };
	struct insn insn, previous = { 0 };

	while (piece && at.vaddr < piece->extent.end) {
		uint8_t *seen = piece->seen + (at.vaddr - piece->extent.start);

		if (piece->depths)
			note_depth(walk, piece, &at);
		if (*seen == SEEN_START)
			return;
		*seen = SEEN_START;
		if (!code_decode(walk->body->code, &decoding, at.vaddr, &insn)) {
			walk->body->is_undecodable = true;
			return;
		}
		mark_inside(walk, at.vaddr + 1, at.vaddr + insn.length, false);
		mark_inside(walk, insn.thunk_start, insn.thunk_end, false);
		walk->flags |= insn.flags;
		if (insn.address)
			*ARRAY_APPEND(walk->addresses, walk->address_count) = insn.address;
		if (stack_track(walk->body, &walk->stack, &insn, &at))
			add_transfer(walk, TRANSFER_SP_LOAD, &insn, &at);
		if (insn.flow == FLOW_CALL)
			follow_call(walk, &insn, &at);
		else if (insn.flow == FLOW_RETURN)
			follow_return(walk, &insn, &at, &previous);
		else if (insn.target)
			follow_direct(walk, &insn, &at);
		else if (insn.flow == FLOW_JUMP && stack_is_return_address(&insn.operand, &at))
			follow_moved_return(walk, &insn, &at);
		else if (insn.flow == FLOW_JUMP)
			follow_indirect(walk, &insn, &at);
		if (insn.flow != FLOW_NEXT && insn.flow != FLOW_BRANCH)
			return;
		at.vaddr += insn.length;
		if (!(insn.flags & INSN_PADDING))
			previous = insn;
	}
	fall_off_end(walk, &previous, &at);
}

static struct cursor at_unknown_depth(uint64_t vaddr)
{
	return (struct cursor){ .vaddr = vaddr, .depth = UNKNOWN, .fp_depth = UNKNOWN };
}

static void follow_all(struct walk *walk, struct cursor start)
{
	follow_run(walk, start);
	for (;;) {
		if (walk->branches_done < walk->branch_count)
			follow_run(walk, walk->branches[walk->branches_done++]);
		else if (walk->after_calls_done < walk->after_call_count)
			follow_run(walk, walk->after_calls[walk->after_calls_done++]);
		else
			return;
	}
}

/*
 * Switch cases, landing pads and the place where a recovered Go panic resumes are reached by no
 * visible branch. Without a sign of those, what no branch reaches may be data, and is left alone.
 */
static void follow_unreached(struct walk *walk, const struct piece *piece)
{
	struct code *code = walk->body->code;
	bool expected = walk->table.vaddr || piece->extent.has_landing_pads;

	if (!expected && !code->info->is_go)
		return;
	for (uint64_t at = piece->extent.start; at < piece->extent.end; at++) {
		struct cursor root = at_unknown_depth(at);
		struct decoding decoding = { 0 };
		struct insn insn;

		if (piece->seen[at - piece->extent.start] ||
		    (at < walk->body->start && piece == walk->pieces))
			continue;
		if (!code_decode(code, &decoding, at, &insn))
			return;
		if (walk->table.vaddr && !piece->extent.has_landing_pads) {
			root.depth = walk->table.depth;
			root.fp_depth = walk->table.fp_depth;
		}
		if (insn.flags & (INSN_PADDING | INSN_FENCE) ||
		    (!expected && insn.flow != FLOW_CALL))
			at += insn.length - 1;
		else
			follow_all(walk, root);
	}
}

static void read_tables(struct walk *walk)
{
	struct body *body = walk->body;

	for (; walk->addresses_done < walk->address_count; walk->addresses_done++) {
		uint64_t address = walk->addresses[walk->addresses_done];
		struct table table;

		if (address < body->end)
			note_landing(body, address);
		/* OCaml enters an exception's handler through an address that `try` pushes. */
		if (address > body->start && address < body->end && code_is_ocaml(body->code))
			follow_all(walk, at_unknown_depth(address));
		if (!walk->has_table || !table_read(body, address, &table))
			continue;
		walk->found_table = true;
		body->table_may_loop |= table.leads_to_start;
		note_landing(body, table.first_landing);
		for (size_t i = 0; i < table.piece_count; i++) {
			if (!piece_at(walk, table.pieces[i]))
				add_piece(walk, table.pieces[i]);
		}
	}
}

static void judge_tables(const struct walk *walk)
{
	struct body *body = walk->body;
	bool has_frameless = body_has(body, TRANSFER_TABLE);

	body->has_unknown_table = walk->has_table && !walk->found_table;
	body->table_may_loop = has_frameless && (body->table_may_loop || !walk->found_table);
	if (walk->found_table && !body->blind_depth)
		body->blind_depth = 1;
}

static struct body *read_body(struct code *code, uint64_t start)
{
	struct body *body = alloc_zeroed(1, sizeof(*body));
	struct walk walk = { .body = body };

	*body = (struct body){ .code = code,
			       .start = start,
			       .end = start,
			       .first_landing = UINT64_MAX,
			       .blind_depth = INT64_MAX };
	if (!add_piece(&walk, start)) {
		body->is_undecodable = true;
		return body;
	}
	body->end = walk.pieces[0].extent.end;
	body->has_unwind_info = walk.pieces[0].extent.has_unwind_info;
	follow_all(&walk, (struct cursor){ .vaddr = start, .fp_depth = UNKNOWN });
	for (size_t i = 0; i < walk.piece_count; i++) {
		follow_unreached(&walk, &walk.pieces[i]);
		read_tables(&walk);
	}
	judge_tables(&walk);
	if (walk.depths_disagree && walk.stack.moves_return_address &&
	    (body_has(body, TRANSFER_TAIL) || body_has(body, TRANSFER_COMPUTED)))
		body->is_irregular = body->has_lost_exit = true;
	body->sp_use = stack_judge(body, &walk.stack, walk.flags);
	body->masks_sp = walk.flags & INSN_MASKS_SP;
	body->makes_syscall = walk.flags & INSN_SYSCALL;
	body->reads_return_address |= (walk.flags & INSN_USES_LINK) != 0;
	body->reads_caller_frame |= (walk.flags & INSN_READS_CALLER_FP) != 0;

	for (size_t i = 0; i < walk.piece_count; i++) {
		free(walk.pieces[i].seen);
		free(walk.pieces[i].depths);
	}
	free(walk.branches);
	free(walk.after_calls);
	free(walk.addresses);
	return body;
}

struct body *code_body(struct code *code, uint64_t start)
{
	HASH_FOR_EACH(slot, &code->bodies_by_start, hash_number(0, start)) {
		if (code->bodies[slot->item]->start == start)
			return code->bodies[slot->item];
	}
	struct body *body = read_body(code, start);

	hash_add(&code->bodies_by_start, hash_number(0, start), code->body_count);
	*ARRAY_APPEND(code->bodies, code->body_count) = body;
	return body;
}
