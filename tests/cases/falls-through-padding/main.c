#include <stdio.h>
#include <strings.h>

int main(void)
{
	const char *volatile word = "Probe";
	int equal = 0;
	for (int i = 0; i < 100; i++)
		equal += strcasecmp(word, "pROBE") == 0;
	printf("%d\n", equal);
	return 0;
}
