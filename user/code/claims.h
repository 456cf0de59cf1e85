/*
 * Where each engine may put a probe. A uprobe inside a patch, or a patch over a uprobe, would crash
 * the target, so bytes that one engine has claimed are closed to the other for the whole run.
 */
#pragma once

#include "code/window.h"

/* Why that instruction of `body` can have no patch, or NULL. `window` may be NULL. */
const char *claims_refuse_patch(const struct body *body, uint64_t vaddr, struct window *window);
bool claims_refuse_uprobe(const struct code *code, uint64_t vaddr);

void claims_add_patch(struct code *code, const struct window *window);
void claims_add_uprobe(struct code *code, uint64_t vaddr);

/* Whether a patch, or else a uprobe, can go on it. */
static inline bool claims_allow(const struct body *body, const struct insn *insn, bool patches)
{
	return patches ? !claims_refuse_patch(body, insn->vaddr, NULL)
		       : !(insn->flags & INSN_REFUSED) &&
				 !claims_refuse_uprobe(body->code, insn->vaddr);
}
