/* A roster's events, open in one place. */
#pragma once

#include <sys/types.h>

#include "counters/roster.h"

enum place_kind {
    PLACE_CPU,
    PLACE_SOCKET,
    PLACE_THREAD,
    PLACE_THREAD_AND_THREADS,     /* and all the threads that it starts from now on, and they */
    PLACE_THREAD_AND_DESCENDANTS, /* and the processes too */
};

struct place {
    enum place_kind kind;
    int number;
};

struct tally;

/* Opens it stopped. The error's code is ENODEV if the CPU has gone, and ESRCH if the thread has. */
struct tally *tally_open(struct roster *roster, struct place place, GError **error);
void tally_close(struct tally *tally);

/* How many descriptors that takes. */
unsigned tally_size(const struct roster *roster, struct place place);

void tally_switch(struct tally *tally, bool is_on);

/* Gives a figure for each entry: what was counted since the last reading. */
void tally_read(struct tally *tally, struct figure *figures);

/* Whether the last reading showed that its CPU went offline. It then never counts again. */
bool tally_is_detached(const struct tally *tally);

/* -1 if it is not known. */
int tally_socket_of(int cpu);
