long step(long x)
{
	return x * 3 + 1;
}

long step_again(long x) __attribute__((alias("step")));
long step_weakly(long x) __attribute__((weak, alias("step")));
