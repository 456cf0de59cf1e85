// Code in which labels that only a table, a pointer or an exception leads to are also fallen into.
#include <map>
#include <stdexcept>
#include <string>

#define KEEP extern "C" __attribute__((noinline))
#define CASE(n)                                                                                    \
	case n:                                                                                    \
		x = x * ((n) + 3) ^ y;                                                             \
		[[fallthrough]];
#define CASES(n) CASE(n) CASE((n) + 1) CASE((n) + 2) CASE((n) + 3)
#define STEP(name)                                                                                 \
	name:                                                                                      \
	x = x * 5 + (x >> 3);

volatile unsigned sink;

KEEP __attribute__((cold)) void rarely(unsigned x)
{
	sink = x;
}

KEEP void may_throw(unsigned x)
{
	if (x == sink)
		throw std::runtime_error("as asked");
}

KEEP unsigned falls_through(unsigned which, unsigned x, unsigned y)
{
	switch (which) {
		CASES(0)
		CASES(4)
	default:
		break;
	}
	return x;
}

KEEP unsigned has_cold_cases(unsigned which, unsigned x, unsigned y)
{
	switch (which) {
		CASES(0)
	case 4:
		sink = x;
		break;
	case 5:
		rarely(x++);
		[[fallthrough]];
	case 6:
		x ^= y;
		[[fallthrough]];
	case 7:
		rarely(x);
		break;
	default:
		__builtin_unreachable();
	}
	switch (y) {
		CASES(10)
		CASES(14)
	default:
		break;
	}
	return x;
}

KEEP unsigned goes_to_pointers(const unsigned char *program, unsigned x)
{
	static const void *const labels[] = { &&a, &&b, &&c, &&next, &&end };

next:
	goto *labels[*program++];
	STEP(a) STEP(b) STEP(c) goto next;
end:
	return x;
}

KEEP unsigned goes_to_distances(const unsigned char *program, unsigned x)
{
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a label
#define DISTANCE(label) (int)((char *)&&label - (char *)&&end)
	static const int distances[] = { DISTANCE(a), DISTANCE(b), DISTANCE(c), 0 };

next:
	may_throw(x);
	goto *((char *)&&end + distances[*program++]);
	STEP(a) STEP(b) STEP(c) goto next;
end:
	return x;
}

KEEP unsigned stores_labels(const void **labels, unsigned x)
{
	labels[0] = &&a;
	labels[1] = &&b;
	labels[2] = &&c;
	may_throw(x);
	goto *labels[x];
	STEP(a) STEP(b) STEP(c) return x;
}

KEEP unsigned cleans_up(const char *text, unsigned x)
{
	std::map<std::string, std::string> names;

	try {
		std::string first(text), second(first + text);

		may_throw(x);
		names[first] = second + first;
		may_throw(x + 1);
	} catch (const std::logic_error &) {
		x++;
	} catch (...) {
		x--;
	}
	return x + names.size();
}

int main()
{
	return 0;
}
