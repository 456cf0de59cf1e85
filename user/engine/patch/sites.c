/* From a plan and the tracker's hooks to the patches that the processes are to have. */
#include "engine/patch/state.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "code/claims.h"
#include "code/entry.h"
#include "core/alloc.h"

/* The registers of the first four, in C and in Go. */
#define FIRST_ARGUMENTS (NATIVE_MACHINE == EM_AARCH64 ? 0xf : 0xcf)

static struct patch_site *site_for(struct patcher *patcher, struct code *code, uint64_t vaddr)
{
	struct patch_site *site = site_find(patcher, code, vaddr);

	if (site)
		return site;
	site = map_add(&patcher->sites, (struct key){ (uintptr_t)code, vaddr }, sizeof(*site));
	site->index = (uint32_t)patcher->sites.count - 1;
	site->code = code;
	return site;
}

/* NULL if that code can have no patch. */
static struct patch_site *add_own_site(struct patcher *patcher, const struct body *body,
				       uint64_t vaddr, enum hook_role role)
{
	struct window window;

	if (claims_refuse_patch(body, vaddr, &window))
		return NULL;
	struct patch_site *site = site_for(patcher, body->code, vaddr);

	claims_add_patch(body->code, &window);
	site->window = window;
	site->hook.hook_roles |= role;
	return site;
}

static enum hook_role role_for(enum notice_type notice)
{
	switch (notice) {
	case NOTICE_LOADER:
		return HOOK_LOADER;
	case NOTICE_BEFORE_EXEC:
		return HOOK_EXEC;
	case NOTICE_MAIN:
		return HOOK_MAIN;
	case NOTICE_MOVE:
		return HOOK_MOVE;
	default:
		/* The others mend a pid filter, which patches do not have. */
		return 0;
	}
}

/* At that instruction, or as soon after it as can be if a function starts there. */
static struct patch_site *add_own_site_at(struct patcher *patcher, struct code *code,
					  uint64_t vaddr, enum hook_role role)
{
	struct entry_rules rules = {
		.patches = true,
		.preserved.registers = role & (HOOK_PRCTL | HOOK_SYSCALL) ? FIRST_ARGUMENTS : 0,
	};
	struct entry entry = { .insn.vaddr = vaddr };
	struct extent extent;

	if (!image_extent_at(code->image, vaddr, &extent))
		return NULL;
	const struct body *body = code_body(code, extent.start);

	if (vaddr == body->start)
		entry_find(body, &rules, &entry);
	return add_own_site(patcher, body, entry.insn.vaddr, role);
}

static void add_hold(struct patcher *patcher, const struct hook *hook)
{
	enum hook_role role = hook->code ? role_for((uint32_t)hook->cookie) : 0;

	if (!role)
		return;
	struct patch_site *site = add_own_site_at(patcher, hook->code, hook->vaddr, role);
	int32_t distance = (int32_t)(hook->cookie >> HOLD_DISTANCE_SHIFT);

	if (site && role == HOOK_LOADER)
		site->hook.site.operand = (struct operand){
			.base = distance ? REGISTER_IP : REGISTER_NONE,
			.index = REGISTER_NONE,
			.in_memory = distance != 0,
			.displacement =
				distance ? distance - (int32_t)(site->key.second - hook->vaddr) : 0,
		};
	if (!site)
		notes_add(patcher->selection->warnings,
			  "%s cannot be patched where it %s, so the calls in code that comes later "
			  "may be missing; --engine uprobe sees them",
			  image_info(hook->code->image)->path,
			  role == HOOK_LOADER ? "loads libraries" : "starts a program");
}

/* Until a child of vfork runs another program, it would pass for its parent. */
static void add_vfork(struct patcher *patcher, struct code *code)
{
	const struct symbol *symbol = image_find(code->image, "vfork", NULL);
	const struct body *body = symbol ? code_body(code, symbol->vaddr) : NULL;

	for (size_t i = 0; body && i < body->transfer_count; i++) {
		if (body->transfers[i].kind != TRANSFER_CALL)
			add_own_site(patcher, body, body->transfers[i].from, HOOK_VFORK);
	}
}

/* False if some module has such a function that can have no patch. */
static bool add_at_name(struct patcher *patcher, const struct program *program, const char *name,
			enum hook_role role)
{
	bool is_whole = true;

	for (size_t i = 0; i < program->count; i++) {
		const struct symbol *symbol = image_find(program->modules[i]->image, name, NULL);

		if (symbol && !add_own_site_at(patcher, program->modules[i], symbol->vaddr, role))
			is_whole = false;
	}
	return is_whole;
}

