/* Calls one function of a very large library once. Result: the time of that call. */
#include "bench.h"

/* As in llvm-c/Core.h, which would take a far larger package. */
struct LLVMOpaqueContext *LLVMContextCreate(void);

int main(void)
{
	bench_begin();

	double start_ns = now_ns();

	if (!LLVMContextCreate())
		return 1;
	bench_end(now_ns() - start_ns);
	return 0;
}
