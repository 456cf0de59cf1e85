/* Where the hook may follow pointers: it must see each seccomp filter before that is in force. */
#include "engine/patch/state.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "symbols/elf/bytes.h"
#include "target/tracee_proc.h"

/* How far before a system call its number and its first argument are looked for. */
#define SETUP_BYTES 64
#define WHY_UNSEEN                                                                                 \
	"a patch follows pointers with process_vm_readv, and this program could set a seccomp "    \
	"filter against that where no patch sees it"

const char pointers_refusal[] = "a seccomp filter could punish a patch for following its pointers";

struct pattern {
	const char *bytes;
	size_t size;
};

#define PATTERN(bytes)                                                                             \
	{                                                                                          \
		bytes, sizeof(bytes) - 1                                                           \
	}

#ifdef __x86_64__
static const struct pattern system_call = PATTERN("\x0f\x05");
static const struct pattern is_seccomp = PATTERN("\xb8\x3d\x01\0\0"); /* mov $317, %eax */
static const struct pattern is_prctl = PATTERN("\xb8\x9d\0\0\0");     /* mov $157, %eax */
static const struct pattern sets_mode = PATTERN("\xbf\x16\0\0\0");    /* mov $22, %edi */
#else
static const struct pattern system_call = PATTERN("\x01\0\0\xd4");
static const struct pattern is_seccomp = PATTERN("\xa8\x22\x80"); /* mov x8 or w8, 277 */
static const struct pattern is_prctl = PATTERN("\xe8\x14\x80");   /* likewise, 167 */
static const struct pattern sets_mode = PATTERN("\xc0\x02\x80");  /* mov x0 or w0, 22 */
#endif

static const uint8_t *find(const uint8_t *start, const uint8_t *end, struct pattern pattern)
{
	return memmem(start, (size_t)(end - start), pattern.bytes, pattern.size);
}

/* Other than through prctl() and syscall(), or Go's like of them. */
static bool may_set_filter_unseen(struct code *code)
{
	const struct module_hazards *hazards = module_hazards_of(code);

	if (code->info->is_go || hazards->is_runtime || hazards->is_opaque)
		return hazards->is_opaque && !code->info->is_go;
	for (size_t i = 0; i < code->info->code_count; i++) {
		struct bytes bytes = code_section_bytes(code, i);

		for (const uint8_t *at = bytes.data;
		     at && (at = find(at, bytes.data + bytes.size, system_call)); at++) {
			const uint8_t *setup = at - MIN(at - bytes.data, SETUP_BYTES);

			if (find(setup, at, is_seccomp) ||
			    (find(setup, at, is_prctl) && find(setup, at, sets_mode)))
				return true;
		}
	}
	return false;
}

static void scan_modules(struct patcher *patcher)
{
	struct program program = modules_in_use(&patcher->tracker->modules);
	struct pointers *pointers = &patcher->pointers;

	for (size_t i = 0; !pointers->is_unguarded && i < program.count; i++) {
		struct key key = { (uintptr_t)program.modules[i], 0 };

		if (program.modules[i]->is_stale || map_find(&pointers->scanned, key))
			continue;
		map_add(&pointers->scanned, key, sizeof(key));
		pointers->is_unguarded = may_set_filter_unseen(program.modules[i]);
	}
}

static bool follows_pointers(const struct selection *selection, uint32_t id)
{
	const struct plan_function *function = &selection->functions[id];
	const struct value_rules *rules = selection_rules(selection, id);

	if (!rules || function->points || !plan_covers(PLAN_PATCHES, function))
		return false;
	struct value_needs needs = value_rules_need(rules, NATIVE_MACHINE);

	return needs.reads_memory[0] || needs.reads_memory[1];
}

static bool is_any_filtered(const struct scope *scope)
{
	size_t count = 0;
	int *pids = scope_processes(scope, &count);
	bool is_filtered = false;

	for (size_t i = 0; !is_filtered && i < count; i++) {
		struct tracee *tracee = NULL;

		is_filtered = !tracee_open(pids[i], &tracee) &&
			      !arena_filters_allow_reads(scope, tracee, pids[i]);
		tracee_close(tracee);
	}
	free(pids);
	return is_filtered;
}

/* In Go, uprobes cannot join patches. */
void pointers_assess(struct patcher *patcher)
{
	struct selection *selection = patcher->selection;
	struct pointers *pointers = &patcher->pointers;

	for (uint32_t id = 0; selection->values && id < selection->count; id++) {
		struct plan_function *function = &selection->functions[id];

		if (!follows_pointers(selection, id))
			continue;
		if (!pointers->are_followed) {
			pointers->may_use_uprobes = proc_has_capability(CAP_SYS_ADMIN);
			pointers->is_filtered = pointers->may_use_uprobes && !patcher->tracee &&
						is_any_filtered(patcher->tracker->scope);
			pointers->are_followed = true;
			scan_modules(patcher);
		}
		if (pointers->may_use_uprobes &&
		    (pointers->is_filtered || pointers->is_unguarded) && !function->is_patched &&
		    !function->code->info->is_go)
			function->patch_refusal = pointers_refusal;
	}
	if (pointers->are_followed)
		scan_modules(patcher);
}

/* While counting is stopped, a process has no patches, and can get a filter unseen. */
bool pointers_permit(struct patcher *patcher)
{
	const struct pointers *pointers = &patcher->pointers;

	return arena_permit_reads(patcher->arena,
				  pointers->are_followed && !pointers->is_unguarded &&
					  patcher->state == ENGINE_COUNTING,
				  pointers->is_unguarded ? WHY_UNSEEN : NULL);
}
