#include "serve/tui/screen.h"

#include <signal.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/log.h"
#include "serve/tui/scene.h"
#include "serve/tui/terminal.h"

/* So that a long paste leaves the event loop its turns. */
#define MAX_KEYS_AT_ONCE 256

struct screen {
	struct scene scene;
};

int screen_open(const struct output_options *options, struct screen **screen)
{
	int error = terminal_open();

	*screen = NULL;
	if (error)
		return error;
	*screen = alloc_zeroed(1, sizeof(**screen));
	scene_open(options, &(*screen)->scene);
	return 0;
}

void screen_close(struct screen *screen)
{
	if (!screen)
		return;
	terminal_close();
	scene_close(&screen->scene);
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

	for (int key; request == SCREEN_NOTHING && count < MAX_KEYS_AT_ONCE; count++) {
		key = terminal_key();
		if (key == KEY_HANG_UP)
			return SCREEN_QUIT;
		if (key == KEY_NOTHING)
			break;
		request = scene_press(&screen->scene, key);
	}
	if (count && request != SCREEN_QUIT)
		scene_draw(&screen->scene);
	return request;
}

void screen_signal(struct screen *screen, int signal_number)
{
	if (signal_number == SIGTSTP)
		terminal_suspend();
	if (screen->scene.has_profile)
		scene_draw(&screen->scene);
}

void screen_show(struct screen *screen, struct profile *profile)
{
	scene_take(&screen->scene, profile);

	char *message = log_last_held();

	if (message) {
		free(screen->scene.message);
		screen->scene.message = message;
	}
	scene_draw(&screen->scene);
}
