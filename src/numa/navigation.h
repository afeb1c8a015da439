/* Which view is on the screen, how one got there, and where each key leads. */
#pragma once

#include "numa/view.h"

struct stop {
    struct page page;
    int chosen;           /* a row */
    bool follows_subject; /* the choice stays with its subject when rows change places */
    struct subject subject;
    int top, left; /* of what is scrolled into sight */
};

/* An array of struct stop; the last is on the screen. */
GArray *navigation_new(enum order order);

static inline struct stop *navigation_current(const GArray *path)
{
    return &g_array_index(path, struct stop, path->len - 1);
}

/* Finds the chosen row again in a view that has just been built. */
void navigation_settle(GArray *path, const struct view *view);

/* Each returns whether the key was one of its kind. `height` is how many lines are in sight. */
bool navigation_scroll(GArray *path, const struct view *view, int key, int height);
bool navigation_turn(GArray *path, const struct view *view, int key, const char **message);

/* The keys that matter most in a view. */
const char *navigation_hints(enum view_kind kind);
