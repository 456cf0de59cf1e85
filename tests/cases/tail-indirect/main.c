#include <stdio.h>

#include "case.h"

extern long (*handlers[])(const char *code, long value);

OPAQUE long op_stop(const char *code, long value)
{
	return value + *code;
}

OPAQUE long op_add(const char *code, long value)
{
	return handlers[(int)code[1]](code + 1, value + 3);
}

OPAQUE long op_double(const char *code, long value)
{
	return handlers[(int)code[1]](code + 1, value * 2);
}

long (*handlers[])(const char *, long) = { op_stop, op_add, op_double };

int main(void)
{
	static const char code[] = { 1, 1, 2, 1, 2, 2, 0 };
	long sum = 0;
	for (long i = 0; i < 100; i++)
		sum += op_add(code, i);
	printf("%ld\n", sum);
	return 0;
}
