#include "numa/wording.h"

char *size_text(uint64_t bytes)
{
    const char *unit = "KMGT";
    double size = (double)bytes / 1024;
    for (; size >= 1000 && unit[1]; unit++)
        size /= 1024;
    return bytes ? g_strdup_printf("%.*f%c", *unit != 'K' && size < 99.95, size, *unit)
                 : g_strdup("0");
}

void append_shares(GString *out, const struct topology *topology, const double *shares,
                   double least)
{
    bool is_first = true;
    for (int node = 0; node < topology->count; node++) {
        if (shares[node] < least)
            continue;
        g_string_append_printf(out, is_first ? "%.0f%% is on node %d" : " and %.0f%% on node %d",
                               100 * shares[node], topology->nodes[node].id);
        is_first = false;
    }
}
