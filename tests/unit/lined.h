/* Sampled profiles with lines, from text. */
#pragma once

#include "profile/tree_lines.h"
#include "trees.h"

/* `hot@a.c:12>mix@b.h:3` is in hot(), and there in the inlined mix(). `raw#4096` has an address. */
static inline uint32_t add_lined_frame(struct tree_builder *builder, char *text)
{
	struct profile_line lines[4];
	struct profile_frame frame = { .lines = lines + ARRAY_SIZE(lines) };
	char *rest, *address = strchr(text, '#');

	if (address) {
		*address = '\0';
		frame.instruction_vaddr = strtoull(address + 1, NULL, 0);
	}
	for (char *part = strtok_r(text, ">", &rest); part; part = strtok_r(NULL, ">", &rest)) {
		char *name = strsep(&part, "@"), *file = strsep(&part, ":");

		if (file) {
			*--frame.lines = (struct profile_line){ frame.name ? name : NULL, file,
								(int)strtol(part, NULL, 10) };
			frame.line_count++;
		}
		frame.name = frame.name ? frame.name : name;
	}
	frame.module = (char *)module_of(frame.name ?: text);
	return tree_copy_frame(builder, &frame);
}

static inline void add_lined_stack(struct tree_builder *builder, const char *stack,
				   uint64_t samples)
{
	uint32_t task = tree_add_task(builder, 10, 10, "prog", "prog"), path = NO_PARENT;
	char *frames = alloc_string(stack), *rest;

	for (char *text = strtok_r(frames, ";", &rest); text; text = strtok_r(NULL, ";", &rest))
		path = tree_add_path(builder, path, add_lined_frame(builder, text), task);
	tree_add_values(builder, path, &samples);
	free(frames);
}

static inline void start_lines(struct tree_builder *builder, struct profile *profile)
{
	*profile = (struct profile){ .final = true, .sampling.event = alloc_string("cpu-clock") };
	tree_builder_open(builder, &profile->sampling.by_address, (const char *[]){ "samples" }, 1);
}

static inline void finish_lines(struct tree_builder *builder, struct profile *profile)
{
	tree_builder_close(builder);
	tree_lines(&profile->sampling.by_address, 0, &profile->sampling.tree);
}

/* A file's lines from `first` on, or without a file, the program's instructions of 4 bytes. */
static inline void add_listing(struct profile *profile, const char *file, uint64_t first,
			       const char *text)
{
	struct profile_listing *listing =
		ARRAY_APPEND(profile->sampling.listings, profile->sampling.listing_count);
	char *copy = alloc_string(text), *rest = copy;

	listing->file = alloc_string(file);
	listing->module = file ? NULL : alloc_string(PROGRAM);
	for (char *line; (line = strsep(&rest, "\n")); first += file ? 1 : 4)
		*ARRAY_APPEND(listing->texts, listing->text_count) =
			(struct profile_text){ first, alloc_string(line) };
	free(copy);
}

/* 100 samples. */
static inline struct profile lined_profile(void)
{
	struct tree_builder builder;
	struct profile profile;

	start_lines(&builder, &profile);
	add_lined_stack(&builder, "main@/src/main.c:30;hot@/src/main.c:12>mix@/src/lib/util.h:3",
			60);
	add_lined_stack(&builder, "main@/src/main.c:30;hot@/src/main.c:13", 15);
	add_lined_stack(&builder, "main@/src/main.c:30;hot@/src/main.c:14;c_write;k_write", 6);
	add_lined_stack(&builder, "main@/src/main.c:31;cold@/src/net/util.h:3", 9);
	add_lined_stack(&builder, "main@/src/main.c:32;raw#0x1008", 7);
	add_lined_stack(&builder, "main@/src/main.c:32;raw#0x100e;c_write", 3);
	finish_lines(&builder, &profile);
	add_listing(&profile, "/src/main.c", 8,
		    "int before;\n\nvoid hot(int data)\n{\n\tmix(data);\n\tdata++; // \033[2J\n"
		    "\twrite(data);\n}\nint after;");
	add_listing(&profile, "/src/lib/util.h", 1, "int mix(int x)\n{\n\treturn x * x;\n}");
	add_listing(&profile, NULL, 0x1000, "push\nload\nmultiply\ncall write\nreturn");
	return profile;
}
