/* What the programs of `cpctrace collect` (bpf/profile.c) share with profile/kernel_capture.c. */
#pragma once

#include "bpf/unwind_maps.h"

enum {
    PROFILE_MOST_CHANNELS = 32,
    PROFILE_KERNEL_FRAMES = 127,
    PROFILE_USER_FRAMES = 512,
    PROFILE_PID_LIMIT = 1 << 22, /* the kernel's PID_MAX_LIMIT */
};

/* The kernel's frames follow, and then the user's; each the innermost first. */
struct profile_record {
    uint64_t time, pc;
    uint64_t periods;
    uint64_t data_address, page_size;
    uint32_t pid, tid;
    uint32_t channel;
    uint16_t kernel_depth, user_depth;
};

/* One CPU's working memory. The kernel lets no overflow program interrupt another. */
struct profile_slot {
    struct unwind_work work;
    struct profile_record record;
    uint64_t frames[PROFILE_KERNEL_FRAMES + PROFILE_USER_FRAMES];
};

/* The start of the state. The sampler's cells and the slots follow. */
struct profile_control {
    uint64_t lost_periods[PROFILE_MOST_CHANNELS];
    uint64_t followed[PROFILE_PID_LIMIT / 64]; /* a bit for each process */
};
