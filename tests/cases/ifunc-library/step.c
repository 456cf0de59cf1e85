static volatile int prefer_triple = 1;

static long twice(long x)
{
	return x * 2;
}

static long triple(long x)
{
	return x * 3;
}

__attribute__((used)) static long (*pick(void))(long)
{
	return prefer_triple ? triple : twice;
}

long step(long) __attribute__((ifunc("pick")));
