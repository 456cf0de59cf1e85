/*
 * A function is decoded from its start to its end, so nothing depends on knowing which parts are
 * reached. Data in between can put that out of step, so it is also decoded from wherever else
 * something leads, and bytes that have two readings are pinned.
 */
#include "code/survey.h"

#include <stdlib.h>
#include <sys/param.h>

#include "code/effect.h"
#include "code/landings.h"
#include "code/padding.h"
#include "code/patching.h"
#include "core/alloc.h"
#include "symbols/elf/bytes.h"

#define MAX_PROLOGUE_INSNS 32
#define MAX_INSNS_BEFORE_JUMP 24

struct sweep {
	struct code *code;
	struct survey *survey;
	uint64_t *landings, *addresses;
	size_t landing_count, address_count;
	bool jumps_indirectly, jumps_to_sum, jumps_without_frame, takes_label;
};

static void add_landing(struct sweep *sweep, uint64_t vaddr)
{
	if (survey_has(sweep->survey, vaddr, MARK_LANDING))
		return;
	survey_mark(sweep->survey, vaddr, vaddr + 1, MARK_LANDING);
	*ARRAY_APPEND(sweep->landings, sweep->landing_count) = vaddr;
}

static bool is_inside(const struct survey *survey, uint64_t vaddr)
{
	return vaddr >= survey->start && vaddr < survey->end;
}

static struct effect effect_at(const struct code *code, uint64_t vaddr)
{
	struct bytes bytes = image_bytes(code->image, vaddr);
	struct effect effect = { 0 };

	code->architecture->dataflow->decode(bytes.data, bytes.size, vaddr, &effect);
	return effect;
}

/* Only in a file at a fixed address can a constant be an address. */
static bool is_mere_number(const struct code *code, uint64_t vaddr)
{
	return !code->info->is_fixed && !code->architecture->has_link_register &&
	       effect_at(code, vaddr).left.kind != TERM_ADDRESS;
}

static void note_address(struct sweep *sweep, uint64_t address)
{
	struct image *image = sweep->code->image;
	struct extent extent;

	add_landing(sweep, address);
	*ARRAY_APPEND(sweep->addresses, sweep->address_count) = address;
	if (image_is_code(image, address) && !image_is_plt(image, address) &&
	    image_extent_at(image, address, &extent) && extent.start != address)
		sweep->takes_label |=
			is_inside(sweep->survey, address) || !sweep->code->info->is_fixed;
}

/* Whether the instructions just before have added something to the register that it jumps to. */
static bool jumps_to_sum(const struct sweep *sweep, const struct insn *jump)
{
	uint8_t reg = jump->operand.in_memory ? REGISTER_NONE : jump->operand.base;
	uint64_t at = jump->vaddr;

	for (int i = 0;
	     i < MAX_INSNS_BEFORE_JUMP && reg < REGISTER_COUNT && at > sweep->survey->start; i++) {
		at = survey_previous(sweep->survey, at);

		struct effect effect = effect_at(sweep->code, at);

		if (survey_has(sweep->survey, at, MARK_ENDS_FLOW | MARK_PINNED))
			break;
		if (!(effect.clobbered >> reg & 1))
			continue;
		if (effect.operation != OPERATION_MOVE || effect.left.kind != TERM_REGISTER)
			return effect.operation == OPERATION_ADD ||
			       effect.operation == OPERATION_SUBTRACT;
		if (effect.left.index != REGISTER_NONE || effect.left.constant)
			return true;
		reg = effect.left.base;
	}
	return false;
}

static void note_indirect_jump(struct sweep *sweep, const struct insn *insn)
{
	sweep->jumps_indirectly = true;
	sweep->jumps_to_sum |= insn->flags & INSN_TABLE_JUMP || jumps_to_sum(sweep, insn);
	if (!sweep->jumps_without_frame)
		sweep->jumps_without_frame = !image_is_mid_frame(sweep->code->image, insn->vaddr);
}

