#include "core/width.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#define GREATEST_WIDTH 10000

size_t width_of_output(int fd)
{
	const char *variable = getenv("COLUMNS");
	char *end = NULL;
	long width = variable ? strtol(variable, &end, 10) : 0;
	struct winsize window;

	if (width <= 0 || width > GREATEST_WIDTH || *end)
		width = ioctl(fd, TIOCGWINSZ, &window) == 0 ? window.ws_col : 0;
	return width ? (size_t)MAX(width, LEAST_WIDTH) : USUAL_WIDTH;
}
