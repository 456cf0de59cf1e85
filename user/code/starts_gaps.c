/*
 * The names in code that no unwind table describes. It is decoded from the known starts on, and a
 * name is a function's if it is called, or if whole code ends before it and whole code follows.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "code/starts_check.h"
#include "symbols/elf/bytes.h"

/* The C library's start-up code has one call in its gap. */
#define MIN_CALLED_IN_COMPILED_GAP 2

/* Addresses of names that the file uses, as keys with one of these. */
enum reference {
	IN_DATA,
	IN_CODE,
	LOADED_FROM,
	BRANCHED_TO, /* on a condition, as to a label */
};

struct sweep {
	struct check *check;
	struct map references;
	bool has_data_references;
	/* Of the gap in hand: */
	uint64_t end;
	bool is_compiled; /* it is a compiler's output without unwind tables, and not just assembly
			   */
};

/* The code from one start to the next. */
struct stretch {
	uint64_t at;       /* where decoding has got to */
	uint64_t code_end; /* before any padding */
	uint64_t sure_end; /* where the code ends that surely runs, if more follows it; else 0 */
	uint64_t furthest; /* of its branches' targets */
	uint64_t cut_name; /* that lies inside an instruction that surely runs; else 0 */
	enum flow flow;    /* of the last instruction that is no padding */
	bool is_whole;     /* all of it decodes, and it does not run on at its end */
};

struct image_range check_gap_around(const struct check *check, uint64_t vaddr)
{
	const struct image_info *info = check->code->info;
	const struct image_range *section = ADDRESS_RANGE(info->code, info->code_count, vaddr);
	struct image_range gap = section ? *section : (struct image_range){ vaddr, vaddr };
	size_t before = ADDRESS_FLOOR(check->extents, check->extent_count, vaddr);

	if (before != LOOKUP_NONE)
		gap.start = MAX(gap.start, check->extents[before].end);
	if (before + 1 < check->extent_count)
		gap.end = MIN(gap.end, check->extents[before + 1].start);
	return gap;
}

static bool has_reference(const struct sweep *sweep, uint64_t vaddr, enum reference kind)
{
	return map_find(&sweep->references, (struct key){ vaddr, kind });
}

static void add_reference(struct sweep *sweep, uint64_t vaddr, enum reference kind)
{
	if (vaddr && check_name_at(sweep->check, vaddr) && !has_reference(sweep, vaddr, kind))
		map_add(&sweep->references, (struct key){ vaddr, kind }, sizeof(struct key));
}

static void add_data_reference(void *sweep, uint64_t vaddr, uint64_t holder)
{
	(void)holder;
	add_reference(sweep, vaddr, IN_DATA);
}

static bool is_held_in_data(struct sweep *sweep, uint64_t vaddr)
{
	if (!sweep->has_data_references)
		image_visit_pointers(sweep->check->code->image, add_data_reference, sweep);
	sweep->has_data_references = true;
	return has_reference(sweep, vaddr, IN_DATA);
}

static void add_called(struct check *check, uint64_t vaddr)
{
	struct image *image = check->code->image;

	if (vaddr && image_is_code(image, vaddr) && !image_is_plt(image, vaddr) &&
	    !check_extent_at(check, vaddr))
		*ARRAY_APPEND(check->called, check->called_count) = vaddr;
}

static bool ends_flow(enum flow flow)
{
	return flow != FLOW_NEXT && flow != FLOW_BRANCH;
}

static bool is_zero_fill(const struct code *code, uint64_t vaddr)
{
	return !code->architecture->has_link_register &&
	       !bytes_number(image_bytes(code->image, vaddr), 0, 1);
}

static bool may_be_label(const struct check *check, uint64_t vaddr)
{
	const struct code_name *name = check_name_at(check, vaddr);

	return name && !name->is_compiled && !name->size && !check_is_cold(check, name);
}

