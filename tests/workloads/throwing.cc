/* Calls ns::parser::check() ten times, and every second call throws through it. */
#include "workload.h"

namespace ns
{
struct parser {
    NAMED static int check(int n)
    {
        if (n % 2)
            throw n;
        return n;
    }

    NAMED static int guard(int n)
    {
        try {
            return check(n);
        } catch (int) {
            return -1;
        }
    }
};

template <typename T> NAMED T twice(T value)
{
    return value + value;
}
} // namespace ns

int main()
{
    int caught = 0;
    for (int n = 0; n < 10; n++)
        caught += ns::parser::guard(n) < 0;
    printf("caught=%d sum=%ld\n", caught, ns::twice(1) + ns::twice(2L));
    return 0;
}
