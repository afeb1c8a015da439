#include "numa/screen.h"

#include "base/arena.h"
#include "numa/navigation.h"
#include "numa/terminal.h"

enum { WIDE = 110, LEAST_WIDTH = 40, LEAST_HEIGHT = 8, TOP_LINES = 2, BOTTOM_LINES = 2 };

struct screen {
    struct survey *survey;
    struct output *dump;
    struct terminal *terminal;
    GArray *path;
    struct view *view; /* NULL until there are figures */
    GArray *body, *remarks;
    const char *message;
    char *final_words;
    int body_height;
};

static void forget_view(struct screen *screen)
{
    g_clear_pointer(&screen->view, view_free);
    g_clear_pointer(&screen->body, g_array_unref);
    g_clear_pointer(&screen->remarks, g_array_unref);
}

static char *describe_machine(const struct survey *survey)
{
    unsigned cpus = 0;
    int nodes = survey->topology->count;
    for (int node = 0; node < nodes; node++)
        cpus += survey->topology->nodes[node].cpus->len;
    g_autofree char *span =
        survey->interval_ns ? g_strdup_printf("the last %.1f s", (double)survey->interval_ns / 1e9)
                            : g_strdup("measuring");
    return g_strdup_printf("cpctrace numatop: %d node%s, %u CPU%s; %s", nodes,
                           nodes == 1 ? "" : "s", cpus, cpus == 1 ? "" : "s", span);
}

static char *describe_view(const struct view *view)
{
    static const char *const orders[] = {"remote", "local", "remote/local", "CPI", "CPU%", "AWAY%"};
    bool is_sorted = view->page.kind == VIEW_PROCESSES || view->page.kind == VIEW_THREADS;
    return g_strdup_printf("*** %s%s%s ***", view->title, is_sorted ? ", by " : "",
                           is_sorted ? orders[view->page.order] : "");
}

static char *describe_status(const struct screen *screen, int first, int last)
{
    unsigned advised = 0;
    FOR_EACH(const struct process, process, screen->survey->census->processes)
        advised += process->advice && census_shows(screen->survey->census, &process->task);
    GString *text = g_string_new(screen->message       ? screen->message
                                 : screen->final_words ? screen->final_words
                                                       : "");
    if (!text->len && advised && screen->view->page.kind != VIEW_ADVICE)
        g_string_printf(text, "%u process%s badly placed: A gives advice.", advised,
                        advised == 1 ? " is" : "es are");
    if (!screen->message && (first > 1 || last < (int)screen->body->len))
        g_string_append_printf(text, "%s(lines %d-%d of %u)", text->len ? " " : "", first, last,
                               screen->body->len);
    return g_string_free(text, false);
}

static const struct view_line *line_at(const GArray *lines, int index)
{
    return &g_array_index(lines, struct view_line, index);
}

/* A list's heading stays in place. Returns the lines in sight, counting from 1. */
static void draw_body(struct screen *screen, int y, int *first, int *last)
{
    struct stop *stop = navigation_current(screen->path);
    int pinned = screen->view->rows->len > 0, count = (int)screen->body->len - pinned;
    int height = screen->body_height -= pinned, widest = 0, width, ignored;
    terminal_size(&width, &ignored);
    if (pinned)
        stop->top = CLAMP(stop->top, stop->chosen - height + 1, stop->chosen);
    stop->top = MAX(MIN(stop->top, count - height), 0);
    *first = stop->top + 1;
    *last = MIN(stop->top + height, count) + pinned;
    for (int i = stop->top; i < *last; i++)
        widest = MAX(widest, (int)strlen(line_at(screen->body, i)->text));
    stop->left = MIN(stop->left, MAX(widest - width, 0));
    for (int i = 0; i < *last - stop->top; i++) {
        const struct view_line *line = line_at(screen->body, i < pinned ? i : i + stop->top);
        terminal_put(y + i, line->text, stop->left, line->style, line->row == stop->chosen);
    }
}

static void draw_view(struct screen *screen, int height)
{
    g_autofree char *title = describe_view(screen->view);
    terminal_put(1, title, 0, STYLE_HEADING, false);
    int room = height - TOP_LINES - BOTTOM_LINES;
    int remarks = MIN((int)screen->remarks->len, room / 2), first, last;
    for (int i = 0; i < remarks; i++)
        terminal_put(height - BOTTOM_LINES - remarks + i, line_at(screen->remarks, i)->text, 0,
                     STYLE_ASIDE, false);
    screen->body_height = room - remarks;
    draw_body(screen, TOP_LINES, &first, &last);
    g_autofree char *status = describe_status(screen, first, last);
    terminal_put(height - 2, status, 0, STYLE_HEADING, false);
}

