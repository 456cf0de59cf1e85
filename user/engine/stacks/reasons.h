/* The reasons for waits: what the kernel side needs to tell them, and their words. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "waits.h"

/* Fills `syscall_waits` of bpf/wait_reason.h. */
void reasons_of_syscalls(volatile uint8_t table[MAX_SYSCALLS]);
/* Why a goroutine with that stack, innermost first, was suspended. */
enum wait_reason reason_of_goroutine(const char *const *names, size_t depth);
const char *reason_name(enum wait_reason reason);
