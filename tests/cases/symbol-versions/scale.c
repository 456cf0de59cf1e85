long scale_old(long x)
{
	return x * 2;
}

long scale_new(long x)
{
	return x * 3;
}

__asm__(".symver scale_old, scale@V1");
__asm__(".symver scale_new, scale@@V2");
