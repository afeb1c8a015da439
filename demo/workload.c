/* Three functions that cost different things: arithmetic, waiting for memory, and page faults. */
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

#ifndef ROUNDS
#define ROUNDS 8
#endif

enum { SLOTS = 1 << 23, MIX_STEPS = 20000000, CHASE_STEPS = 500000 };

/* Links all slots into one cycle that no prefetcher follows. */
__attribute__((noinline)) static void fill_new_pages(uint32_t *next)
{
    for (uint32_t slot = 0; slot < SLOTS; slot++)
        next[slot] = (slot * 1664525 + 1013904223) % SLOTS;
}

__attribute__((noinline)) static uint32_t chase_pointers(const uint32_t *next, uint32_t slot)
{
    for (int step = 0; step < CHASE_STEPS; step++)
        slot = next[slot];
    return slot;
}

__attribute__((noinline)) static uint32_t mix_bits(uint32_t bits)
{
    for (int step = 0; step < MIX_STEPS; step++)
        bits = (bits ^ (bits >> 15)) * 2654435761U + 1;
    return bits;
}

int main(void)
{
    /* Volatile, so that the work is done although nobody wants its result. */
    volatile uint32_t state = 1;
    size_t size = SLOTS * sizeof(uint32_t);

    for (int round = 0; round < ROUNDS; round++) {
        uint32_t *next =
            mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (next == MAP_FAILED) {
            perror("workload: mmap");
            return 1;
        }
        madvise(next, size, MADV_NOHUGEPAGE);
        fill_new_pages(next);
        state = mix_bits(chase_pointers(next, state % SLOTS));
        munmap(next, size);
    }
    return 0;
}
