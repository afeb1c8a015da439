/*
 * Rosters counted for a process, as a whole and thread by thread, without ptrace.
 *
 * The whole comes from events that new threads inherit, so it lacks nothing. The kernel gives only
 * their sum, so while there are several threads each also gets events of its
 * own, as soon as the kernel's record of its start is read.
 */
#pragma once

#include "counters/tally.h"

enum thread_news {
    THREAD_TICK,
    THREAD_STARTED,
    THREAD_ENDED,
    THREAD_FORKED,
    THREAD_EXECED,
};

struct thread_report {
    enum thread_news news;
    pid_t pid, tid;
    unsigned roster;
    const struct figure *figures; /* a tick's are the interval's, and the others' the thread's */
};

struct thread_request {
    pid_t pid;
    GPtrArray *rosters; /* which take turns, starting with the first */
    bool follows_forks;
    bool has_ticks;
    bool reports_lives; /* all the news besides ticks */
    void (*report)(void *context, const struct thread_report *report);
    void (*warn)(void *context, const char *warning);
    void *context;
};

struct thread_tallies;

/* Starts counting. */
struct thread_tallies *thread_tallies_new(const struct thread_request *request, GError **error);
void thread_tallies_free(struct thread_tallies *tallies);

/* Serve it when this is readable. */
int thread_tallies_fd(const struct thread_tallies *tallies);
void thread_tallies_serve(struct thread_tallies *tallies);

/* Reports each living thread, and gives the next roster its turn. */
void thread_tallies_tick(struct thread_tallies *tallies);

/* Reports the last news, and brings the totals up to now. */
void thread_tallies_finish(struct thread_tallies *tallies);

/* The whole process's figures for one roster, as of the finish; without rows, of the last tick. */
struct thread_total {
    struct figure *whole;
    struct figure *latest; /* of the roster's last turn */
    bool has_had_turn;
};

struct thread_total thread_tallies_total(const struct thread_tallies *tallies, unsigned roster);
