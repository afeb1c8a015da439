/* A row for each function, line, instruction or piece of data. */
#include "profile/columns.h"
#include "profile/views.h"

struct sheet *view_list(const char *name, const struct profile *profile, struct ledger *ledger,
                        const struct view_options *options)
{
    struct sheet *sheet = sheet_new(name);
    columns_add_text(sheet, "name", SHOWN_IN_DATA);
    columns_add_amounts(sheet, profile);
    columns_add_text(sheet, "Name", SHOWN_IN_TEXT);
    ledger_sort(ledger, options->order);
    for (guint i = 0; i < ledger->rows->len && i <= options->limit; i++) {
        const struct ledger_row *row = ledger->rows->pdata[i];
        sheet_add_text(sheet, row->name);
        cells_add_amounts(sheet, profile, ledger, row);
        sheet_add_text(sheet, row->name);
    }
    return sheet;
}

static void add_object(struct sheet *sheet, const struct profile_object *object)
{
    sheet_add_text(sheet, object && object->mapping ? object->symbol : NULL);
    sheet_add_text(sheet, object ? object->mapping : NULL);
    if (object && object->page_size)
        sheet_add_count(sheet, object->page_size);
    else
        sheet_add_missing(sheet, NULL);
}

struct sheet *view_data(const struct profile *profile, struct ledger *ledger,
                        const struct view_options *options)
{
    struct sheet *sheet = sheet_new("data");
    columns_add_text(sheet, "name", SHOWN_IN_DATA);
    for (guint i = 0; i < profile->events->len; i++)
        if (PROFILE_AT(profile, event, i)->has_data)
            columns_add_share(sheet, PROFILE_AT(profile, event, i), "excl", "Data");
    columns_add_text(sheet, "symbol", SHOWN_IN_DATA);
    columns_add_text(sheet, "mapping", SHOWN_IN_DATA);
    columns_add_text(sheet, "page_size", SHOWN_IN_DATA);
    columns_add_text(sheet, "Name", SHOWN_IN_TEXT);
    ledger_sort(ledger, options->order);
    const struct ledger_row *total = ledger->rows->pdata[0];
    for (guint i = 0; i < ledger->rows->len && i <= options->limit; i++) {
        const struct ledger_row *row = ledger->rows->pdata[i];
        sheet_add_text(sheet, row->name);
        for (guint event = 0; event < profile->events->len; event++)
            if (PROFILE_AT(profile, event, event)->has_data)
                cells_add_share(sheet, PROFILE_AT(profile, event, event),
                                row->amounts[event][EXCLUSIVE].value,
                                total->amounts[event][EXCLUSIVE].value);
        add_object(sheet, row->object);
        sheet_add_text(sheet, row->name);
    }
    return sheet;
}
