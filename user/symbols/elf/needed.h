/* Predicts the files that the dynamic loader will map for a program, without running anything. */
#pragma once

#include "symbols/elf/image.h"

/*
 * Opens the program's interpreter and libraries, in load order, as the loader would find them in
 * this process's environment. A library that is missing or unreadable is left out. The caller
 * closes the images and frees the array.
 */
void needed_open(struct image *program, struct image ***libraries, size_t *count);
