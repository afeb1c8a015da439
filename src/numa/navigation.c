#include "numa/navigation.h"

#include "numa/terminal.h"

enum { SIDESTEP = 20, FARTHEST = 1 << 24 };

GArray *navigation_new(enum order order)
{
    struct stop home = {.page = {VIEW_PROCESSES, .order = order}};
    return g_array_append_val(g_array_new(false, false, sizeof home), home);
}

static bool is_same_subject(struct subject first, struct subject second)
{
    return first.pid == second.pid && first.tid == second.tid && first.area == second.area &&
           first.node == second.node;
}

static struct subject row_subject(const struct view *view, int row)
{
    return g_array_index(view->rows, struct view_row, row).subject;
}

void navigation_settle(GArray *path, const struct view *view)
{
    struct stop *stop = navigation_current(path);
    int rows = (int)view->rows->len;
    for (int row = 0; stop->follows_subject && row < rows; row++)
        if (is_same_subject(row_subject(view, row), stop->subject))
            stop->chosen = row;
    stop->chosen = MAX(MIN(stop->chosen, rows - 1), 0);
    stop->subject = rows ? row_subject(view, stop->chosen) : stop->page.subject;
}

bool navigation_scroll(GArray *path, const struct view *view, int key, int height)
{
    struct stop *stop = navigation_current(path);
    if (key == KEY_IS_LEFT || key == KEY_IS_RIGHT) {
        stop->left = MAX(stop->left + (key == KEY_IS_LEFT ? -SIDESTEP : SIDESTEP), 0);
        return true;
    }
    const int steps[][2] = {{KEY_IS_UP, -1},           {KEY_IS_DOWN, 1},
                            {KEY_IS_PAGE_UP, -height}, {KEY_IS_PAGE_DOWN, height},
                            {KEY_IS_FIRST, -FARTHEST}, {KEY_IS_LAST, FARTHEST}};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        if (key != steps[i][0])
            continue;
        *(view->rows->len ? &stop->chosen : &stop->top) += steps[i][1];
        stop->follows_subject = false;
        navigation_settle(path, view);
        stop->follows_subject = true;
        return true;
    }
    return false;
}

/* A key that leads to the kind of view that is there already does nothing. */
static void go(GArray *path, enum view_kind kind, struct subject subject)
{
    struct stop *from = navigation_current(path);
    struct stop next = {
        .page = {kind, subject, from->page.order, CODE_REMOTE, from->page.is_per_instruction}};
    from->follows_subject = true;
    if (kind != from->page.kind)
        g_array_append_val(path, next);
}

static void go_to_process(GArray *path, enum view_kind kind, const char **message)
{
    struct subject subject = navigation_current(path)->subject;
    subject.area = kind == VIEW_CODE ? subject.area : 0;
    if (subject.pid)
        go(path, kind, subject);
    else
        *message = "Choose a process first.";
}

static void enter(GArray *path, const char **message)
{
    const struct stop *stop = navigation_current(path);
    struct subject subject = stop->subject;
    if (stop->page.kind == VIEW_NODES)
        go(path, VIEW_NODE, subject);
    else if (stop->page.kind == VIEW_BY_NODE && !subject.tid)
        go(path, VIEW_THREADS, subject);
    else if (stop->page.kind == VIEW_AREAS)
        go(path, VIEW_HOMES, subject);
    else if (stop->page.kind == VIEW_PROCESSES || stop->page.kind == VIEW_THREADS)
        go_to_process(path, VIEW_BY_NODE, message);
}

static void take_digit(struct stop *stop, int number)
{
    if (stop->page.kind == VIEW_CODE && number <= CODE_INSTRUCTIONS)
        *stop = (struct stop){.page = {VIEW_CODE, stop->page.subject, stop->page.order, number,
                                       stop->page.is_per_instruction}};
    if (stop->page.kind == VIEW_PROCESSES || stop->page.kind == VIEW_THREADS) {
        stop->page.order = number;
        *stop = (struct stop){.page = stop->page};
    }
}

bool navigation_turn(GArray *path, const struct view *view, int key, const char **message)
{
    static const int general[][2] = {
        {'n', VIEW_NODES}, {'m', VIEW_MATRIX}, {'a', VIEW_ADVICE}, {KEY_IS_HELP, VIEW_HELP}};
    struct stop *stop = navigation_current(path);
    for (size_t i = 0; i < G_N_ELEMENTS(general); i++) {
        if (key == general[i][0]) {
            go(path, general[i][1], (struct subject){0});
            return true;
        }
    }
    const struct sources *sources = view->survey->sources;
    if (key == 'h' || key == 'b' || key == KEY_IS_BACK)
        g_array_set_size(path, key == 'h' ? 1 : MAX(path->len - 1, 1));
    else if (key == KEY_IS_ENTER)
        enter(path, message);
    else if (key == 'l' || key == 'd' || key == 'c')
        go_to_process(path, key == 'l' ? VIEW_AREAS : key == 'd' ? VIEW_HOMES : VIEW_CODE, message);
    else if (key >= '1' && key <= '1' + ORDER_AWAY)
        take_digit(stop, key - '1');
    else if (key == 'i' && sources_count_accesses(sources) && sources_count_instructions(sources))
        stop->page.is_per_instruction = !stop->page.is_per_instruction;
    else if (key == 'i')
        *message = "RPI and LPI need counters that are missing here; ? says why.";
    else if (key == 'o' || key == 'p')
        *message = "Cache occupancy would need resctrl groups, and numatop changes no setting.";
    else
        return false;
    return true;
}

const char *navigation_hints(enum view_kind kind)
{
    switch (kind) {
    case VIEW_PROCESSES:
        return "Q quit  ? help  Enter process  C code  L areas  A advice  N nodes  1-6 sort";
    case VIEW_BY_NODE:
        return "Q quit  ? help  B back  Enter threads  C code  L areas  A advice  N nodes";
    case VIEW_THREADS:
        return "Q quit  ? help  B back  Enter thread  C code  L areas  A advice  1-5 sort";
    case VIEW_AREAS:
        return "Q quit  ? help  B back  Enter area by node  C its code  D all by node";
    case VIEW_HOMES:
        return "Q quit  ? help  B back  H home  C code  L areas  A advice";
    case VIEW_CODE:
        return "Q quit  ? help  B back  H home  1 remote  2 local  3 time  4 instructions";
    case VIEW_NODES:
        return "Q quit  ? help  B back  H home  Enter node  M node to node  A advice";
    default:
        return "Q quit  ? help  B back  H home  A advice  N nodes  M node to node";
    }
}
