long far_step(long x);

long step(long x)
{
	return far_step(x + 1);
}
