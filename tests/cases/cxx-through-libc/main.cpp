#include <cstdio>
#include <cstdlib>

static int compare(const void *left, const void *right)
{
	int a = *static_cast<const int *>(left), b = *static_cast<const int *>(right);
	if (a == b)
		throw a;
	return a - b;
}

int main()
{
	/* Through a pointer, since compilers may assume that qsort does not throw. */
	void (*volatile sort)(void *, size_t, size_t, int (*)(const void *, const void *)) = qsort;
	int caught = 0;
	for (int i = 0; i < 20; i++) {
		int pair[] = { 1, i % 2 };
		try {
			sort(pair, 2, sizeof *pair, compare);
		} catch (int) {
			caught++;
		}
	}
	std::printf("%d\n", caught);
}
