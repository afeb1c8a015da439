/* The terminal in full-screen mode. However the program ends, short of SIGKILL, it is put back. */
#pragma once

#include "base/error.h"
#include "numa/view.h"

enum key {
    KEY_IS_NONE = -1,
    KEY_IS_HANGUP = 0x200,
    KEY_IS_RESIZE,
    KEY_IS_ENTER,
    KEY_IS_BACK,
    KEY_IS_HELP,
    KEY_IS_UP,
    KEY_IS_DOWN,
    KEY_IS_LEFT,
    KEY_IS_RIGHT,
    KEY_IS_PAGE_UP,
    KEY_IS_PAGE_DOWN,
    KEY_IS_FIRST,
    KEY_IS_LAST,
};

struct terminal;

struct terminal *terminal_open(GError **error);
void terminal_close(struct terminal *terminal);

/* Readable when there is a key. */
int terminal_fd(const struct terminal *terminal);

/* One of enum key, or a character in lower case. It does not wait. */
int terminal_key(struct terminal *terminal);

void terminal_size(int *width, int *height);

/* Draws one line from column `left` of the text on. A `>` shows that there is more of it. */
void terminal_put(int y, const char *text, int left, enum style style, bool is_reversed);
void terminal_erase(void);
void terminal_show(void);
