/* The functions, lines and stacks behind a process's remote accesses. */
#include "base/arena.h"
#include "numa/view_parts.h"
#include "symbols/binary.h"
#include "symbols/lines.h"

enum { LISTED_ON_A_SCREEN = 5, LISTED = 20, LISTED_STACKS = 10 };

/* The samples with one name, at one of the three levels. */
struct group {
    const char *function, *module, *line; /* of its innermost frame */
    const char *callers;                  /* a line for each; NULL if none was sampled */
    struct sample_sum sum;
    double weight_with_stacks; /* of a line */
    const struct group *whole; /* a stack's line */
};

struct ranking {
    struct view *view;
    struct arena *arena;
    GHashTable *sites; /* by address */
    GHashTable *functions, *lines, *stacks;
    struct sample_sum all;
};

static struct group *site_at(struct ranking *ranking, uint64_t time, uint64_t address)
{
    struct group *site = g_hash_table_lookup(ranking->sites, GSIZE_TO_POINTER(address));
    if (site)
        return site;
    struct spaces *spaces = ranking->view->survey->spaces;
    struct place place = {0};
    if (spaces && !is_kernel_address(address))
        spaces_resolve(spaces, ranking->view->process->task.id, time, address, &place);
    site = ARENA_NEW(ranking->arena, struct group);
    site->module = place.module;
    site->function =
        place.function ? place.function
        : is_kernel_address(address)
            ? "(kernel)"
            : arena_printf(ranking->arena, "0x%lx", place.binary ? place.link_address : address);
    struct source_line line;
    if (binary_line(place.binary, place.link_address, &line)) {
        const char *slash = view_is_text(ranking->view) ? strrchr(line.file, '/') : NULL;
        site->line =
            arena_printf(ranking->arena, "%s:%d", slash ? slash + 1 : line.file, line.number);
    }
    g_hash_table_insert(ranking->sites, GSIZE_TO_POINTER(address), site);
    return site;
}

static void append_frame(GString *out, const struct group *site)
{
    if (site->module)
        g_string_append_printf(out, "%s`", site->module);
    g_string_append(out, site->function);
    if (site->line)
        g_string_append_printf(out, " %s", site->line);
}

static struct group *find_group(GHashTable *groups, const struct group *named, GString *key)
{
    append_frame(key, named);
    g_string_append_printf(key, "\n%s", named->callers ? named->callers : "");
    return g_hash_table_lookup(groups, key->str);
}

static struct group *group_of(struct ranking *ranking, GHashTable *groups, struct group named)
{
    g_autoptr(GString) key = g_string_new(NULL);
    struct group *group = find_group(groups, &named, key);
    if (!group) {
        group = arena_copy(ranking->arena, &named, sizeof named);
        group->callers = named.callers ? arena_printf(ranking->arena, "%s", named.callers) : NULL;
        g_hash_table_insert(groups, arena_strndup(ranking->arena, key->str, key->len), group);
    }
    return group;
}

static void append_callers(GString *out, struct ranking *ranking,
                           const struct logged_sample *sample)
{
    gsize size;
    const uint64_t *frames = g_bytes_get_data(sample->frames, &size);
    for (gsize i = 0; i < size / sizeof *frames; i++) {
        uint64_t address = FRAME_ADDRESS(frames[i]);
        /* In the kernel, the innermost of the user's frames is a caller too. */
        if (address && (i || is_kernel_address(sample->pc))) {
            append_frame(out, site_at(ranking, sample->time, address - !(frames[i] & FRAME_EXACT)));
            g_string_append_c(out, '\n');
        }
        if (frames[i] & (FRAME_CUT | FRAME_MORE))
            g_string_append(out, "(the rest is missing)\n");
    }
}

static void rank_stack(struct ranking *ranking, const struct logged_sample *sample,
                       struct group *line)
{
    g_autoptr(GString) callers = g_string_new(NULL);
    append_callers(callers, ranking, sample);
    struct group named = {line->function, line->module, line->line, .callers = callers->str};
    struct group *stack = group_of(ranking, ranking->stacks, named);
    sample_sum_add(&stack->sum, sample);
    stack->whole = line;
    line->weight_with_stacks += sample->weight;
}

static void rank_sample(struct ranking *ranking, const struct logged_sample *sample)
{
    struct group site = *site_at(ranking, sample->time, sample->pc);
    struct group function = {.function = site.function, .module = site.module};
    struct group *line = group_of(ranking, ranking->lines, site);
    sample_sum_add(&ranking->all, sample);
    sample_sum_add(&group_of(ranking, ranking->functions, function)->sum, sample);
    sample_sum_add(&line->sum, sample);
    if (sample->frames)
        rank_stack(ranking, sample, line);
}

