/* Takes 100 faults in an inlined template method, and 200 under a name as Rust mangles it. */
#include <sys/mman.h>

#include "workload.h"

namespace shop
{
template <typename Item> struct shelf {
    volatile Item *items;
    __attribute__((always_inline)) void put(int page)
    {
        items[page * 4096] = 1;
    }
};

NAMED void fill(shelf<char> &place, int pages)
{
    for (int page = 0; page < pages; page++)
        place.put(page);
}
} // namespace shop

NAMED void restock(volatile char *memory) __asm__("_RNvNtCs1234_4shop5store7restock");

void restock(volatile char *memory)
{
    for (int page = 100; page < 300; page++)
        memory[page * 4096] = 1;
}

int main()
{
    void *memory =
        mmap(NULL, 300 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    shop::shelf<char> place = {static_cast<char *>(memory)};
    shop::fill(place, 100);
    restock(place.items);
    return 0;
}
