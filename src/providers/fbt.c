/*
 * fbt:MODULE:FUNCTION:entry and :return.
 *
 * An fentry or fexit program is cheapest, and does not make the kernel skip counter probes, but it
 * serves one function. Functions that cannot have one share kprobe programs, and so do all when
 * there are many and the kernel attaches kprobes in bulk.
 */
#include <errno.h>
#include <string.h>

#include "loader/kernel_links.h"
#include "os/os.h"
#include "providers/kernel_code.h"
#include "providers/kernel_site.h"
#include "providers/registers.h"
#include "providers/skips.h"

enum {
    RESULT_ARGUMENT = 1,
    FEWEST_IN_BULK = 100,
    /* The kernel waits for all CPUs as it takes each one away. */
    MOST_ONE_BY_ONE = 2000,
    MOST_NAMES_TOLD = 8,
};

/* What all of a run's sites share. */
struct attachment {
    guint probe_count, sites_left;
    GPtrArray *refused; /* probes */
};

static bool is_return(const struct probe *probe)
{
    return strcmp(probe->parts[PART_NAME], "return") == 0;
}

static bool names_function(const struct description *description,
                           const struct kernel_function *function)
{
    return description_matches(description, PART_FUNCTION, function->name) &&
           description_matches(description, PART_MODULE, function->module);
}

/* A description that names no provider and no function of the kernel is misspelt, not refused. */
static bool is_meant(struct catalog *catalog, const struct description *description)
{
    if (*description->parts[PART_PROVIDER])
        return true;
    GPtrArray *functions = kernel_functions(catalog, NULL);
    for (guint i = 0; functions && i < functions->len; i++)
        if (names_function(description, functions->pdata[i]))
            return true;
    return false;
}

static bool provide(struct catalog *catalog, const struct description *description, GError **error)
{
    static const char *const names[] = {"entry", "return"};
    if (!description_matches(description, PART_PROVIDER, "fbt") ||
        !(description_matches(description, PART_NAME, names[0]) ||
          description_matches(description, PART_NAME, names[1])))
        return true;
    g_autoptr(GError) refusal = NULL;
    if (!kernel_functions_are_open(catalog, &refusal))
        return !error || catalog->matches->len > 0 || !is_meant(catalog, description) ||
               fail(error, "%s", refusal->message);
    GPtrArray *functions = kernel_functions(catalog, error);
    if (!functions)
        return false;
    FOR_EACH(struct kernel_function, function, functions) {
        for (size_t i = 0; i < G_N_ELEMENTS(names) && names_function(description, function); i++) {
            const char *parts[] = {"fbt", function->module, function->name, names[i]};
            struct probe *probe = catalog_offer(catalog, &provider_fbt, description, parts);
            if (probe)
                probe->data = function;
        }
    }
    return true;
}

static const struct type *declared_type(const struct probe *probe, unsigned argument)
{
    const struct signature *signature = ((const struct kernel_function *)probe->data)->signature;
    if (is_return(probe))
        return argument == RESULT_ARGUMENT ? signature->result : argument == 0 ? &type_long : NULL;
    return argument < NUMBERED_ARGUMENTS ? signature->parameters[argument] : NULL;
}

static bool typed_argument(struct catalog *catalog, const struct probe *probe, unsigned index,
                           struct typed_argument *argument)
{
    kernel_function_signature(catalog, probe->data);
    argument->type = declared_type(probe, index);
    return argument->type != NULL;
}

/* Where the types do not say, an argument is its whole word. */
static const struct type *type_of(const struct probe *probe, unsigned argument)
{
    const struct signature *signature = ((const struct kernel_function *)probe->data)->signature;
    const struct type *type = declared_type(probe, argument);
    bool may_exist = is_return(probe) ? argument == RESULT_ARGUMENT && !signature->is_known
                                      : !signature->is_known || signature->is_variadic;
    return type ? type : may_exist ? &type_long : NULL;
}

