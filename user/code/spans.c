/*
 * The points of spans. One at a function's return needs the call's frame, so that function is
 * planned as if it were measured, under the span's id. One at an entry needs only its loops.
 */
#include <stdlib.h>

#include "code/claims.h"
#include "code/planning.h"
#include "core/alloc.h"

static const uint32_t point_roles[] = {
	[POINT_USDT] = ROLE_SPAN_USDT,
	[POINT_ENTRY] = ROLE_SPAN_ENTRY,
	[POINT_RETURN] = ROLE_SPAN_RETURN,
};

/* NULL for a USDT probe, and in a file that may not be read any more. */
static struct body *body_of(const struct span_point *point)
{
	return point->kind == POINT_USDT || point->code->is_stale
		       ? NULL
		       : code_body(point->code, point->vaddr);
}

void spans_note_bodies(struct planning *planning, const struct plan_function *span)
{
	for (size_t i = 0; i < span->point_count; i++) {
		const struct span_point *point = &span->points[i];
		struct key key = { (uintptr_t)body_of(point), 0 };

		if (!key.first)
			continue;
		struct span_body *noted =
			map_find_or_add(&planning->span_bodies, key, sizeof(*noted));

		if (point->kind == POINT_RETURN) {
			noted->has_return_point = true;
		} else if (!point->is_end) {
			noted->preserved.registers |= span->entry_registers;
			noted->preserved.memory |= span->reads_memory;
		}
	}
}

void spans_claim(struct plan_function *span)
{
	if (!span->patch_refusal)
		span->refusal = span->patch_refusal = "a span needs uprobes, and so root";
	for (size_t i = 0; i < span->point_count; i++) {
		const struct body *body = body_of(&span->points[i]);

		claims_add_uprobe(span->points[i].code, span->points[i].vaddr);
		if (body)
			exits_claim(body, false);
	}
}

static bool has_start_at(const struct plan_function *span, const struct span_point *end)
{
	for (size_t i = 0; i < span->point_count; i++) {
		const struct span_point *point = &span->points[i];

		if (!point->is_end && point->kind == POINT_ENTRY && point->code == end->code &&
		    point->vaddr == end->vaddr)
			return true;
	}
	return false;
}

static void add_point(struct planning *planning, struct plan_function *span,
		      const struct span_point *point, struct plan_site *site)
{
	struct plan_point *added =
		ARRAY_APPEND(planning->plan->points, planning->plan->point_count);

	*added = (struct plan_point){
		.code = site->code,
		.file_offset = site->file_offset,
		.point = { .function = span->id,
			   .role = point_roles[point->kind],
			   .rules = (uint16_t)point->rules,
			   .is_end = point->is_end,
			   .is_level = point->kind == POINT_RETURN && has_start_at(span, point) },
	};
	site->site.roles |= point_roles[point->kind];
	site->code->measured_generation = planning->reach.generation;
	if (!point->is_end)
		span->entry_kind = site->site.kind;
}

static struct plan_site *last_site(const struct planning *planning)
{
	return &planning->plan->sites[planning->plan->count - 1];
}

/* These two return why the point can have no probe, or NULL. */
static const char *plan_usdt(struct planning *planning, struct plan_function *span,
			     const struct span_point *point)
{
	const struct body around = { .code = point->code };
	uint64_t semaphore_offset = 0;
	struct insn insn;

	if (!image_is_code(point->code->image, point->vaddr) ||
	    !code_decode(point->code, NULL, point->vaddr, &insn) || insn.flow != FLOW_NEXT ||
	    !(insn.flags & INSN_PADDING) ||
	    !code_starts_instruction(point->code, point->vaddr, true))
		return "a USDT probe is not on a no-op: the file is damaged";
	if (point->semaphore_vaddr &&
	    (point->semaphore_vaddr % sizeof(uint16_t) ||
	     image_is_code(point->code->image, point->semaphore_vaddr) ||
	     !image_file_offset(point->code->image, point->semaphore_vaddr, &semaphore_offset) ||
	     semaphore_offset > UINT32_MAX))
		return "a USDT probe's semaphore is not in its file's data, so the kernel cannot "
		       "raise it";
	if (!planning_can_probe(planning, &around, &insn))
		return "a USDT probe is on an instruction that can have no uprobe";
	const char *why = planning_withholds(planning, point->code, insn.vaddr, insn.vaddr + 1);

	if (why)
		return why;
	planning_add_site(planning, &around, &insn)->function = span->id;
	add_point(planning, span, point, last_site(planning));
	planning->plan->points[planning->plan->point_count - 1].semaphore_offset = semaphore_offset;
	return NULL;
}

