#pragma once

/* Takes two instructions a round. */
static inline void spin(unsigned long rounds)
{
#ifdef __aarch64__
	__asm__ volatile("1: subs %0, %0, 1\n b.ne 1b" : "+r"(rounds) : : "cc");
#else
	__asm__ volatile("1: dec %0\n jnz 1b" : "+r"(rounds) : : "cc");
#endif
}
