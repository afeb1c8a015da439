#include <regex>

bool has(const std::string &text)
{
    return std::regex_search(text, std::regex("a+b"));
}
