/* The BPF program that puts a `struct returns_note` before each sample that needs one. */
#pragma once

#include <stddef.h>

struct returns;

/* NULL if the kernel will not have it. */
struct returns *returns_open(void);
void returns_close(struct returns *returns);

/* To attach to each sampling event. */
int returns_program(const struct returns *returns);
/* `fd` is a PERF_COUNT_SW_BPF_OUTPUT event that shares its ring with that CPU's samples. */
int returns_use_ring(struct returns *returns, size_t cpu, int fd);
