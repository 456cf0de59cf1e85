/* The lines of sampled addresses. They are looked up late, since reading DWARF can take long. */
#pragma once

#include "engine/stacks/stacks.h"
#include "symbols/elf/image.h"

/* Those of one file. Zeroed, it has no addresses. */
struct file_lines {
	struct source *source;
	struct waiting_address *waiting;
	size_t waiting_count, address_count;
	bool is_sorted;
};

/* Why modules lack lines. It outlasts their files. Zeroed, it is empty. */
struct line_problems {
	struct map by_module;
};

/* The frame for an address in the function. Call it once for each address. */
uint32_t file_lines_add(struct file_lines *lines, struct stacks *stacks, uint32_t function,
			uint64_t vaddr);
/* Gives a few of the waiting addresses their lines. */
void file_lines_look_up(struct file_lines *lines, struct stacks *stacks, struct image *image,
			struct line_problems *problems);
/* Before the image is closed. */
void file_lines_free(struct file_lines *lines);

/* Only of the modules in which much of the tree's time was spent. */
void line_problems_warn(const struct line_problems *problems, const struct profile_tree *tree,
			struct notes *warnings);
void line_problems_free(struct line_problems *problems);
