/*
 * The controlling terminal, under ncurses. While the screen is up, pmbpf's messages to it are held
 * back, and a fatal signal puts it back as it was. One that stops reading only misses frames. There
 * is only one.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define KEY_NOTHING (-1)
#define KEY_HANG_UP (-2)

enum attribute {
	ATTR_PLAIN,
	ATTR_BOLD,
	ATTR_DIM,
	ATTR_REVERSE,
	ATTR_SORTED,
	ATTR_ALERT,
};

struct terminal_size {
	size_t lines, columns;
};

/* Checks that there is one, and that it can show a screen. */
int terminal_open(void);
void terminal_close(void);

/* Starts a frame, with the screen up and blank. Returns false if nothing can be drawn now. */
bool terminal_begin(struct terminal_size *size);
/* Takes escaped text (see core/text.h), and cuts it at the window's edge. */
void terminal_put(size_t line, size_t column, enum attribute attribute, const char *text);
/* Shows it. After Ctrl-L, or beside a launched program, it paints over whatever else is there. */
void terminal_end(void);

/* -1 unless the screen is up. */
int terminal_fd(void);
/* A byte, one of ncurses's KEY_ codes, or one of the two above. */
int terminal_key(void);
/* Stops the process as Ctrl-Z would, and returns once it continues. */
void terminal_suspend(void);