/* A trampoline's context has a word for each parameter, and then the result. */
static struct operand fetch_word(const struct site *site, struct ir *ir, unsigned argument)
{
    const struct probe *first = site->probes->pdata[0];
    if (site->kind.type == BPF_PROG_TYPE_KPROBE)
        return is_return(first) ? ir_load(ir, CONTEXT, REGISTER_RESULT, WORD)
                                : entry_argument_word(ir, argument);
    if (is_return(first))
        argument = ((const struct kernel_function *)first->data)->signature->count;
    /* A plain load would give a typed pointer, on which the verifier allows no arithmetic. */
    return ir_read_kernel(ir, CONTEXT, (int32_t)argument * WORD, WORD);
}

static struct operand fetch_argument(struct site *site, struct ir *ir, struct operand index,
                                     unsigned argument)
{
    /* DTrace has the return instruction's offset here, which Linux does not tell. */
    if (argument == 0 && is_return(site->probes->pdata[0]))
        return NUMBER(-1);
    if (!site_has_argument(site, type_of, argument))
        return NO_OPERAND;
    return gen_extended_argument(site, ir, index, type_of, argument,
                                 fetch_word(site, ir, argument));
}

static struct site *add_site(struct catalog *catalog, const struct probe *first,
                             struct program_kind kind, struct attachment *attachment)
{
    bool is_at_breakpoint = kind.type == BPF_PROG_TYPE_KPROBE && !is_return(first);
    struct site_hooks hooks = {
        .select = select_by_cookie,
        .confirm = is_inside_locks(first->parts[PART_FUNCTION]) ? confirm_alone : NULL,
        .argument = fetch_argument,
        .mend_stack = is_at_breakpoint ? add_caller_frame : drop_tracing_frames,
    };
    attachment->sites_left++;
    return catalog_add_site(catalog, &provider_fbt,
                            (struct site){.name = probe_name(catalog->arena, first),
                                          .kind = kind,
                                          .hooks = arena_copy(catalog->arena, &hooks, sizeof hooks),
                                          .data = attachment,
                                          .rate = SITE_UNLIMITED_RATE});
}

static void plan_side(struct catalog *catalog, GPtrArray *probes, bool returns, bool in_bulk,
                      struct attachment *attachment)
{
    struct program_kind kprobes = {.type = BPF_PROG_TYPE_KPROBE,
                                   .attach_type = in_bulk ? BPF_TRACE_KPROBE_MULTI : 0};
    struct site *shared[2] = {0}; /* without and with the guard for locks */
    FOR_EACH(struct probe, probe, probes) {
        struct program_kind kind;
        if (is_return(probe) != returns)
            continue;
        kernel_function_signature(catalog, probe->data);
        if (!in_bulk && kernel_function_trampoline(catalog, probe->data, returns, &kind)) {
            g_ptr_array_add(add_site(catalog, probe, kind, attachment)->probes, probe);
            continue;
        }
        struct site **site = &shared[is_inside_locks(probe->parts[PART_FUNCTION])];
        if (*site)
            (*site)->name = returns ? "fbt return probes" : "fbt entry probes";
        else
            *site = add_site(catalog, probe, kprobes, attachment);
        g_ptr_array_add((*site)->probes, probe);
    }
}

static bool plan(struct catalog *catalog, GPtrArray *probes, GError **error)
{
    bool in_bulk = probes->len >= FEWEST_IN_BULK && kernel_has_bulk_kprobes();
    if (!in_bulk && probes->len > MOST_ONE_BY_ONE)
        return fail(error,
                    "the script has %u fbt probes, over the limit of %d on a kernel that cannot "
                    "attach them in bulk (CONFIG_FPROBE); name a module, or fewer functions",
                    probes->len, MOST_ONE_BY_ONE);
    struct attachment *attachment = ARENA_NEW(catalog->arena, struct attachment);
    attachment->probe_count = probes->len;
    attachment->refused = arena_list(catalog->arena);
    /* The kprobe attached last runs first, so an entry still sees the true return address. */
    plan_side(catalog, probes, true, in_bulk, attachment);
    plan_side(catalog, probes, false, in_bulk, attachment);
    os_raise_file_limit();
    return true;
}

