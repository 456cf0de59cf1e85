/*
 * Sees through the thunks that hardened builds use in place of returns and indirect branches. The
 * instruction that enters one is decoded as the return, jump or call that it stands for. The stack
 * and the registers are then just as that would find them, so a probe there serves as well.
 */
#pragma once

#include "code/insn.h"
#include "symbols/elf/image.h"

bool thunks_decode(struct image *image, const struct architecture *architecture,
		   struct decoding *decoding, uint64_t vaddr, struct insn *insn);
