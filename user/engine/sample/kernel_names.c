#include "engine/sample/kernel_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/lookup.h"
#include "core/text.h"

/* The list has no sizes, and lacks code that was loaded after it was read. */
#define MAX_FUNCTION_BYTES 65536

struct kernel_symbol {
	uint64_t address;
	uint32_t name_offset;
	uint32_t frame; /* one more than its number; 0 until it has one */
};

void kernel_names_read(struct kernel_names *names)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	struct text_buffer buffer;
	FILE *text = text_buffer_open(&buffer);
	char *line = NULL, *type;
	size_t capacity = 0, offset = 0, hidden = 0;

	/* Without the privilege every address is 0. With it, only some per-CPU variables' are. */
	while (file && hidden < 16 && getline(&line, &capacity, file) > 0) {
		uint64_t address = strtoull(line, &type, 16);

		if (strlen(type) <= strlen(" T ") || !strchr("tTwW", type[1]))
			continue;
		hidden += !address;

		const char *name = type + strlen(" T ");
		size_t length = strcspn(name, "\t\n");

		/* Those mark the padding before functions. */
		if (!address || strncmp(name, "__pfx_", strlen("__pfx_")) == 0)
			continue;
		*ARRAY_APPEND(names->symbols, names->count) =
			(struct kernel_symbol){ address, (uint32_t)offset, 0 };
		fwrite(name, 1, length, text);
		fputc('\0', text);
		offset += length + 1;
	}
	if (file)
		fclose(file);
	free(line);
	names->text = text_buffer_close(&buffer);
	ADDRESS_SORT(names->symbols, names->count);
}

/* The entries for breakpoints and single steps, and the system calls that stand in for them. */
static bool is_probes(const char *name)
{
	static const char *const entries[] = {
		"asm_exc_int3",     "asm_exc_debug",      "el0_dbg",
		"el0_brk64",        "el0_softstp",        "__x64_sys_uretprobe",
		"__x64_sys_uprobe", "__do_sys_uretprobe", "uprobe_notify_resume",
	};

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		if (strcmp(name, entries[i]) == 0)
			return true;
	}
	return false;
}

struct kernel_place kernel_names_find(struct kernel_names *names, struct stacks *stacks,
				      uint64_t address)
{
	size_t at = ADDRESS_FLOOR(names->symbols, names->count, address);
	if (at == LOOKUP_NONE || address - names->symbols[at].address > MAX_FUNCTION_BYTES)
		return (struct kernel_place){ 0 };

	struct kernel_symbol *symbol = &names->symbols[at];
	const char *name = names->text + symbol->name_offset;

	/* No address goes into the profile: it would give away where the kernel was loaded. */
	if (!symbol->frame)
		symbol->frame = stacks_frame(stacks, name, KERNEL_MODULE, 0) + 1;
	return (struct kernel_place){ true, is_probes(name), strcmp(name, "begin_new_exec") == 0,
				      symbol->frame - 1 };
}

void kernel_names_free(struct kernel_names *names)
{
	free(names->symbols);
	free(names->text);
}
