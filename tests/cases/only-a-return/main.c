#include <stdio.h>

void nothing(void);

int main(void)
{
	for (int i = 0; i < 1000; i++)
		nothing();
	puts("done");
	return 0;
}
