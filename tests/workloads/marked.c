/* USDT probes with arguments of every size and in every kind of place. */
#define _SDT_HAS_SEMAPHORES 1 // NOLINT: the name is sys/sdt.h's
#include <stdint.h>
#include <sys/sdt.h>

#include "workload.h"

#define SEMAPHORE(name) \
    __attribute__((section(".probes"))) volatile unsigned short shop_##name##_semaphore

SEMAPHORE(sizes);
SEMAPHORE(places);
SEMAPHORE(order__placed);
SEMAPHORE(twice);
SEMAPHORE(many);

struct {
    long first;
    int second;
} global = {11, -12};
short table[] = {20, -21, 22};

NAMED static void sizes(int8_t a, uint8_t b, int16_t c, uint16_t d, int32_t e, uint32_t f,
                        int64_t g)
{
    DTRACE_PROBE7(shop, sizes, a, b, c, d, e, f, g);
}

NAMED static void places(const short *row, long index, const char *text)
{
    volatile int local = -30;
    DTRACE_PROBE8(shop, places, -5, global.first, global.second, row[1], row[index], table[index],
                  local, text);
}

int main(void)
{
    /* A probe cannot read a page that the program has never touched. */
    (void)*(volatile long *)&global.first;
    sizes(-1, 255, -2, 65535, -3, 4294967295, -4);
    char text[] = "text";
    places(table, 2, text);
    if (shop_order__placed_semaphore)
        DTRACE_PROBE(shop, order__placed);
    DTRACE_PROBE1(shop, twice, 1);
    DTRACE_PROBE1(shop, twice, 2);
    DTRACE_PROBE10(shop, many, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9);
    printf("semaphore=%d\n", shop_order__placed_semaphore);
    return 0;
}
