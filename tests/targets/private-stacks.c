/*
 * private-stacks [controls]: prints "NAME private" or "NAME ordinary" for each program of the type
 * that uprobes run, by whether its machine code, with its subprograms', takes a per-CPU stack.
 * With an argument, it first loads three programs whose answers the kernel's rules give.
 */
#include <err.h>
#include <errno.h>
#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include <pmbpf/cycle_counter.h>

#include "work.h"

/* The kernel leaves frames of less than 64 bytes where they are. */
#define SMALL_FRAME_BYTES 8
#define LARGE_FRAME_BYTES 128

static int bpf(int command, union bpf_attr *attributes)
{
	return syscall(SYS_bpf, command, attributes, sizeof(*attributes));
}

/* Loads a program that calls a subprogram, each with a frame of the given size. */
static void load_control(const char *name, int main_bytes, int subprogram_bytes)
{
	// NOLINTBEGIN(misc-redundant-expression): several parts of an opcode are 0
	const struct bpf_insn insns[] = {
		{ .code = BPF_ST | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_10, .off = -main_bytes },
		{ .code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL, .imm = 1 },
		{ .code = BPF_JMP | BPF_EXIT },
		{ .code = BPF_ST | BPF_MEM | BPF_DW,
		  .dst_reg = BPF_REG_10,
		  .off = -subprogram_bytes },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	// NOLINTEND(misc-redundant-expression)
	union bpf_attr load;

	memset(&load, 0, sizeof(load));
	load.prog_type = BPF_PROG_TYPE_KPROBE;
	load.insns = (uintptr_t)insns;
	load.insn_cnt = sizeof(insns) / sizeof(*insns);
	load.license = (uintptr_t) "Dual BSD/GPL";
	snprintf(load.prog_name, sizeof(load.prog_name), "%s", name);
	if (bpf(BPF_PROG_LOAD, &load) < 0)
		err(1, "cannot load %s", name);
}

/* Looks for the prologue's addition of this CPU's offset to the private stack's register. */
static bool has_private_stack(const void *code, size_t bytes)
{
#ifdef __aarch64__
	/* mrs x10, tpidr_el1 (or tpidr_el2); add x27, x27, x10 */
	const uint32_t at_el1[] = { 0xd538d08a, 0x8b0a037b }, at_el2[] = { 0xd53cd04a, 0x8b0a037b };

	return memmem(code, bytes, at_el1, sizeof(at_el1)) ||
	       memmem(code, bytes, at_el2, sizeof(at_el2));
#else
	/* add %gs:this_cpu_off, %r9 */
	const uint8_t add[] = { 0x65, 0x4c, 0x03, 0x0c, 0x25 };

	return memmem(code, bytes, add, sizeof(add));
#endif
}

OPAQUE void describe(int fd)
{
	static char code[1 << 20];
	struct bpf_prog_info info = { .jited_prog_len = sizeof(code),
				      .jited_prog_insns = (uintptr_t)code };
	union bpf_attr query;

	memset(&query, 0, sizeof(query));
	query.info.bpf_fd = fd;
	query.info.info_len = sizeof(info);
	query.info.info = (uintptr_t)&info;
	if (bpf(BPF_OBJ_GET_INFO_BY_FD, &query))
		err(1, "cannot ask about a program");
	if (info.type != BPF_PROG_TYPE_KPROBE)
		return;
	if (!info.jited_prog_insns || !info.jited_prog_len || info.jited_prog_len > sizeof(code))
		errx(1, "the machine code of %s cannot be read", info.name);
	printf("%s %s\n", info.name,
	       has_private_stack(code, info.jited_prog_len) ? "private" : "ordinary");
}

static void describe_all(void)
{
	union bpf_attr next, open;

	memset(&next, 0, sizeof(next));
	memset(&open, 0, sizeof(open));
	while (bpf(BPF_PROG_GET_NEXT_ID, &next) == 0) {
		open.prog_id = next.start_id = next.next_id;
		int fd = bpf(BPF_PROG_GET_FD_BY_ID, &open);

		if (fd >= 0) {
			describe(fd);
			close(fd);
		} else if (errno != ENOENT) {
			err(1, "cannot open program %u", open.prog_id);
		}
	}
	if (errno != ENOENT)
		err(1, "cannot list the programs");
}

int main(int argc, char **argv)
{
	(void)argv;
	if (argc > 1) {
		load_control("small_frames", SMALL_FRAME_BYTES, SMALL_FRAME_BYTES);
		load_control("large_main", LARGE_FRAME_BYTES, SMALL_FRAME_BYTES);
		load_control("large_callee", SMALL_FRAME_BYTES, LARGE_FRAME_BYTES);
	}
	/* Something for --region to find. */
	CYCLE_COUNTER_TIC(listing);
	describe_all();
	CYCLE_COUNTER_TOC(listing);
	return 0;
}
