/*
 * A panel for each function: what came to it through each caller, what it took itself, and what
 * went to each callee. Under recursion the innermost call counts, so both sides add up.
 */
#include "profile/columns.h"
#include "profile/views.h"

enum role { CALLER, SELF, CALLEE };

struct link {
    enum role role;
    const struct ledger_row *other;
    uint64_t values[PROFILE_MOST_EVENTS];
};

struct panel {
    uint64_t last_sample;
    GHashTable *links[CALLEE + 1]; /* by the other function's row */
};

static void free_panel(void *pointer)
{
    struct panel *panel = pointer;
    for (enum role role = CALLER; role <= CALLEE; role++)
        g_hash_table_unref(panel->links[role]);
    g_free(panel);
}

static struct link *link_of(struct panel *panel, enum role role, struct ledger_row *other)
{
    struct link *link = g_hash_table_lookup(panel->links[role], other);
    if (!link) {
        link = g_memdup2(&(struct link){role, other, {0}}, sizeof *link);
        g_hash_table_insert(panel->links[role], other, link);
    }
    return link;
}

static GHashTable *new_panels(const struct ledger *ledger, uint64_t limit)
{
    GHashTable *panels = g_hash_table_new_full(NULL, NULL, NULL, free_panel);
    for (guint i = 0; i < ledger->rows->len && i <= limit; i++) {
        struct panel *panel = g_new0(struct panel, 1);
        for (enum role role = CALLER; role <= CALLEE; role++)
            panel->links[role] = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        link_of(panel, SELF, ledger->rows->pdata[i]);
        g_hash_table_insert(panels, ledger->rows->pdata[i], panel);
    }
    return panels;
}

static void attribute(GHashTable *panels, const struct profile *profile,
                      const struct ledger *ledger)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    uint64_t serial = 0;
    FOR_EACH_SAMPLE(sample, profile->samples) {
        uint64_t events = sample->weight * sample->count;
        ledger_list_stack(ledger, profile, sample->subject, rows);
        g_ptr_array_add(rows, ledger->rows->pdata[0]);
        serial++;
        for (guint i = 0; i < rows->len; i++) {
            struct panel *panel = g_hash_table_lookup(panels, rows->pdata[i]);
            if (!panel || panel->last_sample == serial)
                continue;
            panel->last_sample = serial;
            link_of(panel, i ? CALLEE : SELF, rows->pdata[i ? i - 1 : 0])->values[sample->event] +=
                events;
            if (i + 1 < rows->len)
                link_of(panel, CALLER, rows->pdata[i + 1])->values[sample->event] += events;
        }
    }
}

static int compare_links(const void *left, const void *right, void *event)
{
    const struct link *a = left, *b = right;
    uint64_t of_a = a->values[*(unsigned *)event], of_b = b->values[*(unsigned *)event];
    return of_a != of_b ? (of_a > of_b ? -1 : 1) : strcmp(a->other->name, b->other->name);
}

static void add_link(struct sheet *sheet, const struct profile *profile,
                     const struct ledger_row *row, const struct link *link)
{
    static const char *const roles[] = {"caller", "self", "callee"};
    sheet_add_text(sheet, link->other->name);
    for (guint i = 0; i < profile->events->len; i++)
        cells_add_share(sheet, PROFILE_AT(profile, event, i), link->values[i],
                        row->amounts[i][INCLUSIVE].value);
    sheet_add_text(sheet, roles[link->role]);
    sheet_add_text(sheet, row->name);
    g_autofree char *name = g_strconcat(link->role == SELF ? "*" : " ", link->other->name, NULL);
    sheet_add_text(sheet, name);
}

struct sheet *view_callers(const struct profile *profile, const struct view_options *options)
{
    struct sheet *sheet = sheet_new("callers_callees");
    columns_add_text(sheet, "name", SHOWN_IN_DATA);
    for (guint i = 0; i < profile->events->len; i++)
        columns_add_share(sheet, PROFILE_AT(profile, event, i), "attr", "Attr.");
    columns_add_text(sheet, "role", SHOWN_IN_DATA);
    columns_add_text(sheet, "function", SHOWN_IN_DATA);
    columns_add_text(sheet, "Name", SHOWN_IN_TEXT);

    g_autoptr(Ledger) ledger = ledger_of_stacks(profile, name_by_function, &(bool){false});
    ledger_sort(ledger, options->order);
    g_autoptr(GHashTable) panels = new_panels(ledger, options->limit);
    attribute(panels, profile, ledger);
    for (guint i = 0; i < g_hash_table_size(panels); i++) {
        const struct panel *panel = g_hash_table_lookup(panels, ledger->rows->pdata[i]);
        if (i && options->is_text)
            cells_skip_to(sheet, sheet->columns->len);
        for (enum role role = CALLER; role <= CALLEE; role++) {
            g_autoptr(GList) links =
                g_list_sort_with_data(g_hash_table_get_values(panel->links[role]), compare_links,
                                      (void *)&options->order.event);
            for (const GList *link = links; link; link = link->next)
                add_link(sheet, profile, ledger->rows->pdata[i], link->data);
        }
    }
    return sheet;
}
