/*
 * sdt:SUBSYSTEM::NAME, for each of the kernel's tracepoints. They are attached as raw tracepoints:
 * unlike classic ones, those do not make the kernel skip counter probes meanwhile.
 */
#include <errno.h>
#include <string.h>

#include "loader/kernel_links.h"
#include "os/os.h"
#include "providers/kernel_site.h"
#include "providers/tracepoints.h"

enum {
    /*
     * More probes than this share programs, which load slowly. It is not one for all, since the
     * kernel skips a program that would interrupt itself.
     */
    MOST_PROGRAMS = 64,
};

/* Decides without the kernel's types, which take longer to read than most scripts to start. */
static bool may_be_ours(const struct catalog *catalog, const struct description *description)
{
    if (!description_matches(description, PART_PROVIDER, "sdt") ||
        !description_matches(description, PART_FUNCTION, ""))
        return false;
    if (*description->parts[PART_PROVIDER])
        return true;
    bool is_taken = catalog->matches->len > 0 && !description_has_glob(description, PART_NAME);
    return !is_taken && (strchr(description->parts[PART_NAME], '[') ||
                         !strchr(description->parts[PART_NAME], '-'));
}

/* sched-switch stands for sched_switch. A dash in a glob's brackets is a range. */
static char *with_underscores(const char *name)
{
    char *copy = g_strdup(name);
    bool is_in_brackets = false;
    for (char *each = copy; *each; each++) {
        is_in_brackets = *each == '[' || (is_in_brackets && *each != ']');
        if (*each == '-' && !is_in_brackets)
            *each = '_';
    }
    return copy;
}

/* Besides its subsystem, a tracepoint answers to its kernel module and to its name's first word. */
static void offer(struct catalog *catalog, const struct description *description,
                  struct tracepoint *tracepoint)
{
    const char *owner = kernel_types_name(tracepoint->owner);
    const char *subsystem = tracepoint_subsystem(catalog->arena, tracepoint->name);
    g_autofree char *first_word = g_strndup(tracepoint->name, strcspn(tracepoint->name, "_"));
    struct description wanted = *description;
    if (description_matches(description, PART_MODULE, owner) ||
        (!subsystem && strcmp(description->parts[PART_MODULE], first_word) == 0))
        wanted.parts[PART_MODULE] = "";
    const char *parts[] = {"sdt", subsystem ? subsystem : owner, "", tracepoint->name};
    struct probe *probe = catalog_offer(catalog, &provider_sdt, &wanted, parts);
    if (probe)
        probe->data = tracepoint;
}

static bool provide(struct catalog *catalog, const struct description *description, GError **error)
{
    if (!may_be_ours(catalog, description))
        return true;
    GPtrArray *tracepoints = tracepoints_list(catalog, error);
    if (!tracepoints)
        return false;
    g_autofree char *name = with_underscores(description->parts[PART_NAME]);
    struct description wanted = *description;
    wanted.parts[PART_NAME] = name;
    FOR_EACH(struct tracepoint, tracepoint, tracepoints)
        if (description_matches(&wanted, PART_NAME, tracepoint->name))
            offer(catalog, &wanted, tracepoint);
    return true;
}

static bool typed_argument(struct catalog *catalog, const struct probe *probe, unsigned index,
                           struct typed_argument *argument)
{
    if (index < NUMBERED_ARGUMENTS)
        argument->type = tracepoint_signature(catalog, probe->data)->parameters[index];
    return argument->type != NULL;
}

static const struct type *type_of(const struct probe *probe, unsigned argument)
{
    return ((const struct tracepoint *)probe->data)->signature->parameters[argument];
}

/* The kernel would not attach a program that loads from past a tracepoint's last argument. */
static struct operand fetch_argument(struct site *site, struct ir *ir, struct operand index,
                                     unsigned argument)
{
    if (!site_has_argument(site, type_of, argument))
        return NO_OPERAND;
    int32_t offset = (int32_t)argument * WORD;
    struct operand word = site->probes->len == 1 ? ir_load(ir, CONTEXT, offset, WORD)
                                                 : ir_read_kernel(ir, CONTEXT, offset, WORD);
    return gen_extended_argument(site, ir, index, type_of, argument, word);
}

static struct site *add_site(struct catalog *catalog, const char *name, bool needs_guard)
{
    struct site_hooks hooks = {.select = select_by_cookie,
                               .confirm = needs_guard ? confirm_alone : NULL,
                               .argument = fetch_argument,
                               .mend_stack = drop_tracing_frames};
    return catalog_add_site(catalog, &provider_sdt,
                            (struct site){.name = name,
                                          .kind.type = BPF_PROG_TYPE_RAW_TRACEPOINT,
                                          .hooks = arena_copy(catalog->arena, &hooks, sizeof hooks),
                                          .rate = SITE_UNLIMITED_RATE});
}

static bool plan(struct catalog *catalog, GPtrArray *probes, GError **error)
{
    (void)error;
    struct site *shared[MOST_PROGRAMS] = {0};
    bool shares = probes->len > MOST_PROGRAMS && kernel_has_tracepoint_cookies();
    for (int i = 0; shares && i < MOST_PROGRAMS; i++)
        shared[i] = add_site(catalog, "sdt probes", false);
    unsigned shared_count = 0;
    FOR_EACH(struct probe, probe, probes) {
        bool needs_guard = is_inside_locks(probe->parts[PART_NAME]);
        tracepoint_signature(catalog, probe->data);
        struct site *site = shares && !needs_guard
                                ? shared[shared_count++ % MOST_PROGRAMS]
                                : add_site(catalog, probe_name(catalog->arena, probe), needs_guard);
        g_ptr_array_add(site->probes, probe);
    }
    os_raise_file_limit();
    return true;
}

static bool attach(struct catalog *catalog, struct site *site, GError **error)
{
    FOR_EACH(const struct probe, probe, site->probes) {
        int link = link_tracepoint(probe->parts[PART_NAME], site->program_fd, probe_index);
        if (link < 0)
            return loader_fail(error, errno, "attach to the tracepoint", probe->parts[PART_NAME]);
        loader_hold_link(catalog->loader, link);
    }
    return true;
}

const struct provider provider_sdt = {"sdt", provide, typed_argument, plan, attach};