/* `insn` is as the planner sees it, through thunks, and `raw` as the CPU does. */
static void note_insn(struct sweep *sweep, const struct insn *insn, const struct insn *raw)
{
	const struct architecture *architecture = sweep->code->architecture;
	struct survey *survey = sweep->survey;
	struct bytes bytes = image_bytes(sweep->code->image, raw->vaddr);
	uint64_t at = raw->vaddr, end = at + raw->length;
	bool jumps = insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH;
	unsigned marks = MARK_START;

	if (raw->flow == FLOW_JUMP || raw->flow == FLOW_RETURN || raw->flow == FLOW_STOP)
		marks |= MARK_ENDS_FLOW;
	if (insn->flow == FLOW_RETURN ||
	    (jumps && (insn->target == survey->start || !is_inside(survey, insn->target))))
		marks |= MARK_BOUNDARY;
	if (insn->sp_effect == SP_LOADED ||
	    (raw->flags & INSN_PADDING && raw->length == architecture->no_op_size))
		marks |= MARK_UNUSUAL;
	survey_mark(survey, at, at + 1, marks);
	if (raw->flags & INSN_PADDING && architecture->patching->is_filler(bytes.data, raw->length))
		survey_mark(survey, at, end, MARK_FILLER);
	if (raw->flow == FLOW_STOP && !(raw->flags & INSN_PADDING))
		survey_mark(survey, at, end, MARK_PINNED);
	if (raw->flow == FLOW_CALL)
		survey_mark(survey, end, end + 1, MARK_AFTER_CALL);
	survey_mark(survey, at, at + architecture->patching->sequence_size(bytes.data, bytes.size),
		    MARK_PINNED);
	add_landing(sweep, raw->target);
	add_landing(sweep, raw->slot);
	if (raw->address && !is_mere_number(sweep->code, at))
		note_address(sweep, raw->address);
	if (insn->flow == FLOW_JUMP && !insn->target && !insn->slot)
		note_indirect_jump(sweep, insn);
}

/* Returns where it ends: at the first instruction that is known already. */
static uint64_t decode_from(struct sweep *sweep, uint64_t at)
{
	struct survey *survey = sweep->survey;
	struct decoding decoding = { 0 };
	struct insn insn, raw;

	while (at < survey->padded_end && !survey_has(survey, at, MARK_START)) {
		if (!code_decode(sweep->code, &decoding, at, &insn) ||
		    at + insn.length > (at < survey->end ? survey->end : survey->padded_end)) {
			survey_mark(survey, at, at + 1, MARK_START | MARK_PINNED | MARK_ENDS_FLOW);
			at++;
			continue;
		}
		note_insn(sweep, &insn,
			  insn.thunk_end && code_decode_raw(sweep->code, at, &raw) ? &raw : &insn);
		at += insn.length;
	}
	return at;
}

static void decode_from_landings(struct sweep *sweep)
{
	struct survey *survey = sweep->survey;

	while (sweep->landing_count) {
		uint64_t at = sweep->landings[--sweep->landing_count];

		if (!survey_has(survey, at, MARK_START)) {
			uint64_t first = survey_previous(survey, at);

			survey_mark(survey, first, decode_from(sweep, at), MARK_PINNED);
		}
	}
}

/*
 * The pass over the module has read the tables too, but only up to the next address that code
 * seems to refer to. Returns whether there is a table.
 */
