#include <unistd.h>

#include "case.h"

OPAQUE long become(const char *path)
{
	return kept(execl(path, path, (char *)NULL));
}

int main(void)
{
	return become("./real");
}
