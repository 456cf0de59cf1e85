#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

#include "case.h"

static volatile int handled;

OPAQUE void drain(volatile int *left)
{
	while (--*left > 0)
		;
}

static void on_alarm(int number)
{
	volatile int left = 3;

	if (number == SIGALRM && handled < 100) {
		drain(&left);
		handled++;
	}
}

int main(void)
{
	struct itimerval often = { { 0, 500 }, { 0, 500 } };

	signal(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &often, NULL);
	for (int i = 0; i < 200; i++) {
		volatile int left = 40;
		drain(&left);
	}
	while (handled < 100)
		;
	puts("done");
	return 0;
}
