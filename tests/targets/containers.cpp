// Spends its time in code that is inlined deeply, from templates with long names.
#include <algorithm>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

static inline unsigned mix(unsigned value)
{
	for (int i = 0; i < 300; i++)
		value = value * 31 + (value >> 3);
	return value;
}

int main()
{
	std::unordered_map<std::string, std::vector<unsigned>> lists;
	std::map<unsigned, std::string> names;
	unsigned value = 1;

	for (unsigned i = 0; i < 200000; i++) {
		value = mix(value + i);
		lists[std::to_string(value % 5000)].push_back(value);
		names[value % 9999] = "name";
	}
	for (auto &list : lists)
		std::sort(list.second.begin(), list.second.end());
	return lists.empty();
}