static void add_guards(struct patcher *patcher, const struct program *program)
{
	static const char *const in_go[] = { "syscall.RawSyscall6",
					     "syscall.runtime_doAllThreadsSyscall" };
	struct pointers *pointers = &patcher->pointers;

	pointers->is_unguarded |= !add_at_name(patcher, program, "prctl", HOOK_PRCTL);
	pointers->is_unguarded |= !add_at_name(patcher, program, "syscall", HOOK_SYSCALL);
	for (size_t i = 0; pointers->are_followed && i < ARRAY_SIZE(in_go); i++)
		pointers->is_unguarded |= !add_at_name(patcher, program, in_go[i], HOOK_SYSCALL);
}

/* For what a program may do that would spoil the patches, or be spoilt by them. */
static void add_precautions(struct patcher *patcher, const struct program *program)
{
	bool may_discard_code = false, may_use_seccomp = false;

	for (size_t i = 0; i < program->count; i++) {
		may_discard_code |= module_hazards_of(program->modules[i])->may_discard_code;
		may_use_seccomp |= module_hazards_of(program->modules[i])->may_use_seccomp;
		add_vfork(patcher, program->modules[i]);
	}
	/* A short run would end before an inspection has found its patches gone. */
	if (may_discard_code && !patcher->tracker->hooks.are_given_up)
		add_at_name(patcher, program, "_exit", HOOK_EXIT);
	if (may_use_seccomp || patcher->pointers.are_followed)
		add_guards(patcher, program);
}

static void find_losing_exits(struct patcher *patcher)
{
	const struct meter *meter = &patcher->meter;

	for (uint32_t id = 0; id < meter->function_count; id++) {
		uint32_t lost = 0;

		for (size_t i = 0; i < meter->functions[id].probe_count; i++) {
			uint32_t index = meter->functions[id].probes[i];

			lost |= patcher->uses[index].roles &
				~site_at(patcher, index)->hook.site.roles;
		}
		if (lost & ROLES_THAT_END)
			*ARRAY_APPEND(patcher->losing_exits, patcher->losing_count) = id;
	}
}

static struct patch_site *site_of_return(const struct patcher *patcher,
					 const struct plan_return *planned)
{
	uint64_t vaddr = 0;

	image_vaddr(planned->code->image, planned->probe_offset, &vaddr);
	return site_find(patcher, planned->code, vaddr);
}

/* A call whose return site is refused only goes untimed, so those are no needs yet. */
static void find_refusals(struct patcher *patcher)
{
	const struct meter *meter = &patcher->meter;

	while (patcher->refusal_count < meter->function_count)
		*ARRAY_APPEND(patcher->refusals, patcher->refusal_count) = NULL;
	for (uint32_t id = 0; id < meter->function_count; id++) {
		for (size_t i = 0; !patcher->refusals[id] && i < meter->functions[id].probe_count;
		     i++) {
			const struct patch_site *site =
				site_at(patcher, meter->functions[id].probes[i]);

			if (!is_only_return_site(&site->hook.site))
				patcher->refusals[id] = site->refusal;
		}
		if (!patcher->refusals[id])
			continue;
		arena_mute(patcher->arena, id, true);
		patcher->selection->functions[id].refusal = patcher->refusals[id];
	}
}

static void find_needs(struct patcher *patcher)
{
	const struct plan *plan = &patcher->plan;
	size_t count = 0;

	find_losing_exits(patcher);
	for (size_t i = 0; i < patcher->sites.count; i++) {
		const struct patch_site *site = site_at(patcher, i);

		*ARRAY_APPEND(patcher->uses, count) =
			(struct probe_use){ .roles = site->hook.site.roles,
					    .function = site->hook.site.function,
					    .body = site->body };
	}
	needs_grow(&patcher->meter, count, patcher->selection);
	needs_find(&patcher->meter, patcher->uses);
	for (const struct plan_return *at = plan->returns; at < plan->returns + plan->return_count;
	     at++)
		needs_add(&patcher->meter, at->function, site_of_return(patcher, at)->index);
}

void sites_update(struct patcher *patcher)
{
	const struct hooks *hooks = &patcher->tracker->hooks;
	const struct plan *plan = &patcher->plan;
	struct program program = modules_in_use(&patcher->tracker->modules);

	for (size_t i = 0; i < patcher->sites.count; i++) {
		site_at(patcher, i)->hook = (struct hook_site){ 0 };
		site_at(patcher, i)->body = NULL;
	}
	for (const struct plan_site *at = plan->sites; at < plan->sites + plan->count; at++) {
		struct patch_site *site = site_for(patcher, at->code, at->vaddr);

		site->hook.site = at->site;
		if (at->site.roles & ROLES_THAT_CALL)
			site->hook.rules = patcher->selection->functions[at->site.function].rules;
		site->window = at->window;
		site->body = at->body;
	}
	for (size_t i = 0; i < hooks->count; i++)
		add_hold(patcher, &hooks->items[i]);
	add_precautions(patcher, &program);
	find_needs(patcher);
	find_refusals(patcher);
	sites_select(patcher);
}

