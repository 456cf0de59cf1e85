/* A dynamic loader that is run as a command: `ld.so [OPTION]... PROGRAM [ARGUMENT]...`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether the file is the dynamic loader of glibc or musl. */
bool loader_is(const char *path);

/* The path of the program that its command line names; NULL if there is none. */
const char *loader_program(char *const *command, size_t count);
