/*
 * Return sites: the places in its callers where a call ends, whichever code has run last. Those of
 * direct calls are found in the code, and the run learns the others.
 */
#include <stdlib.h>

#include "code/planning.h"
#include "core/alloc.h"
#include "symbols/elf/bytes.h"

#define MAX_SLID 8
#define MAX_CALL_BYTES 32
/* Most calls of a function with more callers come from a few, which are soon learned. */
#define MAX_SOUGHT 32

/* A function whose direct calls are looked for, by an address or a slot that leads to it. */
struct sought {
	struct key key;
	struct plan_function *function;
};

struct caller_search {
	struct code *code;
	struct map targets;
};

bool plan_add_return(struct plan_function *function, struct code *code, uint64_t vaddr)
{
	for (size_t i = 0; i < function->return_count; i++) {
		if (function->returns[i].code == code && function->returns[i].vaddr == vaddr)
			return true;
	}
	if (function->return_count == MAX_RETURN_SITES)
		return false;
	*ARRAY_APPEND(function->returns, function->return_count) =
		(struct return_site){ .code = code, .vaddr = vaddr };
	return true;
}

static void note_branch(void *context, uint64_t target, uint64_t next_vaddr)
{
	struct caller_search *search = context;
	struct sought *sought = map_find(&search->targets, (struct key){ target, 0 });

	if (sought && sought->function->return_count < MAX_SOUGHT)
		plan_add_return(sought->function, search->code, next_vaddr);
}

static void seek(struct caller_search *search, uint64_t target, struct plan_function *function)
{
	struct key key = { target, 0 };

	if (!map_find(&search->targets, key))
		((struct sought *)map_add(&search->targets, key, sizeof(struct sought)))->function =
			function;
}

/* Every few bytes of a procedure linkage table may begin a stub. */
static void seek_stubs(struct caller_search *search, const struct name_index *names,
		       struct plan_function *const *named)
{
	const struct code *code = search->code;

	for (size_t i = 0; i < code->info->code_count; i++) {
		struct image_range range = code->info->code[i];

		for (uint64_t at = range.start; at < range.end && image_is_plt(code->image, at);
		     at += 8) {
			const struct slot *slot =
				image_slot_at(code->image, code_slot_of_stub(code, at));
			size_t found = slot && slot->name ? name_index_find(names, slot->name)
							  : LOOKUP_NONE;

			if (found != LOOKUP_NONE)
				seek(search, at, named[found]);
		}
	}
}

static void search_module(struct code *code, const struct pending_exit *exits, size_t count)
{
	struct caller_search search = { .code = code };
	struct plan_function **named = NULL;
	struct name_index names = { 0 };
	size_t named_count = 0;

	for (const struct pending_exit *exit = exits; exit < exits + count; exit++) {
		size_t alias_count = 0;
		const struct symbol *aliases = image_symbols_at(
			exit->body->code->image,
			exit->function->points ? exit->body->start : exit->function->vaddr,
			&alias_count);

		if (exit->body->code == code)
			seek(&search, exit->body->start, exit->function);
		for (size_t i = 0; aliases && i < alias_count; i++) {
			if (!aliases[i].is_exported ||
			    (exit->body->code != code &&
			     !image_imports(code->image, aliases[i].name)))
				continue;
			name_index_add(&names, aliases[i].name);
			*ARRAY_APPEND(named, named_count) = exit->function;
		}
	}
	if (named_count)
		seek_stubs(&search, &names, named);
	for (size_t i = 0; search.targets.count && i < code->info->code_count; i++) {
		struct bytes bytes = code_section_bytes(code, i);

		code->architecture->scan_branches(bytes.data, bytes.size, code->info->code[i].start,
						  note_branch, &search);
	}
	name_index_free(&names);
	free((void *)named);
	map_free(&search.targets);
}

static void seek_direct_callers(struct planning *planning)
{
	const struct program *program = planning->reach.program;
	struct pending_exit *wanted = NULL;
	size_t count = 0;

	for (size_t i = 0; i < planning->exit_count; i++) {
		const struct pending_exit *exit = &planning->exits[i];

		if (!exit->function->has_sought_callers &&
		    exits_escape(planning, exit->body) == ESCAPE_TO_RETURN_SITE)
			*ARRAY_APPEND(wanted, count) = *exit;
	}
	for (size_t i = 0; count && i < program->count; i++) {
		if (planning_may_probe(planning, program->modules[i]))
			search_module(program->modules[i], wanted, count);
	}
	for (size_t i = 0; i < count; i++)
		wanted[i].function->has_sought_callers = true;
	free(wanted);
}

