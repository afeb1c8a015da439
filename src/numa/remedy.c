#include "numa/remedy.h"

#include "base/text.h"
#include "os/os.h"

enum { MOST_EMPTY_WORDS = 4 };

static GArray *list_after(const char *text, const char *label)
{
    const char *at = text ? strstr(text, label) : NULL;
    return at ? os_parse_cpu_list(at + strlen(label)) : NULL;
}

struct confines confines_read(pid_t number)
{
    g_autofree char *status = os_read_text("/proc/%d/status", number);
    g_autofree char *cpuset = os_read_text("/proc/%d/cpuset", number);
    g_autofree char *cpus =
        cpuset ? os_read_text("/sys/fs/cgroup%s/cpuset.cpus.effective", cpuset) : NULL;
    return (struct confines){.affinity = list_after(status, "\nCpus_allowed_list:\t"),
                             .cpuset_cpus = list_after(cpus, ""),
                             .memory_nodes = list_after(status, "\nMems_allowed_list:\t")};
}

void confines_clear(struct confines *confines)
{
    g_clear_pointer(&confines->affinity, g_array_unref);
    g_clear_pointer(&confines->cpuset_cpus, g_array_unref);
    g_clear_pointer(&confines->memory_nodes, g_array_unref);
}

static bool allows(const GArray *limit, int number)
{
    return !limit || os_cpu_list_has(limit, number);
}

GArray *confines_cpus_on(const struct confines *confines, const struct numa_node *node)
{
    GArray *cpus = g_array_new(false, false, sizeof(int));
    for (guint i = 0; i < node->cpus->len; i++)
        if (allows(confines->cpuset_cpus, g_array_index(node->cpus, int, i)))
            g_array_append_val(cpus, g_array_index(node->cpus, int, i));
    return cpus;
}

bool confines_allow_memory(const struct confines *confines, const struct numa_node *node)
{
    return allows(confines->memory_nodes, node->id);
}

bool confines_hold_to(const struct confines *confines, const struct numa_node *node)
{
    for (guint i = 0; confines->affinity && i < confines->affinity->len; i++)
        if (!allows(node->cpus, g_array_index(confines->affinity, int, i)))
            return false;
    return confines->affinity;
}

/* Such as 0-3,8. */
static void append_list(GString *out, const GArray *list)
{
    const int *numbers = (const int *)list->data;
    for (guint first = 0, last = 0; first < list->len; first = ++last) {
        while (last + 1 < list->len && numbers[last + 1] == numbers[last] + 1)
            last++;
        g_string_append_printf(out, "%s%d", first ? "," : "", numbers[first]);
        if (last > first)
            g_string_append_printf(out, "-%d", numbers[last]);
    }
}

char *command_to_move(pid_t pid, const GArray *cpus, const GArray *from, int to)
{
    GString *command = g_string_new(NULL);
    if (cpus) {
        g_string_append(command, "taskset -a -p -c ");
        append_list(command, cpus);
        g_string_append_printf(command, " %d%s", pid, from ? " && " : "");
    }
    if (from) {
        g_string_append_printf(command, "migratepages %d ", pid);
        append_list(command, from);
        g_string_append_printf(command, " %d", to);
    }
    return g_string_free(command, false);
}

/*
 * Printing turns control characters into \xNN, which only $'...' turns back. Quotes are written
 * that way too, so that the word stays one word in a shell without $'...'.
 */
static void append_word(GString *out, const char *word)
{
    size_t length = strlen(word);
    g_autoptr(GString) inert = g_string_new(NULL);
    text_append_inert(inert, word, length, "");
    if (length && strspn(word, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-+=:,./@%") == length) {
        g_string_append(out, word);
    } else if (inert->len == length) {
        g_autofree char *quoted = g_shell_quote(word);
        g_string_append(out, quoted);
    } else {
        g_string_append(out, "$'");
        for (; *word; word++)
            if (g_ascii_isprint(*word) && !strchr("'\\", *word))
                g_string_append_c(out, *word);
            else
                g_string_append_printf(out, "\\x%02x", (unsigned char)*word);
        g_string_append_c(out, '\'');
    }
}

char *command_to_restart(pid_t number, const char *numactl_options)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", number);
    g_autoptr(GString) words = os_read_bytes(path);
    GString *command = g_string_new(NULL);
    g_string_printf(command, "numactl %s", numactl_options);
    /* A program that has written its title over its arguments leaves many empty ones behind. */
    gsize filled = words ? words->len : 0;
    while (filled && !words->str[filled - 1])
        filled--;
    if (words && words->len - filled > MOST_EMPTY_WORDS)
        g_string_truncate(words, filled);
    g_string_append(command, words && *words->str == '-' ? " --" : "");
    for (gsize at = 0; words && at < words->len; at += strlen(words->str + at) + 1) {
        g_string_append_c(command, ' ');
        append_word(command, words->str + at);
    }
    return g_string_free(command, false);
}
