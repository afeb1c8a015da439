/*
 * syscall::NAME:entry and :return, from the two raw tracepoints that all system calls pass. Unlike
 * each call's own tracepoint, those do not make the kernel skip counter probes meanwhile.
 */
#include <bpf/btf.h>
#include <string.h>
#include <sys/syscall.h>

#include "providers/kernel_site.h"
#include "providers/registers.h"

enum { SYSCALL_ARGUMENTS = 6, LARGEST_ERRNO = 4095 };

/* The tracepoints' arguments. The second is the call's number at entry, and its result at return.
 */
enum { TRACED_REGISTERS = 0, TRACED_VALUE = WORD };

static const struct system_call {
    const char *name;
    unsigned number;
} system_calls[] = {
#include "syscall_table.h"
    /* Newer than some headers, and numbered alike on every architecture. */
    {"cachestat", 451},         {"fchmodat2", 452},        {"map_shadow_stack", 453},
    {"futex_wake", 454},        {"futex_wait", 455},       {"futex_requeue", 456},
    {"statmount", 457},         {"listmount", 458},        {"lsm_get_self_attr", 459},
    {"lsm_set_self_attr", 460}, {"lsm_list_modules", 461}, {"mseal", 462},
    {"setxattrat", 463},        {"getxattrat", 464},       {"listxattrat", 465},
    {"removexattrat", 466},     {"open_tree_attr", 467},   {"file_getattr", 468},
    {"file_setattr", 469},
};

static const char *const probe_names[] = {"entry", "return"};

static bool provide(struct catalog *catalog, const struct description *description, GError **error)
{
    (void)error;
    if (!description_matches(description, PART_PROVIDER, "syscall"))
        return true;
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(system_calls); i++) {
        const struct system_call *call = &system_calls[i / 2];
        const char *parts[] = {"syscall", "vmlinux", call->name, probe_names[i % 2]};
        struct probe *probe = catalog_offer(catalog, &provider_syscall, description, parts);
        if (probe)
            probe->data = (void *)call;
    }
    return true;
}

static bool is_return(const struct probe *probe)
{
    return strcmp(probe->parts[PART_NAME], "return") == 0;
}

static bool typed_argument(struct catalog *catalog, const struct probe *probe, unsigned index,
                           struct typed_argument *argument)
{
    (void)catalog;
    argument->type = &type_long;
    return index < (is_return(probe) ? 2 : SYSCALL_ARGUMENTS);
}

/* A program that the kernel knows the types for loads directly, and saves every call a helper. */
static struct operand saved_register(const struct site *site, struct ir *ir, int32_t offset,
                                     unsigned size)
{
    struct operand registers = ir_track(ir, ir_load(ir, CONTEXT, TRACED_REGISTERS, WORD));
    return (site->kind.attach_btf_id ? ir_load : ir_read_kernel)(ir, registers, offset, size);
}

static struct operand select_entry(struct site *site, struct ir *ir, unsigned ignore)
{
    (void)site;
    (void)ignore;
    return ir_load(ir, CONTEXT, TRACED_VALUE, WORD);
}

static struct operand select_return(struct site *site, struct ir *ir, unsigned ignore)
{
    (void)ignore;
    return saved_register(site, ir, REGISTER_SYSCALL, sizeof(uint32_t));
}

/* 32-bit programs number their calls differently, so theirs would show under wrong names. */
static void confirm_native(struct site *site, struct ir *ir, struct operand index, unsigned ignore)
{
    (void)index;
    jump_if_32_bit(ir, saved_register(site, ir, REGISTER_MODE, sizeof(uint16_t)), ignore);
}

static struct operand entry_argument(struct site *site, struct ir *ir, struct operand index,
                                     unsigned argument)
{
    (void)index;
    static const int32_t registers[] = SYSCALL_ARGUMENT_REGISTERS;
    return argument < SYSCALL_ARGUMENTS ? saved_register(site, ir, registers[argument], WORD)
                                        : NO_OPERAND;
}

/* A failure shows as it does in C: the result is -1, and errno has the cause. */
static struct operand return_argument(struct site *site, struct ir *ir, struct operand index,
                                      unsigned argument)
{
    (void)site;
    (void)index;
    if (argument > 1 && argument != ARGUMENT_ERRNO)
        return NO_OPERAND;
    struct operand result = ir_load(ir, CONTEXT, TRACED_VALUE, WORD);
    struct operand failed =
        ir_compute(ir, BPF_SUB, NUMBER(0), ir_compare(ir, BPF_JGE, result, NUMBER(-LARGEST_ERRNO)));
    if (argument == ARGUMENT_ERRNO)
        return ir_compute(ir, BPF_AND, ir_compute(ir, BPF_SUB, NUMBER(0), result), failed);
    return ir_compute(ir, BPF_OR, result, failed);
}

static struct program_kind kind_for(struct catalog *catalog, const char *typed_tracepoint)
{
    const struct btf *btf = kernel_types_btf(catalog->program->kernel, NULL);
    int id = btf ? btf__find_by_name_kind(btf, typed_tracepoint, BTF_KIND_TYPEDEF) : 0;
    if (id <= 0)
        return (struct program_kind){.type = BPF_PROG_TYPE_RAW_TRACEPOINT};
    return (struct program_kind){BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP, .attach_btf_id = id};
}

static bool plan(struct catalog *catalog, GPtrArray *probes, GError **error)
{
    (void)error;
    static const struct site_hooks hooks[] = {
        {.select = select_entry,
         .confirm = confirm_native,
         .argument = entry_argument,
         .mend_stack = drop_tracing_frames},
        {.select = select_return,
         .confirm = confirm_native,
         .argument = return_argument,
         .mend_stack = drop_tracing_frames},
    };
    struct site *sites[2] = {0};
    FOR_EACH(struct probe, probe, probes) {
        bool returns = is_return(probe);
        unsigned number = ((const struct system_call *)probe->data)->number;
        if (!sites[returns])
            sites[returns] =
                catalog_add_site(catalog, &provider_syscall,
                                 (struct site){
                                     .name = returns ? "syscall:::return" : "syscall:::entry",
                                     .kind = kind_for(catalog, returns ? "btf_trace_sys_exit"
                                                                       : "btf_trace_sys_enter"),
                                     .hooks = &hooks[returns],
                                     .data = returns ? "sys_exit" : "sys_enter",
                                     .rate = SITE_UNLIMITED_RATE,
                                 });
        GPtrArray *by_number = sites[returns]->probes;
        g_ptr_array_set_size(by_number, (gint)MAX(by_number->len, number + 1));
        by_number->pdata[number] = probe;
    }
    return true;
}

const struct provider provider_syscall = {"syscall", provide, typed_argument, plan,
                                          catalog_attach_tracepoint};
