#include "serve/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <curses.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/text.h"

/* Last, because it makes a macro of every capability's name, such as `columns`. */
#include <term.h>

#define ESCAPE_DELAY_MS 25
#define ALERT_PAIR 1
#define REDRAW_KEY '\f' /* Ctrl-L */

/* Static, for the handler of fatal signals. */
static struct {
	FILE *in, *out;
	SCREEN *curses;
	bool is_up;
	struct termios modes; /* the shell's */
	char farewell[256];   /* the codes that take the screen down */
	int held_fd, stderr_fd;
	off_t seen_bytes; /* of what is held */
} tty = { .held_fd = -1, .stderr_fd = -1 };

static void hold_messages(void)
{
	if (!isatty(STDERR_FILENO))
		return;
	tty.held_fd = memfd_create("messages", MFD_CLOEXEC);
	if (tty.held_fd < 0)
		return;
	tty.stderr_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (tty.stderr_fd >= 0)
		dup2(tty.held_fd, STDERR_FILENO);
}

static void release_messages(void)
{
	char bytes[4096];
	ssize_t length;

	if (tty.stderr_fd >= 0) {
		dup2(tty.stderr_fd, STDERR_FILENO);
		close(tty.stderr_fd);
	}
	if (tty.held_fd >= 0) {
		lseek(tty.held_fd, 0, SEEK_SET);
		do
			length = read(tty.held_fd, bytes, sizeof(bytes));
		while (length > 0 && write(STDERR_FILENO, bytes, (size_t)length) == length);
		close(tty.held_fd);
	}
	tty.held_fd = tty.stderr_fd = -1;
	tty.seen_bytes = 0;
}

char *terminal_new_message(void)
{
	char tail[1024];
	off_t end = tty.held_fd < 0 ? 0 : lseek(tty.held_fd, 0, SEEK_CUR);
	off_t size = MIN(end - tty.seen_bytes, (off_t)sizeof(tail));

	tty.seen_bytes = end;
	if (size <= 0 || pread(tty.held_fd, tail, (size_t)size, end - size) != size)
		return NULL;
	tail[size - 1] = '\0';

	const char *line_end = strrchr(tail, '\n');

	return text_escape(line_end ? line_end + 1 : tail);
}

/* endwin(), with only the calls that a signal handler may make. */
static void abandon_screen(void)
{
	if (!tty.is_up)
		return;
	tty.is_up = false;
	if (write(fileno(tty.out), tty.farewell, strlen(tty.farewell)) >= 0)
		tcsetattr(fileno(tty.out), TCSANOW, &tty.modes);
	release_messages();
}

static void on_fatal_signal(int number)
{
	abandon_screen();
	raise(number);
}

static void on_stop_signal(int number)
{
	(void)number;
}