static bool read_own_tables(struct sweep *sweep)
{
	struct survey *survey = sweep->survey;
	bool found = false;

	sweep->address_count = ADDRESS_SORT_UNIQUE(sweep->addresses, sweep->address_count);
	for (size_t i = 0; i < sweep->address_count; i++) {
		uint64_t table = sweep->addresses[i];
		uint64_t limit =
			i + 1 < sweep->address_count ? sweep->addresses[i + 1] : UINT64_MAX;
		struct bytes bytes = image_bytes(sweep->code->image, table);

		found |=
			is_inside(survey, bytes_number(bytes, 0, 8)) && sweep->code->info->is_fixed;
		for (uint64_t at = table; at < limit;) {
			uint64_t target = landings_read_entry(sweep->code, table, &at);

			/* A case may lie in a cold part, and one that cannot happen at the very
			 * end. */
			if (is_inside(survey, target)
				    ? !survey_has(survey, target, MARK_START)
				    : !image_is_code(sweep->code->image, target - 1) ||
					      !landings_have(sweep->code, target))
				break;
			found |= is_inside(survey, target);
			add_landing(sweep, target);
		}
	}
	return found;
}

/* Any instruction with an immediate may take a label's address. */
static void find_absolute_labels(struct sweep *sweep)
{
	struct survey *survey = sweep->survey;
	struct bytes bytes = image_bytes(sweep->code->image, survey->start);

	for (uint64_t at = 0; at + 4 <= survey->end - survey->start; at++) {
		uint64_t value = bytes_number(bytes, at, 4);

		if (value != survey->start && is_inside(survey, value) &&
		    survey_has(survey, value, MARK_START)) {
			add_landing(sweep, value);
			sweep->takes_label = true;
		}
	}
}

static uint32_t kept_register(const struct code *code, const struct insn *insn, unsigned flag)
{
	return insn->flags & flag && !insn->operand.in_memory && insn->operand.base < 32
		       ? code->architecture->kept_registers & 1U << insn->operand.base
		       : 0;
}

static void make_sure(struct survey *survey, uint64_t first, uint64_t last)
{
	for (uint64_t at = first; at <= last; at++)
		survey->marks[at - survey->start] &= ~MARK_UNSURE;
}

/* A jump from inside the frame cannot lead to where a register has yet to be saved. */
static void make_sure_of_prologue(const struct code *code, struct survey *survey)
{
	struct insn insn = { .vaddr = survey->start };
	uint32_t saved = 0;

	for (int i = 0; i < MAX_PROLOGUE_INSNS && insn.flow == FLOW_NEXT &&
			is_inside(survey, insn.vaddr + insn.length) &&
			code_decode_raw(code, insn.vaddr + insn.length, &insn);
	     i++) {
		uint32_t reg = kept_register(code, &insn, INSN_PUSHES);
		bool reserves = !reg && insn.sp_effect == SP_ADDED && insn.sp_bytes < 0;

		if (reg & ~saved || (reserves && !(insn.flags & INSN_PUSHES)))
			make_sure(survey, survey->start, insn.vaddr);
		if (reserves || reg & saved)
			return;
		saved |= reg;
	}
}

/* Nor to where one has been restored for good. */
static void make_sure_of_epilogue(const struct code *code, struct survey *survey, uint64_t exit)
{
	uint32_t restored = 0;
	struct insn insn;

	for (uint64_t at = exit; at > survey->start; at = insn.vaddr) {
		make_sure(survey, at, at);
		if (!code_decode_raw(code, survey_previous(survey, at), &insn) ||
		    !(kept_register(code, &insn, INSN_POPS) & ~restored)) {
			/* This one is the first of the epilogue. */
			survey_mark(survey, at, at + 1, at == exit ? 0 : MARK_UNSURE);
			return;
		}
		restored |= kept_register(code, &insn, INSN_POPS);
	}
}

static void mark_unsure(const struct sweep *sweep, bool is_in_frame)
{
	struct survey *survey = sweep->survey;
	struct insn insn;

	survey->has_unknown_targets = true;
	survey_mark(survey, survey->start, survey->end, MARK_UNSURE);
	if (!is_in_frame)
		return;
	if (!image_is_mid_frame(sweep->code->image, survey->start))
		make_sure_of_prologue(sweep->code, survey);
	for (uint64_t at = survey->start; at < survey->end; at++) {
		if (survey_has(survey, at, MARK_BOUNDARY) &&
		    code_decode_raw(sweep->code, at, &insn) && insn.flow == FLOW_RETURN)
			make_sure_of_epilogue(sweep->code, survey, at);
	}
}

