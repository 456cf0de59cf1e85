/* The hook's code, which begins the reservation of hook.h, and the places of the other parts. */
SECTIONS {
	. = 0;
	.text : { KEEP(*(.header)) *(.text .text.*) *(.rodata .rodata.*) }
	ASSERT(. <= HOOK_CODE_BYTES, "the hook is too large")
	.unwanted : { *(.data .data.* .bss .bss.* COMMON .got .got.*) }
	ASSERT(SIZEOF(.unwanted) == 0, "the hook has data of its own, or needs relocating")
	given = ADDR(.text) + HOOK_SETTINGS_OFFSET;
	process = ADDR(.text) + HOOK_WIPED_OFFSET;
	heap = ADDR(.text) + HOOK_PRIVATE_OFFSET;
	shared = ADDR(.text) + HOOK_SHARED_OFFSET;
	clocks = ADDR(.text) + HOOK_CLOCKS_OFFSET;
	counter_pages = ADDR(.text) + HOOK_COUNTERS_OFFSET;
	/DISCARD/ : { *(.note.* .comment .eh_frame) }
}
