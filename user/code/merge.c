/* One site for each address, with all the roles and the points that the planner gave it. */
#include <stdlib.h>
#include <string.h>

#include "code/claims.h"
#include "code/planning.h"

#define NAMING_ROLES (ROLES_THAT_ENTER | ROLE_REGION_BEGIN | ROLE_REGION_END)

static int compare_places(const void *left, const void *right)
{
	const struct plan_site *a = left, *b = right;

	if (a->code != b->code)
		return (uintptr_t)a->code < (uintptr_t)b->code ? -1 : 1;
	return (a->file_offset > b->file_offset) - (a->file_offset < b->file_offset);
}

static int compare_sites(const void *left, const void *right)
{
	const struct plan_site *a = left, *b = right;

	if (compare_places(a, b))
		return compare_places(a, b);
	/* One that names a function comes first, so that the merged site does too. */
	return (int)(b->site.roles & NAMING_ROLES) - (int)(a->site.roles & NAMING_ROLES);
}

static void merge_site(struct site *into, const struct site *other)
{
	if (other->roles & (ROLE_LOOP | ROLE_TAIL | ROLE_ESCAPE))
		into->condition = other->condition;
	if (other->roles & (ROLE_GO_PARK | ROLE_GO_RUN))
		into->operand = other->operand;
	if (other->roles & ROLE_COMPUTED) {
		into->bytes_before = other->bytes_before;
		into->bytes_after = other->bytes_after;
	}
	if (other->roles & ROLE_RETURN_SITE) {
		into->slid = other->slid;
		into->slid_bytes = other->slid_bytes;
	}
	into->pushed_bytes |= other->pushed_bytes;
	into->frame_bytes = into->frame_bytes ?: other->frame_bytes;
	into->roles =
		(into->roles | other->roles) ^ ((into->roles ^ other->roles) & ROLE_DISPENSABLE);
}

/* Whether the site may lie on one of a function, without being that function's. */
static bool is_guest(const struct site *site)
{
	return is_only_return_site(site) ||
	       (site->roles & ~(ROLE_GO | ROLE_OCAML)) == ROLE_SPAN_USDT;
}

static void merge_sites(struct planning *planning)
{
	struct plan *plan = planning->plan;
	size_t kept = 0;

	if (plan->count)
		qsort(plan->sites, plan->count, sizeof(*plan->sites), compare_sites);
	for (size_t i = 0; i < plan->count; i++) {
		struct plan_site *site = &plan->sites[i],
				 *last = kept ? &plan->sites[kept - 1] : NULL;

		/* For sites that are no function's own entry: cold pieces, and stack switches. */
		if (planning_withholds(planning, site->code, site->vaddr, site->vaddr + 1))
			continue;
		if (planning_patches(planning))
			claims_add_patch(site->code, &site->window);
		else if (planning->options->kind == PLAN_UNPATCHED)
			claims_add_uprobe(site->code, site->vaddr);
		if (last && site->code == last->code && site->file_offset == last->file_offset) {
			if (is_guest(&last->site))
				last->body = site->body;
			else if (last->body != site->body && !is_guest(&site->site))
				last->body = NULL;
			merge_site(&last->site, &site->site);
		} else {
			plan->sites[kept++] = *site;
		}
	}
	plan->count = kept;
}

static int compare_points(const void *left, const void *right)
{
	const struct plan_point *a = left, *b = right;

	if (a->code != b->code)
		return (uintptr_t)a->code < (uintptr_t)b->code ? -1 : 1;
	if (a->file_offset != b->file_offset)
		return a->file_offset < b->file_offset ? -1 : 1;
	if (a->point.is_end != b->point.is_end)
		return b->point.is_end - a->point.is_end;
	return memcmp(&a->point, &b->point, sizeof(a->point));
}

/* Gives each site its points. A function that has two names is one point. */
static void merge_points(struct plan *plan)
{
	size_t kept = 0;

	if (!plan->point_count)
		return;
	qsort(plan->points, plan->point_count, sizeof(*plan->points), compare_points);
	for (size_t i = 0; i < plan->point_count; i++) {
		const struct plan_point *point = &plan->points[i];

		if (kept && compare_points(point, &plan->points[kept - 1]) == 0)
			continue;
		struct plan_site wanted = { .code = point->code,
					    .file_offset = point->file_offset };
		struct plan_site *site =
			bsearch(&wanted, plan->sites, plan->count, sizeof(wanted), compare_places);

		if (!site)
			continue;
		if (!site->point_count++)
			site->points = &plan->points[kept];
		plan->points[kept++] = *point;
	}
	plan->point_count = kept;
}

void merge_plan(struct planning *planning)
{
	merge_sites(planning);
	merge_points(planning->plan);
}
