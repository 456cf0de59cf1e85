#include <pthread.h>
#include <unistd.h>

long step(long x);

static void *become(void *path)
{
	execl(path, path, (char *)NULL);
	return NULL;
}

int main(void)
{
	pthread_t thread;
	for (long i = 0; i < 10; i++)
		step(i);
	pthread_create(&thread, NULL, become, "./real");
	pthread_join(thread, NULL);
	return 1;
}
