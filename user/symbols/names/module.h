/* The MODULE of a spec: a path, a file name, a soname, a short name, or a glob of these. */
#pragma once

#include "symbols/elf/image.h"

enum module_fit {
	MODULE_OTHER,
	MODULE_WITH_LIB, /* only with "lib" before it, as `sqlite3` names libsqlite3.so.0 */
	MODULE_NAMED,
};

enum module_fit module_fit(const char *module, const struct image *image);
