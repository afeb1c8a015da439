#include "commands/figure_cells.h"

void mark_scaled(struct sheet *sheet, double share, bool is_estimate)
{
    char mark[16] = "";
    if (share < 1) {
        g_snprintf(mark, sizeof mark, "(%d%%)", (int)(100 * share));
        sheet_note(sheet, "(N%%): scaled up from the N%% of the time for which it was counted");
    }
    if (is_estimate)
        g_strlcat(mark, "~", sizeof mark);
    if (*mark)
        sheet_mark(sheet, mark);
}
