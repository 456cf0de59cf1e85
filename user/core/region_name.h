/* What a region without a label is called, from inside the program and from outside. */
#pragma once

/*
 * The function's name: the end of a C++ compiler's signature, from after its return type. A C
 * function's name is returned whole. Safe in a signal handler.
 */
const char *region_name_of_function(const char *signature);
