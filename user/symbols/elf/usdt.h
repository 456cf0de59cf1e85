/* The USDT probes of a file, as its notes claim them. */
#pragma once

#include "symbols/elf/image.h"

/* One site; several may share a name. Nothing here has looked at the instruction. */
struct usdt_probe {
	uint64_t vaddr;
	uint64_t semaphore_vaddr; /* 0 for none */
	uint64_t shift;           /* by which prelinking has moved those since the note was made */
	const char *provider, *name; /* these three last as long as the image */
	const char *arguments;       /* in the assembler's syntax: `-4@%edi 8@16(%rsp)` */
};

/* That of the markers of <pmbpf/cycle_counter.h>. */
#define REGION_PROVIDER "pmbpf"

/* In the order of the notes. The caller frees the array. */
struct usdt_probe *usdt_probes(struct image *image, size_t *count);