static void catch_signals(void)
{
	static const int fatal[] = {
		SIGSEGV, SIGBUS,  SIGILL,  SIGFPE,  SIGABRT,   SIGSYS, SIGTRAP,
		SIGALRM, SIGXCPU, SIGXFSZ, SIGPROF, SIGVTALRM, SIGIO,  SIGPWR
	};
	struct sigaction action = { .sa_handler = on_fatal_signal, .sa_flags = SA_RESETHAND }, old;

	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
		if (sigaction(fatal[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			sigaction(fatal[i], &action, NULL);
	}
	at_quick_exit(abandon_screen);
	/* Else ncurses takes it over, and ignores it while drawing, which discards a pending one.
	 */
	signal(SIGTSTP, on_stop_signal);
}

static int check_type(void)
{
	const char *type = getenv("TERM");
	int status;

	if (!type || setupterm(type, fileno(tty.out), &status) != OK)
		return log_error(ENOTTY,
				 "--live does not know the terminal type '%s'; try TERM=xterm",
				 type ? type : "");

	const char *const codes[] = { exit_attribute_mode, cursor_normal, keypad_local,
				      exit_ca_mode };
	bool moves_cursor = cursor_address != NULL;

	/* `$` starts a delay, which is for tputs() and not for the terminal. */
	for (size_t i = 0, used = 0; i < ARRAY_SIZE(codes); i++, used = strlen(tty.farewell)) {
		if (codes[i])
			snprintf(tty.farewell + used, sizeof(tty.farewell) - used, "%.*s",
				 (int)strcspn(codes[i], "$"), codes[i]);
	}
	del_curterm(cur_term);
	if (moves_cursor)
		return 0;
	return log_error(ENOTTY,
			 "--live cannot draw on a terminal of type '%s'; -i 1 prints a table every "
			 "second instead",
			 type);
}

int terminal_open(void)
{
	tty.in = fopen("/dev/tty", "re");
	tty.out = tty.in ? fopen("/dev/tty", "we") : NULL;

	int error = tty.out ? check_type()
			    : log_error(ENOTTY, "--live needs a terminal, and there is none; use "
						"`ssh -t`, or -i 1 for a table every second");

	if (error) {
		terminal_close();
		return error;
	}
	/* Another reader may take a key between poll() and read(). */
	fcntl(fileno(tty.in), F_SETFL, O_NONBLOCK);
	return 0;
}

/* Not after a hang-up, which terminal_key() has yet to tell of. */
static bool is_in_background(void)
{
	pid_t group = tcgetpgrp(fileno(tty.out));

	return group > 0 && group != getpgrp();
}

static bool start_curses(void)
{
	const char *no_colour = getenv("NO_COLOR");

	/* Reports are UTF-8 whatever the user's locale, which is often unset under sudo. */
	setlocale(LC_CTYPE, "C.UTF-8");
	catch_signals();
	tty.curses = newterm(NULL, tty.out, tty.in);
	if (!tty.curses)
		return false;
	cbreak();
	noecho();
	nodelay(stdscr, TRUE);
	typeahead(-1);
	set_escdelay(ESCAPE_DELAY_MS);
	if (!(no_colour && *no_colour) && has_colors() && start_color() == OK &&
	    use_default_colors() == OK)
		init_pair(ALERT_PAIR, COLOR_YELLOW, -1);

	/* Ctrl-S would hold up the next write, and with it the event loop. */
	struct termios modes;

	if (tcgetattr(fileno(tty.out), &modes) == 0) {
		modes.c_iflag &= ~(tcflag_t)IXON;
		tcsetattr(fileno(tty.out), TCSANOW, &modes);
	}
	def_prog_mode();
	return true;
}

static bool bring_up(void)
{
	tcgetattr(fileno(tty.out), &tty.modes);
	if (!tty.curses && !start_curses())
		return false;
	keypad(stdscr, TRUE);
	tty.is_up = true;
	hold_messages();
	return true;
}

static void take_down(void)
{
	sigset_t stop, previous;

	if (!tty.is_up)
		return;
	/* The shell may have taken the terminal already, if Ctrl-Z stopped a parent such as sudo.
	 */
	sigemptyset(&stop);
	sigaddset(&stop, SIGTTOU);
	pthread_sigmask(SIG_BLOCK, &stop, &previous);
	endwin();
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	tty.is_up = false;
	release_messages();
}

void terminal_close(void)
{
	take_down();
	if (tty.curses)
		delscreen(tty.curses);
	if (tty.in)
		fclose(tty.in);
	if (tty.out)
		fclose(tty.out);
	tty.curses = NULL;
	tty.in = tty.out = NULL;
}

void terminal_suspend(void)
{
	sigset_t stop, previous;

	take_down();
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	signal(SIGTSTP, SIG_DFL);
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &stop, &previous);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	signal(SIGTSTP, on_stop_signal);
}

bool terminal_begin(struct terminal_size *size)
{
	struct pollfd room = { .fd = fileno(tty.out), .events = POLLOUT };
	struct winsize window;

	if (is_in_background()) {
		take_down();
		return false;
	}
	/* A terminal that has stopped reading misses a frame, and holds nothing up. */
	if (poll(&room, 1, 0) != 1 || room.revents != POLLOUT || (!tty.is_up && !bring_up()))
		return false;
	if (ioctl(room.fd, TIOCGWINSZ, &window) == 0 && window.ws_row && window.ws_col &&
	    is_term_resized(window.ws_row, window.ws_col)) {
		resize_term(window.ws_row, window.ws_col);
		clearok(curscr, TRUE);
	}
	*size = (struct terminal_size){ (size_t)getmaxy(stdscr), (size_t)getmaxx(stdscr) };
	erase();
	return true;
}

void terminal_put(size_t line, size_t column, enum ink ink, const char *text)
{
	static const attr_t attributes[] = {
		[INK_PLAIN] = A_NORMAL,
		[INK_BOLD] = A_BOLD,
		[INK_DIM] = A_DIM,
		[INK_REVERSE] = A_REVERSE,
		[INK_SORTED] = A_BOLD | A_UNDERLINE,
		[INK_ALERT] = A_BOLD | COLOR_PAIR(ALERT_PAIR),
	};
	size_t width = (size_t)getmaxx(stdscr);

	if (line >= (size_t)getmaxy(stdscr) || column >= width)
		return;
	attrset(attributes[ink]);
	mvaddnstr((int)line, (int)column, text, (int)text_head(text, width - column));
}

static bool has_launched(void)
{
	siginfo_t child;

	return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
}

void terminal_end(void)
{
	if (has_launched() && !isendwin()) {
		reset_prog_mode();
		clearok(curscr, TRUE);
	}
	refresh();
	curs_set(0);
}

int terminal_fd(void)
{
	return tty.is_up ? fileno(tty.in) : -1;
}

int terminal_key(void)
{
	struct pollfd keys = { .fd = terminal_fd(), .events = POLLIN };

	if (poll(&keys, 1, 0) == 1 && (keys.revents & (POLLHUP | POLLERR)))
		return KEY_HANG_UP;
	if (is_in_background())
		take_down();

	int key = tty.is_up ? getch() : ERR;

	if (key == REDRAW_KEY)
		clearok(curscr, TRUE);
	return key == ERR ? KEY_NOTHING : key;
}