/* A page's next hint fault may be a minute away. Until then, the clock tells who calls its lines.
 */
static void borrow_stacks(struct ranking *ranking)
{
    FOR_EACH_SAMPLE(sample, &ranking->view->process->logs[FEED_CLOCK]) {
        if (!sample->frames || sample->weight <= 0)
            continue;
        g_autoptr(GString) key = g_string_new(NULL);
        struct group *line =
            find_group(ranking->lines, site_at(ranking, sample->time, sample->pc), key);
        if (line)
            rank_stack(ranking, sample, line);
    }
    if (g_hash_table_size(ranking->stacks))
        view_remark(ranking->view, "The stacks are those of CPU time at the same lines.");
}

static int compare_groups(const void *a, const void *b)
{
    const struct group *first = *(struct group *const *)a, *second = *(struct group *const *)b;
    if (first->sum.weight != second->sum.weight)
        return first->sum.weight < second->sum.weight ? 1 : -1;
    int order = strcmp(first->function, second->function);
    return order ? order : g_strcmp0(first->line, second->line);
}

static GPtrArray *ranked(struct ranking *ranking, GHashTable *groups, guint most)
{
    GPtrArray *list = arena_list(ranking->arena);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, groups);
    for (void *group; g_hash_table_iter_next(&iterator, NULL, &group);)
        g_ptr_array_add(list, group);
    g_ptr_array_sort(list, compare_groups);
    g_ptr_array_set_size(list, (int)MIN(list->len, view_is_text(ranking->view) ? most : G_MAXINT));
    return list;
}

/* Only some samples have stacks. They divide their line's weight, which all samples give. */
static void weigh_stacks(struct ranking *ranking)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, ranking->stacks);
    for (struct group *stack; g_hash_table_iter_next(&iterator, NULL, (void **)&stack);)
        stack->sum.weight *= stack->whole->sum.weight / stack->whole->weight_with_stacks;
}

static struct table start_table(const struct ranking *ranking, const char *name,
                                const char *measure)
{
    struct table table = view_table(ranking->view, name);
    g_autofree char *title = g_ascii_strup(measure, -1), *column = g_strconcat(title, "%", NULL);
    table_label(table, "measure", NULL, false);
    table_figure(table, "percent", column, 1, "Its share of the samples");
    table_figure(table, "samples", "SAMPLES", 0, "How many samples that rests on");
    return table;
}

static void start_row(struct table table, const struct ranking *ranking, const char *measure,
                      const struct group *group)
{
    table_start_row(table);
    sheet_add_text(table.sheet, measure);
    table_add_percent(table, group->sum.weight, ranking->all.weight);
    sheet_add_count(table.sheet, group->sum.count);
}

static void add_list(struct ranking *ranking, const char *measure, bool has_lines)
{
    struct view *view = ranking->view;
    guint most = view->audience == AUDIENCE_NARROW ? LISTED_ON_A_SCREEN : LISTED;
    struct table table = start_table(ranking, has_lines ? "lines" : "functions", measure);
    table_latency_columns(table);
    if (has_lines)
        table_label(table, "line", "LINE", true);
    table_label(table, "function", "FUNCTION", true);
    table_label(table, "module", has_lines ? NULL : "MODULE", true);
    GPtrArray *groups = ranked(ranking, has_lines ? ranking->lines : ranking->functions, most);
    FOR_EACH(const struct group, group, groups) {
        start_row(table, ranking, measure, group);
        table_add_latency(table, &group->sum);
        if (has_lines)
            sheet_add_text(table.sheet, group->line);
        sheet_add_text(table.sheet, group->function);
        sheet_add_text(table.sheet, group->module);
    }
    if (view_is_text(view))
        view_line(view, STYLE_PLAIN, "%s", "");
}

