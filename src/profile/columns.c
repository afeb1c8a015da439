#include "profile/columns.h"

#include <math.h>

#define HOT_SHARE 0.75

void columns_add_figure(struct sheet *sheet, const struct profile_event *event, const char *suffix,
                        const char *title)
{
    g_autofree char *name = g_strconcat(event->name, ".", suffix, NULL);
    g_autofree char *heading =
        g_strconcat(title, " ", event->name, event->is_time ? "(s)" : "", NULL);
    sheet_add_column(sheet, (struct column){.name = name, .use = SHOWN_IN_DATA});
    sheet_add_column(
        sheet,
        (struct column){.name = heading, .use = SHOWN_IN_TEXT, .decimals = event->is_time ? 3 : 0});
}

void cells_add_figure(struct sheet *sheet, const struct profile_event *event, double value)
{
    if (value >= 0 && value < 0x1p64)
        sheet_add_count(sheet, (uint64_t)round(value));
    else
        sheet_add_real(sheet, value);
    sheet_add_real(sheet, event->is_time ? value / 1e9 : value);
}

void columns_add_share(struct sheet *sheet, const struct profile_event *event, const char *suffix,
                       const char *title)
{
    columns_add_figure(sheet, event, suffix, title);
    sheet_add_column(sheet, (struct column){.name = "%", .use = SHOWN_IN_TEXT, .decimals = 1});
}

void cells_add_share(struct sheet *sheet, const struct profile_event *event, uint64_t value,
                     uint64_t total)
{
    sheet_add_count(sheet, value);
    sheet_add_real(sheet, (double)value / (event->is_time ? 1e9 : 1));
    sheet_add_real(sheet, total ? 100 * (double)value / (double)total : NAN);
}

void columns_add_amounts(struct sheet *sheet, const struct profile *profile)
{
    for (guint i = 0; i < profile->events->len; i++) {
        columns_add_share(sheet, PROFILE_AT(profile, event, i), "excl", "Excl.");
        columns_add_share(sheet, PROFILE_AT(profile, event, i), "incl", "Incl.");
    }
}

void cells_add_amounts(struct sheet *sheet, const struct profile *profile,
                       const struct ledger *ledger, const struct ledger_row *row)
{
    enum { COLUMNS_OF_A_SHARE = 3 };
    const struct ledger_row *total = ledger->rows->pdata[0];
    if (!row)
        cells_skip_to(sheet, sheet->cells->len % sheet->columns->len +
                                 2 * COLUMNS_OF_A_SHARE * profile->events->len);
    for (guint i = 0; row && i < profile->events->len; i++)
        for (enum extent extent = EXCLUSIVE; extent <= INCLUSIVE; extent++)
            cells_add_share(sheet, PROFILE_AT(profile, event, i), row->amounts[i][extent].value,
                            total->amounts[i][extent].value);
}

void columns_add_text(struct sheet *sheet, const char *name, enum column_use use)
{
    sheet_add_column(sheet, (struct column){.name = name, .use = use, .is_left_aligned = true});
}

void cells_skip_to(struct sheet *sheet, guint end)
{
    for (guint column = sheet->cells->len % sheet->columns->len; column < end; column++)
        sheet_add_missing(sheet, "");
}

uint64_t ledger_highest(const struct ledger *ledger, struct order order)
{
    uint64_t highest = 0;
    for (guint i = 1; i < ledger->rows->len; i++) {
        const struct ledger_row *row = ledger->rows->pdata[i];
        highest = MAX(highest, row->amounts[order.event][order.extent].value);
    }
    return highest;
}

const char *heat_flag(const struct ledger_row *row, struct order order, uint64_t highest)
{
    uint64_t value = row ? row->amounts[order.event][order.extent].value : 0;
    return value && (double)value >= HOT_SHARE * (double)highest ? "##" : "";
}
