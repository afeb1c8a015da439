/* Runs a loop of exactly COUNT user-mode instructions in spin(). Starting and leaving the program
 * adds a constant, which is smallest when it is linked with -static. */
#include "workload.h"

enum { INSTRUCTIONS_PER_TURN = 2 };

static const char synopsis[] = "instruction_loop COUNT (even)";

NAMED static void spin(unsigned long turns)
{
#if defined(__x86_64__)
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
#else
    __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(turns) : : "cc");
#endif
}

int main(int argc, char **argv)
{
    if (argc != 2)
        usage(synopsis);
    unsigned long count = parse_count(argv[1], synopsis);
    if (count % INSTRUCTIONS_PER_TURN)
        usage(synopsis);
    if (count)
        spin(count / INSTRUCTIONS_PER_TURN);
    return 0;
}
