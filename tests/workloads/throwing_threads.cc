/* Four threads each make ROUNDS calls that throw through destructors, and rethrow. */
#include <atomic>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "workload.h"

static std::atomic<long> destroyed, caught, length;

struct guard {
    NAMED ~guard()
    {
        destroyed++;
    }
};

NAMED static void fail(long depth)
{
    guard here;
    if (depth == 0)
        throw std::runtime_error("bottom");
    if (depth > 0)
        fail(depth - 1);
}

NAMED static void relay()
{
    try {
        fail(2);
    } catch (...) {
        caught++;
        throw;
    }
}

NAMED static void work(unsigned long rounds)
{
    std::map<std::string, long> seen;
    for (unsigned long i = 0; i < rounds; i++) {
        try {
            relay();
        } catch (const std::exception &error) {
            seen[error.what() + std::to_string(i % 100)]++;
        }
    }
    length += static_cast<long>(seen.size());
}

int main(int argc, char **argv)
{
    unsigned long rounds = parse_count(argc == 2 ? argv[1] : "", "throwing_threads ROUNDS");
    std::vector<std::thread> threads(4);
    for (auto &thread : threads)
        thread = std::thread(work, rounds);
    for (auto &thread : threads)
        thread.join();
    printf("destroyed=%ld caught=%ld length=%ld\n", destroyed.load(), caught.load(), length.load());
    return 0;
}
