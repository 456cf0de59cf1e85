/* For the tests of install.h: a running tests/targets/busy.c, and runs that count its hooks. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "engine/patch/guardian.h"
#include "engine/patch/install.h"

#define EXPECT(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))
#define EXPECT_ERROR(call, error) expect_error(__FILE__, __LINE__, (call), (error))
#define EXPECT_OK(call) EXPECT_ERROR(call, 0)
#define EXPECT_ANSWER(text, ...) expect_text(__FILE__, __LINE__, ask(__VA_ARGS__), (text))

_Noreturn void give_up(const char *file, int line, const char *what);
void expect_error(const char *file, int line, int error, int expected);
void expect_text(const char *file, int line, const char *text, const char *expected);

extern int target; /* its pid */

/* A file beside this program. Allocated. */
char *beside(const char *name);
void start_target(int threads);
/* Checks that it ends of its own accord, and well. */
void end_target(void);
void tell(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Valid until the next. */
const char *hear(void);
#define ask(...) (tell(__VA_ARGS__), hear())

/* What /proc says, and not pmbpf. */
long status_number(const char *key);
size_t count_descriptors(void);
size_t count_mappings(const char *text);
/* Until every thread is in that state of proc(5). */
void await_state(char letter);
#define await_sleep() await_state('S')
bool code_is_intact(int pid);

enum {
	COUNTS_TICK,
	COUNTS_OTHER
};

struct run {
	struct modules modules;
	struct patches patches;
	struct hook_files files;
	volatile uint64_t *counts; /* by the sites' `function` */
	struct install_result result;
	struct guardian *guardian;
	size_t refusals, fresh_starts;
	int signal_in_stop; /* is sent to the target while it is stopped */
};

/* With the target's modules, and no patches. */
void run_open(struct run *run);
void run_scan(struct run *run);
void run_close(struct run *run);
/* The function's address in the target. */
uint64_t run_address(struct run *run, const char *name);
/* Hooks its entry, and with `all` every instruction that has a window. */
void run_want(struct run *run, const char *name, uint32_t counter, bool all);
/* The entries and returns of that many of the C library's functions. */
void run_want_library(struct run *run, size_t functions);
/* Those bytes of it, with a hook at the first. */
void run_want_bytes(struct run *run, const char *name, unsigned start, unsigned end);
/* tick()'s entry, and all of the mix_*() functions. */
void run_want_usual(struct run *run);
void run_want_nothing(struct run *run);
int run_install_in(struct run *run, struct tracee *tracee);
int run_install(struct run *run);
int run_uninstall(struct run *run);
/* That calls of tick() are counted exactly. */
void expect_counting(struct run *run);
/* A whole run with the usual patches. */
void attach_and_detach(void);
/* The same, with expect_counting() in between. */
void count_once(void);
