/* C++ names of several kinds. Each function is called a different power of two times. */
#include "case.h"

namespace geometry
{
OPAQUE long area(int side)
{
	return kept(side) * side;
}

OPAQUE long area(int width, int height)
{
	return kept(width) * height;
}

template <typename T> OPAQUE T twice(T value)
{
	return value + kept(value);
}

struct Box {
	long size;
	long volume() const;
	long operator[](long index);
};

OPAQUE long Box::volume() const
{
	return kept(size) * size * size;
}

OPAQUE long Box::operator[](long index)
{
	if (index < 0)
		throw index;
	return size + index;
}
} // namespace geometry

template <typename Call> static void repeat(int count, Call call)
{
	while (count--)
		call();
}

int main()
{
	geometry::Box box = { 3 };
	try {
		repeat(1, [] { geometry::area(2); });
		repeat(2, [] { geometry::area(2, 3); });
		repeat(4, [] { geometry::twice(2); });
		repeat(8, [] { geometry::twice(2.0); });
		repeat(16, [&] { box.volume(); });
		repeat(32, [&] { box[1]; });
	} catch (long) {
		return 1;
	}
}