static void draw(struct screen *screen)
{
    int width, height;
    terminal_size(&width, &height);
    terminal_erase();
    if (width < LEAST_WIDTH || height < LEAST_HEIGHT) {
        terminal_put(0, "Too small", 0, STYLE_PLAIN, false);
    } else {
        g_autofree char *machine = describe_machine(screen->survey);
        terminal_put(0, machine, 0, STYLE_PLAIN, true);
        terminal_put(height - 1, navigation_hints(navigation_current(screen->path)->page.kind), 0,
                     STYLE_PLAIN, true);
        if (screen->view)
            draw_view(screen, height);
    }
    terminal_show();
}

struct screen *screen_open(struct survey *survey, enum order order, struct output *dump,
                           GError **error)
{
    struct terminal *terminal = terminal_open(error);
    if (!terminal)
        return NULL;
    struct screen *screen = g_new(struct screen, 1);
    *screen = (struct screen){
        .survey = survey, .dump = dump, .terminal = terminal, .path = navigation_new(order)};
    draw(screen);
    return screen;
}

void screen_close(struct screen *screen)
{
    terminal_close(screen->terminal);
    forget_view(screen);
    g_array_unref(screen->path);
    g_free(screen->final_words);
    g_free(screen);
}

int screen_fd(const struct screen *screen)
{
    return terminal_fd(screen->terminal);
}

static bool dump_view(const struct screen *screen, GError **error)
{
    GString *text = screen->dump->text;
    g_autofree char *machine = describe_machine(screen->survey),
                    *title = describe_view(screen->view);
    g_string_append_printf(text, "%s\n%s\n", machine, title);
    view_append_lines(text, screen->body, screen->remarks);
    return output_flush(screen->dump, error);
}

static void rebuild(struct screen *screen)
{
    int width, height;
    terminal_size(&width, &height);
    forget_view(screen);
    screen->view = view_build(screen->survey, navigation_current(screen->path)->page,
                              width < WIDE ? AUDIENCE_NARROW : AUDIENCE_WIDE);
    screen->body = view_body_lines(screen->view, width);
    screen->remarks = view_remark_lines(screen->view, width);
    navigation_settle(screen->path, screen->view);
}

bool screen_refresh(struct screen *screen, GError **error)
{
    rebuild(screen);
    draw(screen);
    return !screen->dump || dump_view(screen, error);
}

void screen_freeze(struct screen *screen, const char *reason)
{
    screen->final_words = g_strdup(reason);
}

/* Gets what the new view needs. Stacks go on being taken until the process is left. */
static bool prepare(struct screen *screen, bool rereads, enum screen_wish *wish, GError **error)
{
    struct survey *survey = screen->survey;
    const struct page *page = &navigation_current(screen->path)->page;
    struct process *process = census_find(survey->census, page->subject.pid);
    pid_t root = survey->request.inspects_suspects ? survey->request.root : 0;
    if (screen->final_words)
        return true;
    if (process && (rereads || !process->placed_at))
        survey_reread(survey, process);
    if (page->kind == VIEW_CODE) {
        *wish = MAX(*wish, rereads ? WISH_REFRESH : WISH_SOON);
        return survey_inspect(survey, root ? root : page->subject.pid, page->measure, error);
    }
    return root || page->subject.pid == survey->inspected ||
           survey_inspect(survey, 0, CODE_REMOTE, error);
}

bool screen_take_keys(struct screen *screen, enum screen_wish *wish, GError **error)
{
    *wish = WISH_NOTHING;
    for (int key; (key = terminal_key(screen->terminal)) != KEY_IS_NONE;) {
        screen->message = NULL;
        if (key == 'q' || key == KEY_IS_HANGUP) {
            *wish = WISH_QUIT;
            return true;
        }
        if (key == 'r') {
            if (!prepare(screen, true, wish, error))
                return false;
            *wish = WISH_REFRESH;
        } else if (key == KEY_IS_RESIZE) {
            rebuild(screen);
        } else if (!navigation_scroll(screen->path, screen->view, key, screen->body_height) &&
                   navigation_turn(screen->path, screen->view, key, &screen->message)) {
            if (!prepare(screen, false, wish, error) || !screen_refresh(screen, error))
                return false;
        }
        draw(screen);
    }
    return true;
}
