/*
 * Named regions of source code, with LibCycle's interface. Link with -lpmbpf.
 *
 *     CYCLE_COUNTER_TIC(parse);    opens the region `:parse`; without a name, the function's own
 *     CYCLE_COUNTER_TOC(parse);    closes it
 *     CYCLE_COUNTER_DOWN(parse);   switches its counter off
 *     CYCLE_COUNTER_UP(parse);     and on again
 *     display_cycle_counters();    prints the table to standard error, also in a signal handler
 *
 * The program counts if CYCLE_COUNTERS_ is `y` or a number from 1, and then saves a profile at exit
 * if PMBPF_OUTPUT names a file. `pmbpf --region` measures regions from outside, without either.
 *
 * Define PMBPF_DISABLE to compile it all out. Names that end in `_` are not for direct use.
 */
#ifndef PMBPF_CYCLE_COUNTER_H
#define PMBPF_CYCLE_COUNTER_H

/* The macros are statements, so that they can follow an `if` or a label, yet may come first. */
#ifdef __cplusplus
#define PMBPF_ALLOW_DECLARATIONS_
#define PMBPF_FUNCTION_ __PRETTY_FUNCTION__
#else
#define PMBPF_ALLOW_DECLARATIONS_                                                                  \
	_Pragma("GCC diagnostic ignored \"-Wdeclaration-after-statement\"")
#define PMBPF_FUNCTION_ __extension__ __func__
#endif

#ifdef PMBPF_DISABLE

#define PMBPF_NOTHING_                                                                             \
	do {                                                                                       \
		PMBPF_ALLOW_DECLARATIONS_                                                          \
	} while (0)
#define CYCLE_COUNTER_TIC(name) PMBPF_NOTHING_
#define CYCLE_COUNTER_TOC(name) PMBPF_NOTHING_
#define CYCLE_COUNTER_DOWN(name) PMBPF_NOTHING_
#define CYCLE_COUNTER_UP(name) PMBPF_NOTHING_

static __inline__ void display_cycle_counters(void)
{
}

#else

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

void display_cycle_counters(void);

/* One use of a macro. `region` starts as NULL, and is the library's. */
struct pmbpf_site_ {
	void *region;
	const char *label, *function, *file;
	long line;
};

/* It saves a jump, and no first call has the dynamic loader's work in it. */
#ifdef __clang__
#define PMBPF_DIRECT_
#else
#define PMBPF_DIRECT_ __attribute__((__noplt__))
#endif

extern int pmbpf_may_count_;
void pmbpf_tic_(struct pmbpf_site_ *site) PMBPF_DIRECT_;
void pmbpf_toc_(struct pmbpf_site_ *site) PMBPF_DIRECT_;
void pmbpf_down_(struct pmbpf_site_ *site);
void pmbpf_up_(struct pmbpf_site_ *site);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#if defined(__cplusplus) && __cplusplus >= 201103L
#define PMBPF_NULL_ nullptr
#else
#define PMBPF_NULL_ 0
#endif

#ifdef __aarch64__
#define PMBPF_ADDRESS_ "S"
#define PMBPF_STRINGS_ "%0, %1"
#else
#define PMBPF_ADDRESS_ "i"
#define PMBPF_STRINGS_ "%c0, %c1"
#endif

/* clang-format off */

/* "?" puts it in the code's section group, so that it goes when a copy of an inline function does. */
#define PMBPF_NOTE_(owner, type, contents) \
	".pushsection .note." owner ", \"?\", \"note\"\n" \
	".balign 4\n" \
	".4byte 7703f - 7702f, 7705f - 7704f, " type "\n" \
	"7702: .asciz \"" owner "\"\n" \
	"7703: .balign 4\n" \
	"7704: " contents "\n" \
	"7705: .balign 4\n" \
	".popsection\n"

/*
 * A USDT marker, on the shortest no-op: kernels rewrite a longer one into a call. The format has no
 * room for the function, the file and the line, so those go into a second note.
 */
#define PMBPF_MARK_(before, name) \
	__asm__ __volatile__( \
		before "7701: nop\n" \
		PMBPF_NOTE_("stapsdt", "3", \
			".8byte 7701b, _.stapsdt.base, 0\n" \
			".asciz \"pmbpf\", \"" name "\", \"\"") \
		PMBPF_NOTE_("pmbpf", "0x706d", ".8byte 7701b, " PMBPF_STRINGS_ ", %c2") \
		".ifndef _.stapsdt.base\n" \
		".pushsection .stapsdt.base, \"aG\", \"progbits\", .stapsdt.base, comdat\n" \
		".weak _.stapsdt.base\n" \
		".hidden _.stapsdt.base\n" \
		"_.stapsdt.base: .space 1\n" \
		".size _.stapsdt.base, 1\n" \
		".popsection\n" \
		".endif" \
		: : PMBPF_ADDRESS_(PMBPF_FUNCTION_), PMBPF_ADDRESS_(__FILE__), "i"(__LINE__) : "memory")

#define PMBPF_CALL_(action, label) \
	if (__builtin_expect(__atomic_load_n(&pmbpf_may_count_, __ATOMIC_RELAXED), 0)) { \
		static struct pmbpf_site_ pmbpf_here_ = { \
			PMBPF_NULL_, label, PMBPF_FUNCTION_, __FILE__, __LINE__ }; \
		action(&pmbpf_here_); \
	}

/*
 * The markers lie inside the calls. None may be a function's first instruction, which is needed for
 * the function's own probe: hence the no-op before TOC's.
 */
#define CYCLE_COUNTER_TIC(name) \
	do { \
		PMBPF_ALLOW_DECLARATIONS_ \
		PMBPF_CALL_(pmbpf_tic_, #name) \
		PMBPF_MARK_("", "tic_" #name); \
	} while (0)
#define CYCLE_COUNTER_TOC(name) \
	do { \
		PMBPF_ALLOW_DECLARATIONS_ \
		PMBPF_MARK_("nop\n", "toc_" #name); \
		PMBPF_CALL_(pmbpf_toc_, #name) \
	} while (0)
#define CYCLE_COUNTER_DOWN(name) \
	do { \
		PMBPF_ALLOW_DECLARATIONS_ \
		PMBPF_CALL_(pmbpf_down_, #name) \
		PMBPF_MARK_("", "down_" #name); \
	} while (0)
#define CYCLE_COUNTER_UP(name) \
	do { \
		PMBPF_ALLOW_DECLARATIONS_ \
		PMBPF_CALL_(pmbpf_up_, #name) \
		PMBPF_MARK_("", "up_" #name); \
	} while (0)

/* clang-format on */

#endif
#endif
