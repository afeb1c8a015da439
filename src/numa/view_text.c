/* Turns a view into lines. */
#include "base/arena.h"
#include "base/text.h"
#include "numa/view.h"
#include "output/formats.h"

static void line_clear(void *line)
{
    g_free(((struct view_line *)line)->text);
}

static GArray *lines_new(void)
{
    GArray *lines = g_array_new(false, false, sizeof(struct view_line));
    g_array_set_clear_func(lines, line_clear);
    return lines;
}

static void add_line(GArray *lines, char *text, enum style style, int row)
{
    g_array_append_vals(lines, &(struct view_line){text, style, row}, 1);
}

/* Later lines are indented as the first is. */
static void add_wrapped(GArray *lines, const char *raw, enum style style, int width)
{
    g_autoptr(GString) inert = g_string_new(NULL);
    text_append_inert(inert, raw, strlen(raw), "");
    int indent = (int)strspn(inert->str, " "), room = MAX(width - indent, 1);
    const char *rest = inert->str + indent;
    do {
        int length = (int)strlen(rest);
        const char *blank =
            style < STYLE_COMMAND && length > room ? memrchr(rest, ' ', room + 1) : NULL;
        length = blank ? (int)(blank - rest) : length;
        add_line(lines, g_strdup_printf("%*s%.*s", indent, "", length, rest), style, -1);
        rest += length + strspn(rest + length, " ");
    } while (*rest);
}

static void add_table(GArray *lines, struct sheet *sheet, const GArray *rows)
{
    g_autoptr(GString) text = g_string_new(NULL);
    text_append_rows(text, sheet, (struct position){.starts_sheet = true});
    int row = -1;
    for (char *rest = text->str, *line; (line = strsep(&rest, "\n")) && rest; row++) {
        bool is_choice = rows && row >= 0 && (guint)row < rows->len;
        bool is_alert = is_choice && g_array_index(rows, struct view_row, row).is_alert;
        add_line(lines, g_strdup(line),
                 row < 0    ? STYLE_HEADING
                 : is_alert ? STYLE_ALERT
                            : STYLE_PLAIN,
                 is_choice ? row : -1);
    }
}

GArray *view_body_lines(const struct view *view, int width)
{
    GArray *lines = lines_new();
    const GArray *rows = view->rows;
    FOR_EACH(struct block, block, view->blocks)
        if (block->sheet)
            add_table(lines, block->sheet, g_steal_pointer(&rows));
        else
            add_wrapped(lines, block->text, block->style, width);
    return lines;
}

GArray *view_remark_lines(const struct view *view, int width)
{
    GArray *lines = lines_new();
    FOR_EACH(const char, remark, view->remarks)
        add_wrapped(lines, remark, STYLE_ASIDE, width);
    return lines;
}

void view_append_lines(GString *out, const GArray *body, const GArray *remarks)
{
    const GArray *parts[] = {body, remarks};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        for (guint j = 0; j < parts[i]->len; j++)
            text_append_line(out, g_array_index(parts[i], struct view_line, j).text);
    g_string_append_c(out, '\n');
}
