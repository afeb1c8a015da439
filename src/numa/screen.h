/* A survey's views on the terminal, and the keys that choose among them. */
#pragma once

#include "numa/view.h"
#include "output/output.h"

struct screen;

/* Each view that is shown is also appended to `dump`, unless that is NULL. */
struct screen *screen_open(struct survey *survey, enum order order, struct output *dump,
                           GError **error);
void screen_close(struct screen *screen);

/* Readable when there are keys to take. */
int screen_fd(const struct screen *screen);

enum screen_wish { WISH_NOTHING, WISH_REFRESH, WISH_SOON, WISH_QUIT };

/* WISH_SOON means that the new view gets its first samples within a second. */
bool screen_take_keys(struct screen *screen, enum screen_wish *wish, GError **error);

/* Shows the survey's new figures. */
bool screen_refresh(struct screen *screen, GError **error);

/* The survey is over: its last figures stay, with these words. */
void screen_freeze(struct screen *screen, const char *reason);