/* Only the calls in code that decodes to its end count. */
static void find_references(struct sweep *sweep, uint64_t start, uint64_t end)
{
	struct check *check = sweep->check;
	size_t called_before = check->called_count;
	struct decoding decoding = { 0 };
	struct insn insn = { .flow = FLOW_STOP };
	enum flow flow = FLOW_STOP;
	uint64_t at = start;

	for (; at < end; at += insn.length) {
		if (ends_flow(flow) && is_zero_fill(check->code, at)) {
			insn.length = 1;
			continue;
		}
		if (!code_decode(check->code, &decoding, at, &insn) ||
		    (insn.target && !image_is_code(check->code->image, insn.target)))
			break;
		/* Go calls into the middle of its unrolled loops. */
		if (insn.flow == FLOW_CALL && insn.target != at + insn.length &&
		    (!check->code->info->is_go || check_name_at(check, insn.target)))
			add_called(check, insn.target);
		if (insn.flow == FLOW_BRANCH && may_be_label(check, insn.target))
			add_reference(sweep, insn.target, BRANCHED_TO);
		add_reference(sweep, insn.address, IN_CODE);
		add_reference(sweep, insn.slot, LOADED_FROM);
		flow = insn.flags & INSN_PADDING ? flow : insn.flow;
	}
	if (at < end)
		check->called_count = called_before;
}

/* False if it is no code that a compiler or a person would write. */
static bool add_insn(const struct check *check, struct stretch *stretch, uint64_t next_name)
{
	const struct code *code = check->code;
	struct insn insn;

	if (ends_flow(stretch->flow) && is_zero_fill(code, stretch->at)) {
		stretch->at++;
		return true;
	}
	if (!code_decode_raw(code, stretch->at, &insn) ||
	    (insn.target && !image_is_code(code->image, insn.target)))
		return false;
	stretch->at += insn.length;
	if (insn.flags & INSN_PADDING && (insn.flow != FLOW_STOP || ends_flow(stretch->flow)))
		return true;
	if (ends_flow(stretch->flow) && stretch->flow != FLOW_CALL &&
	    stretch->furthest < insn.vaddr && !stretch->sure_end)
		stretch->sure_end = stretch->code_end;
	if (insn.flow != FLOW_CALL && insn.target < next_name)
		stretch->furthest = MAX(stretch->furthest, insn.target);
	stretch->code_end = stretch->at;
	stretch->flow = insn.flow;
	return true;
}

/* It goes on past the names that its code runs or branches into, which are labels. */
static struct stretch decode_stretch(const struct sweep *sweep, uint64_t start, enum flow flow)
{
	const struct check *check = sweep->check;
	uint64_t limit = MIN(check_next_called(check, start), sweep->end);
	uint64_t next_name = check_next_name(check, start);
	struct stretch stretch = { .at = start, .code_end = start, .flow = flow };

	while (stretch.at < limit) {
		if (stretch.at == next_name) {
			if (ends_flow(stretch.flow) &&
			    !has_reference(sweep, next_name, BRANCHED_TO))
				break;
			stretch.furthest = next_name;
			next_name = check_next_name(check, next_name);
		}
		if (!add_insn(check, &stretch, next_name))
			return stretch;
		if (stretch.at > next_name) {
			stretch.cut_name = stretch.sure_end ? 0 : next_name;
			return stretch;
		}
	}
	stretch.is_whole = stretch.at <= limit && ends_flow(stretch.flow);
	return stretch;
}

/* For whole code that no call in the gaps leads to. A table can decode as well as code does. */
static bool starts_function(struct sweep *sweep, uint64_t vaddr, const struct stretch *before)
{
	struct code *code = sweep->check->code;
	struct insn first;

	if (!code_decode_raw(code, vaddr, &first) || first.flags & INSN_PADDING ||
	    has_reference(sweep, vaddr, LOADED_FROM) || has_reference(sweep, vaddr, BRANCHED_TO))
		return false;
	if (before->is_whole) {
		/* Nothing tells whether that call returns. */
		bool may_run_on = before->flow == FLOW_CALL && before->code_end == vaddr;

		if ((sweep->is_compiled && (!may_run_on || has_reference(sweep, vaddr, IN_CODE))) ||
		    is_held_in_data(sweep, vaddr))
			return true;
	}
	return code_is_branched_to(code, vaddr);
}