static struct plan_site *find_entry_site(const struct planning *planning, const struct body *body)
{
	for (size_t i = 0; i < planning->plan->count; i++) {
		struct plan_site *site = &planning->plan->sites[i];

		if (site->body == body && site->site.roles & (ROLES_THAT_ENTER | ROLE_SPAN_ENTRY))
			return site;
	}
	return NULL;
}

static const char *plan_in_body(struct planning *planning, struct plan_function *span,
				const struct span_point *point)
{
	struct body *body = body_of(point);
	const struct span_body *noted = planning_span_body(planning, body);
	struct plan_site *site = find_entry_site(planning, body);
	const char *why = planning_withholds(planning, body->code, body->start, body->end);

	if (!why && planning->options->kind == PLAN_UNPATCHED)
		why = exits_refusal(planning, body);
	if (why)
		return why;
	if (!site) {
		size_t index = planning->plan->count;

		if (!entries_plan(planning, span, body,
				  noted->has_return_point ? ROLE_SPAN_RETURN : ROLE_SPAN_ENTRY))
			return entries_refusal(planning, span, body);
		if (!noted->has_return_point)
			span->caveat = exits_plan_loops(planning, body) ?: span->caveat;
		else if (!span->uses_uretprobe)
			*ARRAY_APPEND(planning->exits, planning->exit_count) =
				(struct pending_exit){ span, body };
		site = &planning->plan->sites[index];
	}
	add_point(planning, span, point, site);
	return NULL;
}

/* For the bodies whose returns are points, and that nothing else has measured. */
static void choose_exit(struct planning *planning, struct plan_function *span)
{
	struct callees awaited = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < span->point_count; i++) {
		struct body *body = body_of(&span->points[i]);

		if (body && planning_span_body(planning, body)->has_return_point &&
		    !find_entry_site(planning, body) && count++ < MAX_CALLEES)
			awaited.bodies[awaited.count++] = body;
	}
	exit_kind_choose(planning, span, &awaited);
	/* That judges only so many, and only in the first plan. */
	if (!count || count > MAX_CALLEES || (span->is_planned && count != span->awaited_count)) {
		span->uses_uretprobe = false;
		span->entry_suits_uretprobe &= span->is_planned;
		span->reason = "not all of its points are known to suit a uretprobe";
	}
	span->awaited_count = count;
}

/* A span that cannot be measured must cost nothing. */
static void take_back_sites(struct planning *planning, size_t first)
{
	for (struct plan *plan = planning->plan; plan->count > first; plan->count--) {
		const struct plan_site *site = last_site(planning);

		if (site->site.roles & ROLE_SPAN_RETURN)
			code_body(site->code, site->body->start)->measured_generation = 0;
	}
}

void spans_plan(struct planning *planning, struct plan_function *span)
{
	struct plan *plan = planning->plan;
	size_t first = plan->point_count, first_site = plan->count,
	       first_exit = planning->exit_count;
	const char *problem = NULL;
	bool has_start = false, has_end = false;

	span->caveat = span->refusal = NULL;
	if (!eligibility_check(planning, span, &(struct callees){ 0 }))
		return;
	choose_exit(planning, span);
	for (size_t i = 0; i < span->point_count; i++) {
		const struct span_point *point = &span->points[i];

		if (point->code->is_stale)
			continue;
		problem = (point->kind == POINT_USDT ? plan_usdt : plan_in_body)(planning, span,
										 point)
				  ?: problem;
	}
	for (size_t i = first; i < plan->point_count; i++)
		*(plan->points[i].point.is_end ? &has_end : &has_start) = true;
	if (has_start && has_end) {
		span->is_planned = true;
		span->caveat = problem ?: span->caveat;
	} else {
		span->refusal = problem ?: "the code of its start or its end cannot be found";
		plan->point_count = first;
		planning->exit_count = first_exit;
		take_back_sites(planning, first_site);
	}
}
