// Runs until it is killed, mostly in inlined code of the standard library's templates.
#include <algorithm>
#include <cstdio>
#include <map>
#include <random>
#include <regex>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

static std::string make_log(std::mt19937 &random)
{
	std::ostringstream log;

	for (int i = 0; i < 2000; i++)
		log << "GET /items/" << random() % 500 << " took " << random() % 9000 << " us\n";
	return log.str();
}

static long sum_of_medians(const std::string &log, const std::regex &request)
{
	std::unordered_map<std::string, std::vector<long>> times;
	std::map<long, std::string> medians;
	long sum = 0;

	for (std::sregex_iterator at(log.begin(), log.end(), request), end; at != end; ++at)
		times[(*at)[1]].push_back(std::stol((*at)[2]));
	for (auto &item : times) {
		std::vector<long> &each = item.second;

		std::sort(each.begin(), each.end());
		medians[each[each.size() / 2]] = item.first;
	}
	for (const auto &median : medians)
		sum += median.first + static_cast<long>(median.second.size());
	return sum;
}

int main() // NOLINT(bugprone-exception-escape)
{
	const std::regex request(R"(GET (\S+) took (\d+) us)");
	std::mt19937 random(std::random_device{}());

	while (sum_of_medians(make_log(random), request))
		continue;
}