static bool is_wanted(const struct patcher *patcher, const struct patch_site *site)
{
	if (patcher->state != ENGINE_COUNTING || site->refusal || site->code->is_stale)
		return false;
	return site->hook.hook_roles ||
	       (site->hook.site.roles && (patcher->throttling.duty != DUTY_OFF ||
					  patcher->meter.probes[site->index].is_steady));
}

const struct patch_site *sites_of_return(const struct patcher *patcher,
					 const struct plan_return *planned)
{
	const struct patch_site *site = site_of_return(patcher, planned);

	return site && is_wanted(patcher, site) ? site : NULL;
}

static int compare_sites(const void *left, const void *right)
{
	const struct key *a = *(const struct key *const *)left,
			 *b = *(const struct key *const *)right;

	if (a->first != b->first)
		return a->first < b->first ? -1 : 1;
	return (a->second > b->second) - (a->second < b->second);
}

static void add_patch(struct patches *patches, const struct patch_site *site)
{
	if (!patches->count || patches->modules[patches->count - 1].code != site->code)
		ARRAY_APPEND(patches->modules, patches->count)->code = site->code;
	struct module_patches *module = &patches->modules[patches->count - 1];
	struct hook_site *hook = ARRAY_APPEND(module->sites, module->site_count);

	*ARRAY_APPEND(module->windows, module->window_count) = site->window;
	memcpy(hook, &site->hook, sizeof(*hook));
	hook->address = site->key.second;
	hook->hook_roles |= site->window.is_in_go ? HOOK_IN_GO : 0;
	hook->handler = arena_handler(hook);
}

static void patches_free(struct patches *patches)
{
	for (size_t i = 0; i < patches->count; i++) {
		free(patches->modules[i].windows);
		free(patches->modules[i].sites);
	}
	free(patches->modules);
}

static bool patches_are_equal(const struct patches *left, const struct patches *right)
{
	for (size_t i = 0; left->count == right->count && i < left->count; i++) {
		const struct module_patches *a = &left->modules[i], *b = &right->modules[i];

		/* Padding that differs only costs a look at each process. */
		// NOLINTBEGIN(bugprone-suspicious-memory-comparison)
		if (a->code != b->code || a->site_count != b->site_count ||
		    memcmp(a->sites, b->sites, a->site_count * sizeof(*a->sites)) != 0)
			return false;
		// NOLINTEND(bugprone-suspicious-memory-comparison)
	}
	return left->count == right->count;
}

void sites_select(struct patcher *patcher)
{
	struct patch_site **wanted = NULL;
	struct patches patches = { 0 };
	size_t count = 0;

	needs_mark_steady(&patcher->meter, patcher->uses, &patcher->throttling);
	for (size_t i = 0; i < patcher->sites.count; i++) {
		if (is_wanted(patcher, site_at(patcher, i)))
			*ARRAY_APPEND(wanted, count) = site_at(patcher, i);
	}
	if (count)
		qsort((void *)wanted, count, sizeof(struct patch_site *), compare_sites);
	for (size_t i = 0; i < count; i++)
		add_patch(&patches, wanted[i]);
	free((void *)wanted);
	for (struct module_patches *at = patches.modules; at < patches.modules + patches.count;
	     at++)
		at->window_count = windows_merge(at->windows, at->window_count);
	patcher->generation +=
		pointers_permit(patcher) || !patches_are_equal(&patches, &patcher->patches);
	patches_free(&patcher->patches);
	patcher->patches = patches;
}

void sites_refuse(struct patcher *patcher, const struct code *code, const struct window *window,
		  const char *why)
{
	for (uint64_t vaddr = window->start; vaddr < window->end; vaddr++) {
		struct patch_site *site = site_find(patcher, code, vaddr);

		if (!site || site->refusal)
			continue;
		site->refusal = why;
		patcher->has_new_refusal = true;
		patcher->pointers.is_unguarded |=
			(site->hook.hook_roles & (HOOK_PRCTL | HOOK_SYSCALL)) != 0;
		if (site->hook.hook_roles || patcher->meter.probes[site->index].is_common)
			notes_add(patcher->selection->warnings,
				  "a place in %s that pmbpf watches has no patch, so calls may be "
				  "missing or mistimed: %s",
				  image_info(code->image)->path, why);
	}
	find_refusals(patcher);
}

void sites_free(struct patcher *patcher)
{
	patches_free(&patcher->patches);
	map_free(&patcher->sites);
	free(patcher->uses);
	free((void *)patcher->refusals);
	free(patcher->losing_exits);
}
