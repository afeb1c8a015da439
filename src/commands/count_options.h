/* The options that cpustat and cputrack share. */
#pragma once

#include "counters/event_set.h"
#include "output/printer.h"

#define COUNT_OPTIONS "c:M:ntD"
#define COUNT_OPTIONS_USAGE                                                                     \
    "  -c EVENTS    a list of [picN=]EVENT, sys[N], nouser[N] and ATTRIBUTE[N][=VALUE]; user\n" \
    "               mode only, unless with sys. Several -c take turns, an interval each\n"      \
    "  -M ipc|cache|l1|branch|tlb|topdown\n"                                                    \
    "               add these metrics, with commas between\n"                                   \
    "  -n           leave out the header\n"                                                     \
    "  -t           add the timestamp counter\n"                                                \
    "  -D           say how each event is encoded\n"                                            \
    "  -h           list this machine's events and attributes\n"                                \
    "  -o FILE      write to FILE\n"                                                            \
    "  --format=text|csv|json|prometheus\n"

struct count_options {
    struct set_request sets;
    bool omits_header, shows_encodings;
};

struct count_options count_options_new(void);
void count_options_clear(struct count_options *options);
bool count_options_apply(struct count_options *options, int option, const char *argument,
                         GError **error);