static void add_stacks(struct ranking *ranking, const char *measure)
{
    struct view *view = ranking->view;
    weigh_stacks(ranking);
    GPtrArray *stacks = ranked(ranking, ranking->stacks, LISTED_STACKS);
    struct table table = {0};
    if (view_is_text(view)) {
        view_line(view, STYLE_HEADING, "STACKS%s",
                  stacks->len ? "" : ": none has been sampled yet");
    } else {
        table = start_table(ranking, "stacks", measure);
        table_label(table, "stack", NULL, true);
    }
    FOR_EACH(const struct group, stack, stacks) {
        g_autoptr(GString) text = g_string_new(NULL);
        append_frame(text, stack);
        g_string_append_printf(text, "\n%s", stack->callers);
        g_auto(GStrv) frames = g_strsplit(g_strchomp(text->str), "\n", -1);
        if (table.sheet) {
            g_autofree char *joined = g_strjoinv(" < ", frames);
            start_row(table, ranking, measure, stack);
            sheet_add_text(table.sheet, joined);
            continue;
        }
        view_line(view, STYLE_VERBATIM, "%6.1f%%  %s",
                  100 * stack->sum.weight / ranking->all.weight, frames[0]);
        for (char **frame = frames + 1; *frame; frame++)
            view_line(view, STYLE_VERBATIM, "         %s", *frame);
    }
}

static void rank(struct ranking *ranking, enum feed feed)
{
    const struct view *view = ranking->view;
    const struct area *area = view_area(view);
    enum data_source wanted =
        view->page.measure == CODE_REMOTE ? SOURCE_REMOTE_MEMORY : SOURCE_LOCAL_MEMORY;
    FOR_EACH_SAMPLE(sample, &view->process->logs[feed]) {
        bool is_covered = feed == FEED_ACCESSES
                              ? view_covers(view, area, sample) && sample->source == wanted
                              : !view->page.subject.tid || sample->tid == view->page.subject.tid;
        if (is_covered && sample->weight > 0)
            rank_sample(ranking, sample);
    }
}

static void remark_on_evidence(struct ranking *ranking, enum feed feed, bool stands_in)
{
    struct view *view = ranking->view;
    const struct survey *survey = view->survey;
    const struct source *source = &survey->sources->of[feed];
    if (source->absence && !(feed == FEED_ACCESSES && survey->sources->hint_faults)) {
        view_remark(view, "No evidence: %s.", source->absence);
        return;
    }
    bool is_counter = feed < FEED_ACCESSES;
    view_remark(view, "Evidence: %lu %s%s%s.", ranking->all.count, is_counter ? "samples of " : "",
                feed_meaning(survey, feed),
                is_counter ? ", which can land a few instructions late"
                : feed == FEED_ACCESSES && survey->sources->hint_faults
                    ? ": the first use of a page in a scan, not access counts"
                    : "");
    if (stands_in)
        view_remark(view, "No %s access has been sampled, so this is where its CPU time goes%s.",
                    view->page.measure == CODE_REMOTE ? "remote" : "local",
                    view->page.subject.area ? ", whatever the area" : "");
    view_remark_on_losses(view, feed);
    if (survey->inspection_trouble)
        view_remark(view, "No names or stacks: %s.", survey->inspection_trouble);
    else if (!view->process->is_inspected)
        view_remark(view, "Without root, only one process at a time is sampled; use -p.");
    for (char *warning; survey->spaces && (warning = spaces_next_warning(survey->spaces));
         g_free(warning))
        view_remark(view, "Warning: %s.", warning);
}

void view_code(struct view *view)
{
    static const char *const measures[] = {"remote", "local", "time", "instr"};
    static const char *const titles[] = {"Remote accesses by code", "Local accesses by code",
                                         "CPU time by code", "Instructions by code"};
    struct arena *arena = arena_new();
    struct ranking ranking = {.view = view,
                              .arena = arena,
                              .sites = arena_table(arena, NULL, NULL),
                              .functions = arena_table(arena, g_str_hash, g_str_equal),
                              .lines = arena_table(arena, g_str_hash, g_str_equal),
                              .stacks = arena_table(arena, g_str_hash, g_str_equal)};
    enum code_measure measure = view->page.measure;
    enum feed feed = survey_feed(view->survey, measure, view->page.subject.area);
    rank(&ranking, feed);
    bool stands_in =
        feed == FEED_ACCESSES && !ranking.all.count && !sources_sample_loads(view->survey->sources);
    if (stands_in) {
        measure = CODE_TIME;
        feed = FEED_CLOCK;
        rank(&ranking, feed);
    }
    view_set_title(view, titles[measure]);
    remark_on_evidence(&ranking, feed, stands_in);
    if (feed == FEED_ACCESSES && !g_hash_table_size(ranking.stacks))
        borrow_stacks(&ranking);
    add_list(&ranking, measures[measure], false);
    add_list(&ranking, measures[measure], true);
    add_stacks(&ranking, measures[measure]);
    arena_free(arena);
}
