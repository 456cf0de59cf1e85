long left(long x), right(long x);

long step(long x)
{
	return left(x) + (x & 1 ? right(x) : 0);
}