/* Notes that the kernel will not probe this function. Any other cause is a failure. */
static bool note_refusal(struct site *site, guint index, GError **error)
{
    struct attachment *attachment = site->data;
    struct probe *probe = site->probes->pdata[index];
    int cause = errno;
    if (cause == EPERM || cause == EACCES || cause == EMFILE || cause == ENFILE || cause == ENOMEM)
        return loader_fail(error, cause, "attach to", probe_name(site->catalog->arena, probe));
    GPtrArray *refused = attachment->refused;
    if (refused->len == 0 || refused->pdata[refused->len - 1] != probe)
        g_ptr_array_add(refused, probe);
    return true;
}

/* The kernel does not say which function it refuses, so a refused list is tried in halves. */
static bool attach_kprobes(struct site *site, const uint64_t *addresses, const uint64_t *indexes,
                           guint count, GError **error)
{
    bool returns = is_return(site->probes->pdata[0]);
    bool in_bulk = site->kind.attach_type == BPF_TRACE_KPROBE_MULTI;
    if (in_bulk || count == 1) {
        int link = in_bulk ? link_kprobes(addresses, indexes, count, returns, site->program_fd)
                           : link_kprobe(*addresses, returns, site->program_fd, *indexes);
        if (link >= 0)
            skips_hold_kprobes(site->catalog, site, link, returns);
        if (link >= 0 || count == 1)
            return link >= 0 || note_refusal(site, *indexes, error);
    }
    guint half = count / 2;
    return attach_kprobes(site, addresses, indexes, half, error) &&
           attach_kprobes(site, addresses + half, indexes + half, count - half, error);
}

static bool attach_site(struct site *site, GError **error)
{
    if (site->kind.type == BPF_PROG_TYPE_TRACING) {
        int link = link_trampoline(site->program_fd);
        if (link >= 0)
            loader_hold_link(site->catalog->loader, link);
        return link >= 0 || note_refusal(site, 0, error);
    }
    g_autoptr(GArray) addresses = g_array_new(false, false, WORD);
    g_autoptr(GArray) indexes = g_array_new(false, false, WORD);
    FOR_EACH(const struct probe, probe, site->probes) {
        for (const struct kernel_function *each = probe->data; each; each = each->namesake) {
            g_array_append_val(addresses, each->address);
            g_array_append_vals(indexes, &(uint64_t){probe_index}, 1);
        }
    }
    return attach_kprobes(site, (uint64_t *)addresses->data, (uint64_t *)indexes->data,
                          addresses->len, error);
}

static bool is_named_in_full(const struct probe *probe)
{
    FOR_EACH(const struct clause, clause, probe->clauses)
        FOR_EACH(const struct description, description, clause->descriptions)
            if (strcmp(description->parts[PART_FUNCTION], probe->parts[PART_FUNCTION]) == 0 &&
                strcmp(description->parts[PART_PROVIDER], "fbt") == 0)
                return true;
    return false;
}

/* What a glob matched is left out; what the script asked for by name it has to get. */
static bool tell_refusals(struct catalog *catalog, const struct attachment *attachment,
                          GError **error)
{
    static const char why[] = "the kernel lets no probe into code that tracing itself relies on, "
                              "or that was built without the means";
    GPtrArray *refused = attachment->refused;
    g_autoptr(GString) names = g_string_new(NULL);
    FOR_EACH(const struct probe, probe, refused) {
        if (is_named_in_full(probe) || refused->len == attachment->probe_count)
            return fail(error, "cannot attach to %s: %s", probe_name(catalog->arena, probe), why);
        if (probe_index < MOST_NAMES_TOLD)
            g_string_append_printf(names, " %s:%s", probe->parts[PART_FUNCTION],
                                   probe->parts[PART_NAME]);
    }
    if (refused->len > 0)
        diagnose("%u of %u fbt probes will not fire, since %s:%s%s", refused->len,
                 attachment->probe_count, why, names->str,
                 refused->len > MOST_NAMES_TOLD ? " ..." : "");
    return true;
}

static bool attach(struct catalog *catalog, struct site *site, GError **error)
{
    struct attachment *attachment = site->data;
    return attach_site(site, error) &&
           (--attachment->sites_left > 0 || tell_refusals(catalog, attachment, error));
}

const struct provider provider_fbt = {"fbt", provide, typed_argument, plan, attach};
