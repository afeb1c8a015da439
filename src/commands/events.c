/* cpctrace events: what can be counted, here or on another CPU. */
#include "commands/events.h"

#include "commands/arguments.h"
#include "commands/commands.h"
#include "counters/alias.h"
#include "counters/description.h"
#include "counters/perf.h"
#include "counters/vendor.h"
#include "os/os.h"

static const char usage[] =
    "usage: cpctrace events [OPTION]... [PATTERN]\n"
    "\n"
    "Lists the events that open here, or those whose names contain PATTERN or match it as a glob.\n"
    "minimum is the smallest COUNT for a cpc probe, and a dash if the event cannot be sampled.\n"
    "precise says whether a sample can name the very instruction.\n"
    "\n"
    "  --cpu MODEL  answer for skylake, icelake, sapphirerapids, alderlake, gracemont, zen2 to\n"
    "               zen5, or neoverse-n1, -n2, -v1 or -v2\n"
    "  -o FILE      write to FILE\n"
    "  --format=text|csv|json|prometheus\n"
    "\n"
    "Examples:\n"
    "  # Which kinds of fault can be counted here?\n"
    "  cpctrace events faults\n"
    "  # What would collect's dtlbm count on a Skylake?\n"
    "  cpctrace events --cpu skylake dtlbm\n";

struct request {
    enum cpu_model model;
    const char *pattern;
};

static void add_rows(struct sheet *sheet, const GPtrArray *descriptions, bool is_prometheus)
{
    static const char *const titles[] = {"event",   "pmu",     "encoding",   "native",
                                         "minimum", "precise", "description"};
    for (size_t i = 0; i < G_N_ELEMENTS(titles) - is_prometheus; i++)
        sheet_add_column(sheet, (struct column){titles[i], .is_left_aligned =
                                                               !g_str_equal(titles[i], "minimum")});
    if (is_prometheus)
        sheet_add_column(
            sheet, (struct column){"cpctrace_event_info", .help = "An event that can be counted."});
    FOR_EACH(struct description, description, descriptions) {
        sheet_add_text(sheet, description->name);
        sheet_add_text(sheet, description->pmu);
        sheet_add_text(sheet, description->encoding);
        sheet_add_text(sheet, description->native);
        if (description->minimum)
            sheet_add_count(sheet, description->minimum);
        else
            sheet_add_missing(sheet, NULL);
        sheet_add_text(sheet, description->is_precise ? "yes" : "no");
        if (is_prometheus)
            sheet_add_count(sheet, 1);
        else
            sheet_add_text(sheet, description->text);
    }
}

static void note_this_machine(struct sheet *sheet)
{
    g_autoptr(GPtrArray) pmus = pmu_list();
    FOR_EACH(struct pmu, pmu, pmus) {
        g_autofree char *attributes = pmu->is_core ? pmu_list_fields(pmu) : NULL;
        if (attributes)
            sheet_note(sheet, "attributes of %s: %s", pmu->name, attributes);
    }
    if (!pmu_core_count(pmus))
        sheet_note(sheet, "this machine has no hardware counters; see cpctrace doctor");
    else if (vendor_absence())
        sheet_note(sheet, "most of the vendor's names are missing: %s", vendor_absence());
    if (!perf_allows_cpus())
        sheet_note(sheet, "these are what an ordinary user can count; root may see more");
}

/* The event behind an alias, or else those that the pattern matches. */
static const GPtrArray *find(struct arena *arena, enum cpu_model model, const char *pattern,
                             struct sheet *sheet, GError **error)
{
    for (const char *const *name = pattern ? alias_events(pattern) : NULL; name && *name; name++) {
        GPtrArray *found = descriptions_list(arena, model, *name, error);
        if (!found)
            return NULL;
        for (guint i = found->len; i--;)
            if (g_ascii_strcasecmp(((struct description *)found->pdata[i])->name, *name))
                g_ptr_array_remove_index(found, i);
        if (found->len) {
            sheet_note(sheet, "%s is collect's alias for %s", pattern, *name);
            return found;
        }
    }
    return descriptions_list(arena, model, pattern, error);
}

static bool events_print(enum cpu_model model, const char *pattern,
                         const struct print_options *print, GError **error)
{
    struct arena *arena = arena_new();
    struct sheet *sheet = sheet_new("events");
    const GPtrArray *descriptions = find(arena, model, pattern, sheet, error);
    if (descriptions)
        add_rows(sheet, descriptions, print_format_is(print, "prometheus"));
    if (!model)
        note_this_machine(sheet);
    else if (vendor_absence())
        sheet_note(sheet, "only the events in cpctrace's own tables: %s", vendor_absence());
    bool is_printed =
        descriptions &&
        (descriptions->len ? print_sheet(print, sheet, error)
                           : fail(error, "no event that can be counted %s matches '%s'%s",
                                  model ? "there" : "here", pattern,
                                  model ? "" : "; cpctrace doctor may say why"));
    sheet_free(sheet);
    arena_free(arena);
    return is_printed;
}

bool events_print_all(GError **error)
{
    return events_print(0, NULL, &(struct print_options){0}, error);
}

static bool apply(void *request, int option, const char *argument, GError **error)
{
    (void)option;
    ((struct request *)request)->model = model_find(argument, error);
    return ((struct request *)request)->model;
}

static bool finish(void *request, char **operands, GError **error)
{
    ((struct request *)request)->pattern = operands[0];
    return g_strv_length(operands) < 2 || fail(error, "there can be only one pattern");
}

static bool run(void *data, const struct print_options *print, int *status, GError **error)
{
    (void)status;
    const struct request *request = data;
    return events_print(request->model, request->pattern, print, error);
}

int command_events(int argc, char **argv)
{
    static const struct option long_options[] = {
        {"cpu", required_argument, NULL, FIRST_LONG_OPTION}, {0}};
    static const struct syntax syntax = {.usage = usage,
                                         .short_options = "",
                                         .long_options = long_options,
                                         .formats = TABLE_FORMATS,
                                         .apply = apply,
                                         .finish = finish,
                                         .run = run};
    return arguments_run(&syntax, &(struct request){0}, argc, argv);
}
