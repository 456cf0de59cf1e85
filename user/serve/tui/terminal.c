#include "serve/tui/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <curses.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/rights.h"
#include "core/system.h"
#include "core/text.h"
#include "core/writer.h"

/* Last, because it makes a macro of every capability's name, such as `columns`. */
#include <term.h>

#define ESCAPE_DELAY_MS 25
#define ALERT_PAIR 1
#define REDRAW_KEY '\f' /* Ctrl-L */
#define PIPE_BYTES (1 << 20)
/* More than a cell of a frame takes on average, with its share of the escape codes. */
#define CELL_BYTES 16
#define LAST_WRITE_NS (500 * NS_PER_MS)

/*
 * ncurses waits for a terminal that has stopped reading, both to write and to set its modes. So it
 * draws into a pipe, a writer passes that on, and the modes are set here.
 *
 * Static, for the handler of fatal signals.
 */
static struct {
	FILE *device; /* non-blocking, and not shared */
	FILE *drawing;
	int drawn_fd;
	size_t most_cells; /* of a frame that fits the pipe */
	struct writer *writer;
	SCREEN *curses;
	bool is_up;
	struct termios modes; /* the shell's */
	char exit_codes[256]; /* the codes that take the screen down */
} tty;

static void send_drawing(void)
{
	int size = 0;

	if (ioctl(tty.drawn_fd, FIONREAD, &size) || size <= 0)
		return;
	char *bytes = alloc_zeroed((size_t)size, 1);
	ssize_t length = read(tty.drawn_fd, bytes, (size_t)size);

	writer_send_now(tty.writer, bytes, length > 0 ? (size_t)length : 0);
}

