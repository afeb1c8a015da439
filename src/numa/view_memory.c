/* A process's areas, and the nodes that hold their pages. */
#include "base/arena.h"
#include "numa/view_parts.h"
#include "numa/wording.h"
#include "os/os.h"

enum { AREAS_IN_A_REPORT = 10, NOTABLE_AGE_SECONDS = 10 };

struct entry {
    const struct area *area; /* NULL for the samples that are in none */
    struct sample_sum sum;
};

static int compare_entries(const void *a, const void *b)
{
    const struct entry *first = a, *second = b;
    if (first->sum.weight != second->sum.weight)
        return first->sum.weight < second->sum.weight ? 1 : -1;
    uint64_t sizes[] = {first->area ? first->area->resident : 0,
                        second->area ? second->area->resident : 0};
    return (sizes[0] < sizes[1]) - (sizes[0] > sizes[1]);
}

void view_remark_on_age_of_pages(struct view *view)
{
    const struct process *process = view->process;
    uint64_t age = (os_now() - process->placement->read_at) / 1000000000;
    const char *remedy =
        view->audience <= AUDIENCE_WIDE && !process->task.ended_in ? "; R reads them again" : "";
    if (process->is_placement_outdated)
        view_remark(view, "Its " OUTDATED_PAGES ", %lu s ago%s.", age, remedy);
    else if (age >= NOTABLE_AGE_SECONDS && !process->task.ended_in)
        view_remark(view, "The pages were read %lu s ago%s.", age, remedy);
}

/* Returns whether there is a placement. */
static bool remark_on_evidence(struct view *view, uint64_t samples)
{
    const struct survey *survey = view->survey;
    const struct process *process = view->process;
    if (sources_sample_accesses(survey->sources))
        view_remark(view, "Evidence: %lu %s%s; where the pages are.", samples,
                    feed_meaning(survey, FEED_ACCESSES),
                    survey->sources->hint_faults ? ", not access counts" : "");
    else
        view_remark(view, "Evidence: where the pages are. Nothing here samples accesses.");
    view_remark_on_losses(view, FEED_ACCESSES);
    if (!process->placement) {
        view_remark(view, "No pages: %s.",
                    process->placement_trouble ? process->placement_trouble
                    : process->task.ended_in   ? "the process ended before they were read"
                                               : "they have not been read yet");
        return false;
    }
    view_remark_on_age_of_pages(view);
    return true;
}

static void share_columns(struct table table)
{
    const struct sources *sources = table.view->survey->sources;
    bool is_sampled = sources_sample_accesses(sources);
    table_figure(table, sources_sample_loads(sources) ? "access_percent" : "fault_percent",
                 !is_sampled            ? NULL
                 : sources->hint_faults ? "FAULT%"
                                        : "ACCESS%",
                 1, "Its share of the samples");
    table_figure(table, "remote_percent", is_sampled ? "REMOTE%" : NULL, 1,
                 "The remote share of its samples that reached memory");
    table_latency_columns(table);
}

static void add_shares(struct table table, const struct sample_sum *sum, double whole)
{
    table_add_percent(table, sum->weight, whole);
    table_add_percent(table, sum->remote, sum->remote + sum->local);
    table_add_latency(table, sum);
}

static void add_area(struct table table, const struct entry *entry, double whole)
{
    struct view *view = table.view;
    const struct area *area = entry->area;
    table_start_row(table);
    if (area) {
        table_add_address(table, area->start);
        table_add_size(table, area->end - area->start);
    } else {
        sheet_add_missing(table.sheet, NULL);
        sheet_add_missing(table.sheet, NULL);
    }
    add_shares(table, &entry->sum, whole);
    for (int node = 0; view_is_text(view) && node < view->survey->topology->count; node++)
        if (area)
            table_add_size(table, area->bytes[node]);
        else
            sheet_add_missing(table.sheet, NULL);
    sheet_add_text(table.sheet, area ? area->policy : NULL);
    const char *name = area ? area->name : "(unmapped since)";
    const char *slash = view->audience == AUDIENCE_NARROW ? strrchr(name, '/') : NULL;
    sheet_add_text(table.sheet, slash ? slash + 1 : name);
    view_add_row(
        view,
        (struct subject){view->process->task.id, view->page.subject.tid, area ? area->start : 0, 0},
        false);
}

