#include "profile/reporter.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/text.h"
#include "output/output.h"
#include "profile/experiment.h"
#include "profile/tasks.h"
#include "profile/views.h"

static const struct {
    const char *name;
    frame_namer *namer;
} lists[] = {
    [VIEW_FUNCTIONS] = {"functions", name_by_function},
    [VIEW_LINES] = {"lines", name_by_line},
    [VIEW_PCS] = {"pcs", name_by_pc},
    [VIEW_PROCESSES] = {"processes", NULL},
    [VIEW_PROGRAMS] = {"programs", NULL},
};

struct reporter {
    const struct report_request *request;
    const struct print_options *print;
    struct profile *profile, *base;
    struct view_options options;
};

bool report_is_of_stacks(const struct print_options *print)
{
    return print_format_is(print, "folded") || print_format_is(print, "pprof") ||
           print_format_is(print, "html");
}

/* name, or EVENT, EVENT.excl or EVENT.incl, where the first event needs no name. */
static bool choose_order(struct reporter *self, GError **error)
{
    const struct profile *profile = self->profile;
    const char *sort = self->request->sort ? self->request->sort : "excl";
    struct order *order = &self->options.order;
    order->is_by_name = g_str_equal(sort, "name");
    order->extent = g_str_has_suffix(sort, "incl") ? INCLUSIVE : EXCLUSIVE;
    const char *suffix = order->extent == INCLUSIVE ? "incl" : "excl";
    g_autoptr(GString) names = g_string_new(NULL);
    for (order->event = 0; order->event < profile->events->len; order->event++) {
        const struct profile_event *event = PROFILE_AT(profile, event, order->event);
        g_autofree char *column = g_strconcat(event->name, ".", suffix, NULL);
        if (self->request->view == VIEW_DATA && !event->has_data)
            continue;
        if (order->is_by_name || g_str_equal(sort, suffix) || g_str_equal(sort, event->name) ||
            g_str_equal(sort, column))
            return true;
        g_string_append(names, names->len ? ", " : "");
        text_append_inert(names, event->name, strlen(event->name), "");
    }
    if (!names->len)
        return fail(error,
                    "%s has no data addresses; they come with page_faults, with mem_loads on "
                    "Intel and with ibs_op on AMD",
                    self->request->path);
    return fail(error,
                "cannot sort by '%s': -sort takes name, EVENT.excl or EVENT.incl, and the "
                "events here are %s",
                sort, names->str);
}

static bool is_of_tasks(enum view view)
{
    return view == VIEW_PROCESSES || view == VIEW_PROGRAMS;
}

static struct ledger *add_up(const struct reporter *self, const struct profile *profile)
{
    enum view view = self->request->view;
    if (is_of_tasks(view))
        return ledger_of_tasks(profile, view == VIEW_PROGRAMS);
    return view == VIEW_DATA ? ledger_of_data(profile)
                             : ledger_of_stacks(profile, lists[view].namer, &(bool){self->base});
}

static struct sheet *make_sheet(const struct reporter *self, GError **error)
{
    const struct profile *profile = self->profile;
    const struct view_options *options = &self->options;
    enum view view = self->request->view;
    if (view == VIEW_CALLERS)
        return view_callers(profile, options);
    if (view == VIEW_SOURCE || view == VIEW_DISASSEMBLY)
        return (view == VIEW_SOURCE ? view_source : view_disassembly)(
            profile, self->request->subject, options, error);
    g_autoptr(Ledger) ledger = add_up(self, profile);
    g_autoptr(Ledger) base = self->base ? add_up(self, self->base) : NULL;
    if (base)
        return view_difference((struct comparand){self->base, base},
                               (struct comparand){profile, ledger}, view == VIEW_DATA, options,
                               error);
    return view == VIEW_DATA ? view_data(profile, ledger, options)
                             : view_list(lists[view].name, profile, ledger, options);
}