/* All that the function's own code and the pass over the module tell. */
static struct survey *sweep_at(struct code *code, uint64_t vaddr)
{
	struct extent extent;

	if (!image_is_code(code->image, vaddr) || !image_extent_at(code->image, vaddr, &extent) ||
	    extent.end - extent.start > image_bytes(code->image, extent.start).size)
		return NULL;
	struct key key = { extent.start, extent.end };
	struct survey *survey = map_find(&code->surveys, key);

	if (survey)
		return survey;
	uint64_t padded_end = padding_end(code, extent.end);

	survey = map_add(&code->surveys, key,
			 sizeof(*survey) + (padded_end - extent.start) * sizeof(*survey->marks));
	survey->start = extent.start;
	survey->end = extent.end;
	survey->padded_end = padded_end;
	survey_mark(survey, extent.start, extent.start + 1, MARK_LANDING | MARK_BOUNDARY);

	struct sweep sweep = { .code = code, .survey = survey };

	decode_from(&sweep, extent.start);
	for (uint64_t at = extent.start; at < padded_end; at++) {
		if (landings_have(code, at))
			add_landing(&sweep, at);
	}
	decode_from_landings(&sweep);
	if (code->info->is_fixed)
		find_absolute_labels(&sweep);

	bool has_table = sweep.jumps_indirectly && read_own_tables(&sweep);

	/* A jump to a stored pointer is safe: whatever can be stored has been found. */
	if (landings_are_unknown(code, extent.start))
		mark_unsure(&sweep, false);
	else if (sweep.jumps_indirectly &&
		 (sweep.takes_label || (sweep.jumps_to_sum && !has_table)))
		mark_unsure(&sweep, !sweep.jumps_without_frame);
	free(sweep.landings);
	free(sweep.addresses);
	return survey;
}

static void add_short_branch(struct code *code, struct survey *survey, uint64_t from)
{
	struct bytes bytes = image_bytes(code->image, from);
	uint64_t target = bytes.size < 2 ? 0 : code->architecture->short_branch(bytes.data, from);

	if (survey_has(survey, target, MARK_LANDING) || !image_is_code(code->image, from))
		return;
	const struct survey *other = sweep_at(code, from);
	struct insn insn;

	/* The branch may have prefixes. */
	if (!other || (code_decode_raw(code, survey_previous(other, from + 1), &insn) &&
		       insn.target == target))
		survey_mark(survey, target, target + 1, MARK_LANDING);
}

static void add_short_branches(struct code *code, struct survey *survey)
{
	unsigned reach = code->architecture->short_reach;

	for (unsigned i = 0; i < reach; i++) {
		add_short_branch(code, survey, survey->start - 1 - i);
		add_short_branch(code, survey, survey->padded_end + i);
	}
}

/* Assembly has functions inside functions, whose bytes are for their own surveys to judge. */
static void pin_inner_functions(struct code *code, struct survey *survey)
{
	struct extent extent;

	for (uint64_t at = survey->start; at < survey->end; at++) {
		if (survey_has(survey, at, MARK_LANDING) &&
		    image_extent_at(code->image, at, &extent) && extent.start == at &&
		    (at != survey->start || extent.end != survey->end)) {
			survey_mark(survey, at, extent.end, MARK_PINNED);
			at = extent.end - 1;
		}
	}
}

const struct survey *survey_at(struct code *code, uint64_t vaddr)
{
	struct survey *survey = sweep_at(code, vaddr);

	if (survey && !survey->is_complete) {
		survey->is_complete = true;
		add_short_branches(code, survey);
		pin_inner_functions(code, survey);
		padding_mark_dead(code, survey);
	}
	return survey;
}
