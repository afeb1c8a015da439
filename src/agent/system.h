/*
 * System calls without the C library, which may itself be patched, sets errno, takes locks and
 * uses the vector registers that hold the program's arguments. A failure is a negative errno.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static inline long system_call(long number, const long arguments[6])
{
#ifdef __x86_64__
    register long r10 __asm__("r10") = arguments[3], r8 __asm__("r8") = arguments[4],
                      r9 __asm__("r9") = arguments[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8),
                       "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = arguments[0],
                     x1 __asm__("x1") = arguments[1], x2 __asm__("x2") = arguments[2],
                     x3 __asm__("x3") = arguments[3], x4 __asm__("x4") = arguments[4],
                     x5 __asm__("x5") = arguments[5];
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
#endif
}

#define SYSTEM(name, ...) system_call(SYS_##name, (const long[6]){__VA_ARGS__})

/* NULL on failure. */
static inline void *system_map(uintptr_t address, size_t size, int protection, int flags, int fd)
{
    long result = SYSTEM(mmap, address, size, protection, flags, fd);
    return result < 0 ? NULL : (void *)result;
}

static inline void system_free(void *memory, size_t size)
{
    if (memory)
        SYSTEM(munmap, (long)memory, size);
}

/* Returns the mask that it replaces. */
static inline uint64_t system_block_signals(uint64_t mask)
{
    enum { SET_MASK = 2 };
    uint64_t before = 0;
    SYSTEM(rt_sigprocmask, SET_MASK, (long)&mask, (long)&before, sizeof mask);
    return before;
}