static void describe_run(struct sheet *sheet, const struct profile *profile)
{
    sheet_note(sheet, "%s, for %.2f s on %s (Linux %s, %s); %s", profile->command,
               (double)profile->duration_ns / 1e9, profile->host, profile->release,
               profile->machine, profile->method);
    for (guint i = 0; i < profile->events->len; i++) {
        const struct profile_event *event = PROFILE_AT(profile, event, i);
        sheet_note(sheet, "%s: a sample every %lu%s; %s", event->name, event->period,
                   event->is_time ? " ns" : "", event->precision);
    }
}

static bool print_table(const struct reporter *self, GError **error)
{
    struct sheet *sheet = make_sheet(self, error);
    if (!sheet)
        return false;
    if (!print_format_is(self->print, "csv"))
        describe_run(sheet, self->profile);
    FOR_EACH(const char, note, self->profile->notes)
        sheet_note(sheet, "%s", note);
    bool is_printed = print_sheet(self->print, sheet, error);
    sheet_free(sheet);
    return is_printed;
}

static void append_page(GString *out, const struct reporter *self)
{
    struct sheet *functions = make_sheet(self, NULL);
    struct sheet *source = view_source(self->profile, NULL, &self->options, NULL);
    profile_append_page(out, self->profile, self->options.order.event, functions, source);
    sheet_free(functions);
    sheet_free(source);
}

static bool print_stacks(const struct reporter *self, GError **error)
{
    const struct print_options *print = self->print;
    if (print_format_is(print, "pprof") && !print->path && isatty(STDOUT_FILENO))
        return fail(error, "pprof's format is not text; give -o FILE");
    struct output *output = output_open_as(print->path, OUTPUT_OVERWRITE, error);
    if (!output)
        return false;
    if (print_format_is(print, "html"))
        append_page(output->text, self);
    else
        (print_format_is(print, "pprof") ? profile_append_pprof : profile_append_folded)(
            output->text, self->profile, self->options.order.event);
    bool is_written = output_finish(output, error);
    output_free(output);
    FOR_EACH(const char, note, self->profile->notes)
        diagnose("%s", note);
    return is_written;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat of_a, of_b;
    return a && b && stat(a, &of_a) == 0 && stat(b, &of_b) == 0 && of_a.st_dev == of_b.st_dev &&
           of_a.st_ino == of_b.st_ino;
}

static struct profile *load(const struct report_request *request, const char *path,
                            bool wants_lines, GError **error)
{
    struct profile *profile = experiment_load(path, wants_lines, error);
    if (profile && (request->process || is_of_tasks(request->view)) &&
        !(tasks_check_recorded(profile, path, error) &&
          (!request->process || tasks_keep_only(profile, request->process, error))))
        g_clear_pointer(&profile, experiment_free);
    return profile;
}

bool reporter_run(const struct report_request *request, const struct print_options *print,
                  GError **error)
{
    if (is_same_file(print->path, request->path) || is_same_file(print->path, request->base_path))
        return fail(error, "-o %s would overwrite the experiment", print->path);
    struct reporter self = {request, print,
                            .options = {.limit = request->limit ? request->limit : UINT64_MAX,
                                        .is_text = print_format_is(print, "text")}};
    bool wants_lines = print_format_is(print, "pprof") ||
                       (request->view != VIEW_FUNCTIONS && request->view != VIEW_CALLERS &&
                        request->view != VIEW_DATA && !is_of_tasks(request->view));
    self.profile = load(request, request->path, wants_lines, error);
    if (self.profile && request->base_path)
        self.base = load(request, request->base_path, wants_lines, error);
    bool is_done = self.profile && (self.base || !request->base_path) &&
                   choose_order(&self, error) &&
                   (report_is_of_stacks(print) ? print_stacks : print_table)(&self, error);
    experiment_free(self.profile);
    experiment_free(self.base);
    return is_done;
}
