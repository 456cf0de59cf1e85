long scale(long x), scale_v1(long x);

__asm__(".symver scale_v1, scale@V1");

long step(long x)
{
	return scale(x) + scale_v1(x);
}