/* The target may hold any address on its stack, and a probe inside an instruction would harm it. */
static const struct body *find_caller(const struct return_site *site)
{
	struct insn call;
	struct extent extent;

	if (!image_is_code(site->code->image, site->vaddr) ||
	    !image_extent_at(site->code->image, site->vaddr, &extent) ||
	    extent.start == site->vaddr)
		return NULL;
	const struct body *caller = code_body(site->code, extent.start);

	for (size_t i = 0; i < caller->transfer_count; i++) {
		const struct transfer *transfer = &caller->transfers[i];

		if (transfer->kind == TRANSFER_CALL && transfer->from < site->vaddr &&
		    site->vaddr - transfer->from <= MAX_CALL_BYTES &&
		    code_decode(site->code, NULL, transfer->from, &call) &&
		    call.vaddr + call.length == site->vaddr)
			return caller;
	}
	return NULL;
}

/* The first address after `vaddr` to which the function branches. */
static uint64_t next_landing(const struct body *body, uint64_t vaddr)
{
	uint64_t landing = body->end;
	struct insn insn;

	for (uint64_t at = body->start; at < body->end && code_decode(body->code, NULL, at, &insn);
	     at += insn.length) {
		if (insn.target > vaddr && insn.target < landing)
			landing = insn.target;
	}
	return landing;
}

/* Slides to an emulated instruction, past none that others jump to or that is the caller's work. */
static void place_probe(const struct planning *planning, struct return_site *site)
{
	struct insn insn;
	const struct body *caller = find_caller(site);

	*site = (struct return_site){ .code = site->code,
				      .vaddr = site->vaddr,
				      .caller = caller,
				      .is_placed = true,
				      .keeps_result = planning->reads_results };
	if (!caller)
		return;
	uint64_t end = next_landing(caller, site->vaddr);
	struct preserved result = { 0 };

	/* Any function may end here, by a tail call. */
	if (site->keeps_result)
		result = (struct preserved){ clobbers_result(site->code).registers, true };

	for (uint64_t at = site->vaddr, slid = 0;
	     at < end && slid <= MAX_SLID && code_decode(site->code, NULL, at, &insn);
	     at += insn.length, slid++) {
		bool is_usable = planning_can_probe(planning, caller, &insn) &&
				 !(planning->options->has_shadow_stack && insn.flow == FLOW_CALL);

		if (is_usable && (!site->probe_vaddr || insn.flags & INSN_EMULATED)) {
			site->probe_vaddr = at;
			site->slid = (uint8_t)slid;
			if (insn.flags & INSN_EMULATED || planning->options->no_slide)
				return;
		}
		if (insn.flow != FLOW_NEXT || insn.sp_effect != SP_KEPT ||
		    insn.flags & (INSN_SLOW | INSN_STORES | INSN_CHANGES_LINK) ||
		    (planning->options->counts_faults && insn.flags & INSN_LOADS) ||
		    clobbers_any(site->code, &insn, 0, result))
			return;
	}
}

static void plan_return(struct planning *planning, const struct plan_function *function,
			struct return_site *site)
{
	struct insn insn;

	if (!planning_may_probe(planning, site->code))
		return;
	if (!site->is_placed || site->keeps_result != planning->reads_results)
		place_probe(planning, site);
	if (!site->probe_vaddr || code_is_busy(site->code, site->probe_vaddr) ||
	    planning_withholds(planning, site->code, site->probe_vaddr, site->probe_vaddr + 1) ||
	    !code_decode(site->code, NULL, site->probe_vaddr, &insn) ||
	    !planning_can_probe(planning, site->caller, &insn))
		return;
	struct site *added = planning_add_site(planning, site->caller, &insn);

	added->roles |= ROLE_RETURN_SITE | ROLE_DISPENSABLE;
	added->slid = site->slid;
	added->slid_bytes = (uint8_t)(site->probe_vaddr - site->vaddr);

	struct plan *plan = planning->plan;
	struct plan_return *planned = ARRAY_APPEND(plan->returns, plan->return_count);

	*planned = (struct plan_return){ .function = function->id,
					 .code = site->code,
					 .probe_offset = plan->sites[plan->count - 1].file_offset };
	planned->return_offset = planned->probe_offset - added->slid_bytes;
}

void returns_plan(struct planning *planning)
{
	const struct plan_function *last = NULL;

	seek_direct_callers(planning);
	for (size_t i = 0; i < planning->exit_count; i++) {
		struct plan_function *function = planning->exits[i].function;

		/* An IFUNC's bodies follow each other. */
		if (function == last || !function->return_count ||
		    !exits_escape(planning, planning->exits[i].body))
			continue;
		last = function;
		for (size_t j = 0; j < function->return_count; j++)
			plan_return(planning, function, &function->returns[j]);
	}
}
