// Built twice into one program, so that the linker must drop one copy of each inline function.
#include <pmbpf/cycle_counter.h>

template <typename T> __attribute__((noinline)) T twice(T value)
{
	CYCLE_COUNTER_TIC();
	value += value;
	CYCLE_COUNTER_TOC();
	return value;
}

struct Cat {
	__attribute__((noinline)) const char *speak()
	{
		CYCLE_COUNTER_TIC();
		CYCLE_COUNTER_TOC();
		return "";
	}
};

struct Dog {
	void speak()
	{
		CYCLE_COUNTER_TIC();
		CYCLE_COUNTER_TIC(bark);
		CYCLE_COUNTER_TOC(bark);
		CYCLE_COUNTER_TOC();
	}
};

static int use_all()
{
	Dog().speak();
	Dog().speak();
	return twice(0) + static_cast<int>(twice(0.0)) + *Cat().speak();
}

int other();

#ifdef OTHER
int other()
{
	return use_all();
}
#else
int main()
{
	int status = use_all() + other();

	display_cycle_counters();
	return status;
}
#endif
