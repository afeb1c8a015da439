/* Events as columns. Programs get counts and nanoseconds; people get seconds and shares too. */
#pragma once

#include "profile/ledger.h"

/* One figure of an event, named EVENT.`suffix`; `title` is the word for that in text. */
void columns_add_figure(struct sheet *sheet, const struct profile_event *event, const char *suffix,
                        const char *title);
void cells_add_figure(struct sheet *sheet, const struct profile_event *event, double value);

/* The same, followed in text by its share of a total. */
void columns_add_share(struct sheet *sheet, const struct profile_event *event, const char *suffix,
                       const char *title);
void cells_add_share(struct sheet *sheet, const struct profile_event *event, uint64_t value,
                     uint64_t total);

/* Each event's exclusive and inclusive share. A NULL row leaves them blank. */
void columns_add_amounts(struct sheet *sheet, const struct profile *profile);
void cells_add_amounts(struct sheet *sheet, const struct profile *profile,
                       const struct ledger *ledger, const struct ledger_row *row);

void columns_add_text(struct sheet *sheet, const char *name, enum column_use use);

/* Blanks, from the present column to the one before `end`. */
void cells_skip_to(struct sheet *sheet, guint end);

/* The flag is "##" for a row that comes near the highest figure. */
uint64_t ledger_highest(const struct ledger *ledger, struct order order);
const char *heat_flag(const struct ledger_row *row, struct order order, uint64_t highest);