/* The shell may have taken the terminal already, if Ctrl-Z stopped a parent such as sudo. */
static void set_modes(const struct termios *modes)
{
	sigset_t stop, previous;

	sigemptyset(&stop);
	sigaddset(&stop, SIGTTOU);
	pthread_sigmask(SIG_BLOCK, &stop, &previous);
	tcsetattr(fileno(tty.device), TCSANOW, modes);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

/* As cbreak() and noecho() would. Ctrl-S is off too: it would only make the screen seem dead. */
static void set_screen_modes(void)
{
	struct termios modes = tty.modes;

	modes.c_lflag = (modes.c_lflag & ~(tcflag_t)(ICANON | ECHO | ECHONL)) | ISIG;
	modes.c_iflag &= ~(tcflag_t)(ICRNL | INLCR | IGNCR | IXON);
	modes.c_oflag &= ~(tcflag_t)(ONLCR | OCRNL | TABDLY);
	modes.c_cc[VMIN] = 1;
	modes.c_cc[VTIME] = 0;
	set_modes(&modes);
}

/* endwin(), with only the calls that a signal handler may make. */
static void abandon_screen(void)
{
	if (!tty.is_up)
		return;
	tty.is_up = false;
	set_modes(&tty.modes);
	if (write(fileno(tty.device), tty.exit_codes, strlen(tty.exit_codes)) >= 0)
		log_spill(fileno(tty.device));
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

/* Before any file is mapped, so that the handler for those passes other bus errors on to this. */
static void catch_fatal_signals(void)
{
	static const int fatal[] = { SIGSEGV, SIGBUS,  SIGILL,  SIGFPE,    SIGABRT, SIGSYS, SIGTRAP,
				     SIGALRM, SIGXCPU, SIGPROF, SIGVTALRM, SIGIO,   SIGPWR };
	struct sigaction action = { .sa_handler = on_fatal_signal, .sa_flags = SA_RESETHAND }, old;

	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
		if (sigaction(fatal[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			sigaction(fatal[i], &action, NULL);
	}
	at_quick_exit(abandon_screen);
}

static int check_type(void)
{
	const char *type = getenv("TERM");
	int status;

	/* TERMINFO and HOME lead to the user's files. */
	rights_enter();
	bool is_known = type && setupterm(type, fileno(tty.device), &status) == OK;

	rights_leave();
	if (!is_known)
		return log_error(ENOTTY,
				 "--live does not know the terminal type '%s'; try TERM=xterm",
				 type ? type : "");

	const char *const codes[] = { exit_attribute_mode, cursor_normal, keypad_local,
				      exit_ca_mode };
	bool moves_cursor = cursor_address != NULL;

	/* `$` starts a delay, which is for tputs() and not for the terminal. */
	for (size_t i = 0, used = 0; i < ARRAY_SIZE(codes); i++, used = strlen(tty.exit_codes)) {
		if (codes[i])
			snprintf(tty.exit_codes + used, sizeof(tty.exit_codes) - used, "%.*s",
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

static int open_pipe(void)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return log_error(errno, "cannot set up the screen: %s", strerror(errno));
	fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
	tty.most_cells = (size_t)fcntl(ends[0], F_GETPIPE_SZ) / CELL_BYTES;
	tty.drawn_fd = ends[0];
	tty.drawing = fdopen(ends[1], "w");
	if (!tty.drawing)
		alloc_fail();
	return 0;
}

int terminal_open(void)
{
	tty.device = fopen("/dev/tty", "r+e");

	int error = tty.device
			    ? check_type()
			    : log_error(ENOTTY, "--live needs a terminal, and there is none; use "
						"`ssh -t`, or -i 1 for a table every second");

	if (!error)
		error = open_pipe();
	if (error) {
		terminal_close();
		return error;
	}
	/* Another reader may take a key between poll() and read(). */
	fcntl(fileno(tty.device), F_SETFL, O_NONBLOCK);
	tty.writer = writer_open(fileno(tty.device), NULL, NULL);
	catch_fatal_signals();
	return 0;
}

/* Not after a hang-up, which terminal_key() has yet to tell of. */
static bool is_in_background(void)
{
	pid_t group = tcgetpgrp(fileno(tty.device));

	return group > 0 && group != getpgrp();
}

static bool start_curses(void)
{
	const char *no_colour = getenv("NO_COLOR");

	/* Reports are UTF-8 whatever the user's locale, which is often unset under sudo. */
	setlocale(LC_CTYPE, "C.UTF-8");
	/* Else ncurses takes it over, and ignores it while drawing, which discards a pending one.
	 */
	signal(SIGTSTP, on_stop_signal);
	rights_enter();
	tty.curses = newterm(NULL, tty.drawing, tty.device);
	rights_leave();
	if (!tty.curses)
		return false;
	noecho();
	nodelay(stdscr, TRUE);
	typeahead(-1);
	set_escdelay(ESCAPE_DELAY_MS);
	if (!(no_colour && *no_colour) && has_colors() && start_color() == OK &&
	    use_default_colors() == OK)
		init_pair(ALERT_PAIR, COLOR_YELLOW, -1);
	return true;
}

static bool bring_up(void)
{
	tcgetattr(fileno(tty.device), &tty.modes);
	if (!tty.curses && !start_curses())
		return false;
	set_screen_modes();
	keypad(stdscr, TRUE);
	tty.is_up = true;
	log_hold(isatty(STDERR_FILENO));
	return true;
}

static void take_down(void)
{
	if (!tty.is_up)
		return;
	endwin();
	send_drawing();
	set_modes(&tty.modes);
	tty.is_up = false;
	log_hold(false);
}

void terminal_close(void)
{
	take_down();
	if (tty.curses)
		delscreen(tty.curses);
	/* Nothing else waits for it, if the report and the messages go elsewhere. */
	if (tty.writer)
		writer_wait(tty.writer, LAST_WRITE_NS);
	writer_close(tty.writer);
	if (tty.device)
		fclose(tty.device);
	if (tty.drawing) {
		fclose(tty.drawing);
		close(tty.drawn_fd);
	}
	tty.curses = NULL;
	tty.writer = NULL;
	tty.device = tty.drawing = NULL;
}

void terminal_suspend(void)
{
	sigset_t stop, previous;

	take_down();
	writer_wait(tty.writer, LAST_WRITE_NS);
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
	struct winsize window = { 0 };

	if (is_in_background()) {
		take_down();
		return false;
	}
	/* A terminal that has stopped reading misses a frame, and holds nothing up. */
	if (writer_backlog(tty.writer) || (!tty.is_up && !bring_up()))
		return false;
	if (ioctl(fileno(tty.device), TIOCGWINSZ, &window) == 0 && window.ws_col)
		window.ws_row = (unsigned short)MIN(window.ws_row, tty.most_cells / window.ws_col);
	if (window.ws_row && window.ws_col && is_term_resized(window.ws_row, window.ws_col)) {
		resize_term(window.ws_row, window.ws_col);
		clearok(curscr, TRUE);
	}
	*size = (struct terminal_size){ (size_t)getmaxy(stdscr), (size_t)getmaxx(stdscr) };
	erase();
	return true;
}

void terminal_put(size_t line, size_t column, enum attribute attribute, const char *text)
{
	static const attr_t attributes[] = {
		[ATTR_PLAIN] = A_NORMAL,
		[ATTR_BOLD] = A_BOLD,
		[ATTR_DIM] = A_DIM,
		[ATTR_REVERSE] = A_REVERSE,
		[ATTR_SORTED] = A_BOLD | A_UNDERLINE,
		[ATTR_ALERT] = A_BOLD | COLOR_PAIR(ALERT_PAIR),
	};
	size_t width = (size_t)getmaxx(stdscr);

	if (line >= (size_t)getmaxy(stdscr) || column >= width)
		return;
	attrset(attributes[attribute]);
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
		set_screen_modes();
		clearok(curscr, TRUE);
	}
	refresh();
	curs_set(0);
	send_drawing();
}

int terminal_fd(void)
{
	return tty.is_up ? fileno(tty.device) : -1;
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