/* Whether the code from `start` has no way past `end`, but by a call's return. */
static bool can_end_at(const struct code *code, uint64_t start, uint64_t end, uint64_t limit)
{
	enum flow flow = FLOW_NEXT;
	struct insn insn;

	for (; start < end && code_decode_raw(code, start, &insn); start += insn.length) {
		if (insn.flow == FLOW_BRANCH && insn.target >= end && insn.target < limit)
			return false;
		flow = insn.flags & INSN_PADDING && insn.flow == FLOW_NEXT ? flow : insn.flow;
	}
	return start == end && ends_flow(flow);
}

/* The size may leave out data or nameless code that follows, and in assembly it may take in more.
 */
static char *settle_size(struct check *check, struct code_name *name, const struct stretch *stretch)
{
	uint64_t end = stretch->is_whole ? stretch->code_end : stretch->sure_end;
	uint64_t claimed_end = name->vaddr + name->size;

	if (name->size && claimed_end < stretch->at &&
	    can_end_at(check->code, name->vaddr, claimed_end, stretch->at))
		end = claimed_end;
	else if (name->size && stretch->is_whole && !stretch->sure_end &&
		 stretch->flow != FLOW_STOP && claimed_end < end &&
		 check_next_name(check, name->vaddr) >= end)
		return check_say_size(name, end - name->vaddr);
	check->names->confirmed += claimed_end == end;
	name->size = end ? end - name->vaddr : 0;
	return NULL;
}

static char *sweep_gap(struct sweep *sweep, struct image_range gap)
{
	struct check *check = sweep->check;
	struct stretch before = { .is_whole = true, .flow = FLOW_STOP };
	size_t first = ADDRESS_FLOOR(check->called, check->called_count, gap.start - 1);
	size_t last = ADDRESS_FLOOR(check->called, check->called_count, gap.end - 1);
	char *why = NULL;

	sweep->end = gap.end;
	sweep->is_compiled = last - first >= MIN_CALLED_IN_COMPILED_GAP;
	for (uint64_t at = gap.start; !why && at < gap.end;) {
		struct code_name *name = check_name_at(check, at);
		bool is_called = ADDRESS_FIND(check->called, check->called_count, at);
		struct stretch stretch =
			decode_stretch(sweep, at, name || is_called ? FLOW_NEXT : FLOW_STOP);
		bool is_function = is_called || (name && stretch.is_whole &&
						 starts_function(sweep, at, &before));

		if (is_called && stretch.cut_name)
			return check_say_place(check_name_at(check, stretch.cut_name),
					       "in the middle of an instruction");
		if (name && is_function && !check->names->are_of_this_build) {
			name->is_function = true;
			check->names->confirmed += is_called;
			why = settle_size(check, name, &stretch);
		}

		uint64_t passed = MAX(at + 1, stretch.is_whole ? stretch.at : stretch.sure_end) - 1;

		at = MIN(check_next_name(check, passed), check_next_called(check, passed));
		stretch.is_whole &= is_function || before.is_whole;
		before = stretch;
	}
	return why;
}

char *check_in_gaps(struct check *check)
{
	struct image *image = check->code->image;
	struct sweep sweep = { .check = check };
	struct image_range *gaps = NULL;
	size_t count = 0;
	char *why = NULL;

	for (size_t i = 0; i < check->names->count; i++) {
		uint64_t vaddr = check->names->items[i].vaddr;

		if (check_extent_at(check, vaddr) || image_is_plt(image, vaddr))
			continue;

		struct image_range gap = check_gap_around(check, vaddr);

		if (!count || gaps[count - 1].start != gap.start) {
			*ARRAY_APPEND(gaps, count) = gap;
			find_references(&sweep, gap.start, vaddr);
		}
		find_references(&sweep, vaddr, MIN(check_next_name(check, vaddr), gap.end));
	}
	add_called(check, check->code->info->entry_vaddr);
	add_called(check, image_section(image, ".init").start);
	add_called(check, image_section(image, ".fini").start);
	check->called_count = ADDRESS_SORT_UNIQUE(check->called, check->called_count);
	for (size_t i = 0; !why && i < count; i++)
		why = sweep_gap(&sweep, gaps[i]);
	map_free(&sweep.references);
	free(gaps);
	return why;
}