/* Text has these as columns of the areas. */
static void add_pages_table(struct view *view)
{
    const struct topology *topology = view->survey->topology;
    struct table table = view_table(view, "area_pages");
    table_label(table, "address", NULL, false);
    table_label(table, "node", NULL, false);
    table_figure(table, "resident_bytes", NULL, 0, "The area's pages on the node");
    FOR_EACH(const struct area, area, view->process->placement->areas) {
        for (int node = 0; node < topology->count; node++) {
            if (!area->bytes[node])
                continue;
            table_start_row(table);
            table_add_address(table, area->start);
            sheet_add_count(table.sheet, topology->nodes[node].id);
            table_add_size(table, area->bytes[node]);
        }
    }
}

static void add_areas_table(struct view *view, const struct entry *entries, guint count,
                            double whole)
{
    const struct topology *topology = view->survey->topology;
    struct table table = view_table(view, "areas");
    table_label(table, "address", "ADDR", false);
    table_figure(table, "size_bytes", "SIZE", 0, "The size of the mapping");
    share_columns(table);
    for (int node = 0; view_is_text(view) && node < topology->count; node++) {
        g_autofree char *title = g_strdup_printf("NODE%d", topology->nodes[node].id);
        table_figure(table, title, title, 0, NULL);
    }
    table_label(table, "policy", view->audience == AUDIENCE_NARROW ? NULL : "POLICY", true);
    table_label(table, "description", "DESC", true);
    guint shown = view->audience == AUDIENCE_REPORT ? MIN(count, AREAS_IN_A_REPORT) : count;
    for (guint i = 0; i < shown; i++)
        add_area(table, &entries[i], whole);
    if (shown < count)
        view_line(view, STYLE_PLAIN, "and %u lesser areas, which CSV and JSON list", count - shown);
}

void view_areas(struct view *view)
{
    const struct placement *placement = view->process->placement;
    guint count = placement ? placement->areas->len : 0;
    g_autofree struct entry *entries = g_new0(struct entry, count + 1);
    for (guint i = 0; i < count; i++)
        entries[i].area = placement->areas->pdata[i];
    struct sample_sum all = {0};
    FOR_EACH_SAMPLE(sample, &view->process->logs[FEED_ACCESSES]) {
        if (!view_covers(view, NULL, sample))
            continue;
        int index = placement ? placement_find(placement, sample->address) : -1;
        sample_sum_add(&entries[index < 0 ? count : (guint)index].sum, sample);
        sample_sum_add(&all, sample);
    }
    count += entries[count].sum.count > 0;
    qsort(entries, count, sizeof *entries, compare_entries);

    view_set_title(view, "Memory areas");
    bool has_pages = remark_on_evidence(view, all.count);
    add_areas_table(view, entries, count, all.weight);
    if (has_pages && !view_is_text(view))
        add_pages_table(view);
}

static uint64_t bytes_on(const struct view *view, const struct area *only, int node)
{
    uint64_t bytes = 0;
    FOR_EACH(const struct area, area, view->process->placement->areas)
        bytes += !view->page.subject.area || area == only ? area->bytes[node] : 0;
    return bytes;
}

void view_homes(struct view *view)
{
    const struct topology *topology = view->survey->topology;
    const struct area *area = view_area(view);
    int nodes = topology->count;
    struct sample_sum all = {0}, *sums = g_newa0(struct sample_sum, nodes + 1);
    FOR_EACH_SAMPLE(sample, &view->process->logs[FEED_ACCESSES]) {
        if (!view_covers(view, area, sample))
            continue;
        sample_sum_add(&sums[sample->home == NO_NODE ? nodes : sample->home], sample);
        sample_sum_add(&all, sample);
    }
    view_set_title(view, "Pages by node");
    bool has_pages = remark_on_evidence(view, all.count);
    if (area)
        view_remark(view, "The area is %s, under the policy %s.", area->name, area->policy);
    uint64_t resident = 0;
    for (int node = 0; has_pages && node < nodes; node++)
        resident += bytes_on(view, area, node);

    struct table table = view_table(view, "memory_nodes");
    table_label(table, "node", "NODE", false);
    table_figure(table, "resident_bytes", "SIZE", 0, "All its pages on the node");
    table_figure(table, "pages_percent", "PAGES%", 1, "The node's share of its pages");
    share_columns(table);
    for (int node = 0; node < nodes + (sums[nodes].count > 0); node++) {
        table_start_row(table);
        if (node < nodes)
            sheet_add_count(table.sheet, topology->nodes[node].id);
        else
            sheet_add_text(table.sheet, "unknown");
        if (node < nodes && has_pages) {
            table_add_size(table, bytes_on(view, area, node));
            table_add_percent(table, (double)bytes_on(view, area, node), (double)resident);
        } else {
            sheet_add_missing(table.sheet, NULL);
            sheet_add_missing(table.sheet, NULL);
        }
        add_shares(table, &sums[node], all.weight);
    }
}
