#include "providers/kernel_site.h"

#include <fnmatch.h>
#include <string.h>

#include "providers/kernel_code.h"
#include "providers/registers.h"
#include "symbols/kernel.h"

enum { PAGE_SIZE_AT_LEAST = 4096 };

struct operand select_by_cookie(struct site *site, struct ir *ir, unsigned ignore)
{
    (void)ignore;
    return site->probes->len == 1 ? NUMBER(0) : ir_helper(ir, get_attach_cookie, CONTEXT);
}

bool is_inside_locks(const char *name)
{
    static const char *const globs[] = {
        "conten*",    "lock_acquire*", "lock_release", "lock_contended", "*spin_*lock*",
        "preempt_*",  "irq_??*able",   "pv_*",         "__pv_*",         "kvm_wait",
        "kvm_kick_*", "in_lock_*",     "*ringbuf*",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(globs); i++)
        if (fnmatch(globs[i], name, 0) == 0)
            return true;
    return false;
}

void confirm_alone(struct site *site, struct ir *ir, struct operand index, unsigned ignore)
{
    (void)site;
    (void)index;
    ir_jump_if(ir, BPF_JNE, ir_call(ir, "firing_would_nest", NO_OPERAND), NUMBER(0), ignore);
}

void site_fail(const struct site *site, const char *message)
{
    g_autoptr(GPtrArray) clauses = site_clauses(site);
    const struct description *first = ((struct clause *)clauses->pdata[0])->descriptions->pdata[0];
    program_fail(site->image->program, first->at, "D_PDESC_KERNEL", "%s: %s", site->name, message);
}

static bool is_tracing_code(const struct kernel_symbol *symbol)
{
    static const char *const prefixes[] = {"bpf_trace_run", "__bpf_trace_", "__traceiter_",
                                           "bpf_get_stack", "__bpf_get_stack"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (symbol->name[0] == prefixes[i][0] && g_str_has_prefix(symbol->name, prefixes[i]))
            return true;
    return is_generated_module(symbol->module);
}

static void add_bound(GArray *bounds, uint64_t address, bool is_ordinary)
{
    if (is_ordinary != bounds->len % 2)
        g_array_append_val(bounds, address);
}

/*
 * The addresses at which ordinary code starts and ends, by turns. Our programs are not loaded yet,
 * and will lie in the gaps between modules; so a module ends with the page of its last symbol.
 */
static GArray *find_bounds(const GArray *symbols)
{
    GArray *bounds = g_array_new(false, false, sizeof(uint64_t));
    const struct kernel_symbol *all = (const struct kernel_symbol *)symbols->data;
    for (guint i = 0; i < symbols->len; i++) {
        add_bound(bounds, all[i].address, all[i].is_code && !is_tracing_code(&all[i]));
        uint64_t page_end = round_up(all[i].address + 1, PAGE_SIZE_AT_LEAST);
        const struct kernel_symbol *next = i + 1 < symbols->len ? &all[i + 1] : NULL;
        if (!next || (next->address > page_end &&
                      (!next->is_code || strcmp(next->module, all[i].module) != 0)))
            add_bound(bounds, page_end, false);
    }
    return bounds;
}

static bool write_bounds(struct catalog *catalog, GError **error)
{
    const GArray *symbols = kernel_code_symbols(catalog, error);
    if (!symbols)
        return false;
    g_autoptr(GArray) bounds = find_bounds(symbols);
    catalog->code_bound_count = bounds->len;
    catalog->code_bounds =
        image_reserve(catalog->image, (size_t)(CODE_ANSWERS + bounds->len) * WORD) +
        CODE_ANSWERS * WORD;
    memcpy(catalog->image->initial->data + catalog->code_bounds, bounds->data,
           (size_t)bounds->len * WORD);
    return true;
}

void drop_tracing_frames(struct site *site, struct ir *ir, struct operand stack)
{
    struct catalog *catalog = site->catalog;
    g_autoptr(GError) error = NULL;
    if (!catalog->code_bounds && !write_bounds(catalog, &error))
        site_fail(site, error->message);
    bool is_at_tracepoint = site->kind.type == BPF_PROG_TYPE_RAW_TRACEPOINT ||
                            site->kind.attach_type == BPF_TRACE_RAW_TP;
    struct operand function = is_at_tracepoint ? NUMBER(0) : ir_helper(ir, get_func_ip, CONTEXT);
    ir_call(ir, "stack_start_at_probe", stack, NUMBER(catalog->code_bounds),
            NUMBER(catalog->code_bound_count), function);
}

void add_caller_frame(struct site *site, struct ir *ir, struct operand stack)
{
    (void)site;
    ir_call(ir, "stack_add_caller", stack, entry_return_address(ir));
}
