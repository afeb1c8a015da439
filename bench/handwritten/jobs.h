/* What the hand-written BPF programs share with their loader. */
#pragma once

#include <linux/types.h>

enum { NAME_SIZE = 16, POWERS_OF_TWO = 64 };

struct name {
    char text[NAME_SIZE];
};

struct histogram {
    __u64 counts[POWERS_OF_TWO];
};

struct latency {
    __u64 pairs, nanoseconds;
};

struct settings {
    __u32 target;
    __u32 system_call;
};
