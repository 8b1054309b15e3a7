// Matches keys against a std::regex, and sums them in a std::map: deep stacks of templates.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <regex>
#include <string>

int main(int, char **argv)
{
    int count = atoi(argv[1]);
    std::map<std::string, int> sums;
    std::regex pattern("([a-z]+)([0-9]+)");
    unsigned seed = 1;
    for (int i = 0; i < count; i++) {
        seed = seed * 1103515245 + 12345;
        std::string key = "key" + std::to_string(seed >> 18);
        std::smatch match;
        if (std::regex_match(key, match, pattern))
            sums[match[2]] += i;
    }
    std::vector<int> sorted;
    for (auto &entry : sums)
        sorted.push_back(entry.second);
    std::sort(sorted.begin(), sorted.end());
    unsigned long hash = 0;
    for (int sum : sorted)
        hash = hash * 31 + sum;
    printf("%lu\n", hash);
}
