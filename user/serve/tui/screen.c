#include "serve/tui/screen.h"

#include <signal.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/log.h"
#include "serve/tui/draw.h"
#include "serve/tui/keys.h"
#include "serve/tui/terminal.h"

/* So that a long paste leaves the event loop its turns. */
#define MAX_KEYS_AT_ONCE 256

int screen_open(const struct output_options *options, struct screen **screen)
{
	int error = terminal_open();

	*screen = NULL;
	if (error)
		return error;
	*screen = alloc_zeroed(1, sizeof(**screen));
	state_open(options, *screen);
	return 0;
}

void screen_close(struct screen *screen)
{
	if (!screen)
		return;
	terminal_close();
	state_close(screen);
	free(screen);
}

int screen_fd(const struct screen *screen)
{
	(void)screen;
	return terminal_fd();
}

enum screen_request screen_read_keys(struct screen *screen)
{
	enum screen_request request = SCREEN_NOTHING;
	size_t count = 0;

	for (; request == SCREEN_NOTHING && count < MAX_KEYS_AT_ONCE; count++) {
		bool is_command = screen->prompt == PROMPT_NONE;
		int key = terminal_key();

		if (key == KEY_HANG_UP || (is_command && key == 'q'))
			return SCREEN_QUIT;
		if (key == KEY_NOTHING)
			break;
		if (is_command && (key == 's' || key == ' ' || key == 'r'))
			request = key == 'r' ? SCREEN_RESET : SCREEN_SWITCH;
		keys_press(screen, key);
	}
	if (count)
		draw_screen(screen);
	return request;
}

void screen_signal(struct screen *screen, int signal_number)
{
	if (signal_number == SIGTSTP)
		terminal_suspend();
	if (screen->has_profile)
		draw_screen(screen);
}

void screen_show(struct screen *screen, struct profile *profile)
{
	state_take(screen, profile);

	char *message = log_last_held();

	if (message) {
		free(screen->message);
		screen->message = message;
	}
	draw_screen(screen);
}
