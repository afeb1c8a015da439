#include "funcs/hazards.h"

#include <string.h>

#include "symbols/eh_frame.h"
#include "symbols/elf_file.h"
#include "symbols/search.h"

#define V8_MARK "_ZN2v87Isolate3NewERKNS0_12CreateParamsE"
#define LUAJIT_MARK "luaJIT_setmode"
#define JVM_MARK "JVM_MonitorWait"

static const char looks_at_caller[] = "it looks at its caller";

/* Names are compared without leading underscores. */
static const struct {
    const char *globs, *reason;
} returning_hazards[] = {
    {"setjmp sigsetjmp savectx vfork libc_vfork getcontext clone clone3", "it returns twice"},
    {"swapcontext setcontext start_context jump_fcontext ontop_fcontext", "it switches stacks"},
    {"dlsym dlvsym dlopen dlmopen dl_iterate_phdr libc_dlopen_mode backtrace Unwind_Backtrace "
     "Unwind_RaiseException Unwind_Resume* Unwind_ForcedUnwind unw_getcontext U*_getcontext",
     looks_at_caller},
};

/* These keep registers that ordinary calls do not, or are not called at all. */
static const char own_conventions[] =
    "dl_runtime_resolve* dl_runtime_profile* dl_tlsdesc_* restore_rt x86_*_thunk* llvm_retpoline_* "
    "morestack* mcount fentry__ OUTLINED_FUNCTION_*";

struct frame_row {
    uint64_t start;
    struct unwind_source cfa;
};

struct hazards {
    struct code_reader *code;
    uint64_t entry_point;
    bool has_v8, has_jvm;
    GArray *rows;
};

static void ignore_function(void *data, uint64_t start, uint64_t end)
{
    (void)data, (void)start, (void)end;
}

static void add_row(void *data, uint64_t start, const struct unwind_rule *rule)
{
    struct frame_row row = {start, rule->cfa};
    g_array_append_val(((struct hazards *)data)->rows, row);
}

struct hazards *hazards_new(struct code_reader *code)
{
    struct hazards *hazards = g_new(struct hazards, 1);
    GElf_Ehdr header = {0};
    gelf_getehdr(code->file.elf, &header);
    *hazards = (struct hazards){code, header.e_entry,
                                .rows = g_array_new(false, false, sizeof(struct frame_row))};
    uint64_t address;
    hazards->has_v8 = code_reader_find_symbol(code, V8_MARK, &address);
    hazards->has_jvm = code_reader_find_symbol(code, JVM_MARK, &address);
    if (!UNWIND_ARM64)
        eh_frame_read(code->file.elf, ".eh_frame",
                      &(struct eh_frame_sink){ignore_function, add_row, hazards});
    g_array_sort(hazards->rows, compare_keys);
    return hazards;
}

void hazards_free(struct hazards *hazards)
{
    g_array_unref(hazards->rows);
    g_free(hazards);
}

static bool is_among(const char *name, const char *globs)
{
    name += strspn(name, "_");
    for (const char *glob = globs; *glob; glob += strspn(glob, " ")) {
        size_t length = strcspn(glob, " ");
        g_autofree char *one = *glob == *name ? g_strndup(glob, length) : NULL;
        if (one && g_pattern_match_simple(one, name))
            return true;
        glob += length;
    }
    return false;
}

static bool is_v8_builtin(const struct hazards *hazards, const struct symbol *symbol)
{
    return hazards->has_v8 && g_str_has_prefix(symbol->name, "Builtins_");
}

const char *hazard_to_probing(struct hazards *hazards, const struct symbol *symbol)
{
    return is_v8_builtin(hazards, symbol) ? "V8 runs a copy, where a breakpoint would kill it"
                                          : NULL;
}

const char *hazard_to_patching(struct hazards *hazards, const struct symbol *symbol)
{
    if (is_among(symbol->name, own_conventions) || is_v8_builtin(hazards, symbol) ||
        code_reader_has_frame(hazards->code, symbol->address))
        return "it is not called as functions are";
    return NULL;
}

#ifdef __x86_64__
/* mov DISTANCE(%rsp or %rbp), REGISTER, where the unwind table has the return address. */
static bool takes_return_address(const struct hazards *hazards, uint64_t address,
                                 const uint8_t *bytes)
{
    if ((bytes[0] & 0xfb) != 0x48 || bytes[1] != 0x8b)
        return false;
    unsigned mode = bytes[2] >> 6, base = bytes[2] & 7;
    bool is_from_stack = base == 4 && bytes[3] == 0x24;
    if (mode == 3 || !(is_from_stack || (base == 5 && mode)))
        return false;
    int32_t distance = 0;
    if (mode == 1)
        distance = bytes[3 + is_from_stack] - (bytes[3 + is_from_stack] & 0x80) * 2;
    else if (mode == 2)
        memcpy(&distance, bytes + 3 + is_from_stack, sizeof distance);
    const GArray *rows = hazards->rows;
    size_t count = count_up_to(rows->data, rows->len, sizeof(struct frame_row), address);
    struct unwind_source cfa =
        count ? g_array_index(rows, struct frame_row, count - 1).cfa : unwind_rule_at_entry().cfa;
    return cfa.base == (is_from_stack ? UNWIND_SP : UNWIND_FP) && distance == cfa.offset - 8;
}
#else
/* xpaclri, or mov REGISTER, x30. */
static bool takes_return_address(const struct hazards *hazards, uint64_t address,
                                 const uint8_t *bytes)
{
    (void)hazards, (void)address;
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word == 0xd50320ff || (word & ~UINT32_C(31)) == 0xaa1e03e0;
}
#endif

static bool part_looks_at_caller(const struct hazards *hazards, const struct flow *flow,
                                 struct code_range range)
{
    enum { SLACK = 16 };
    g_autofree uint8_t *bytes = g_try_malloc0(range.size + SLACK);
    if (!bytes || !code_reader_read(hazards->code, range.start, bytes, range.size))
        return false;
    for (guint i = 0; i < flow->steps->len; i++) {
        uint64_t address = flow_step(flow, i)->instruction.address;
        if (address - range.start < range.size &&
            takes_return_address(hazards, address, bytes + (address - range.start)))
            return true;
    }
    return false;
}

static const char *hazard_by_name(const char *name)
{
    g_autofree char *plain = g_strndup(name, strcspn(name, "@"));
    for (size_t i = 0; i < G_N_ELEMENTS(returning_hazards); i++)
        if (is_among(plain, returning_hazards[i].globs))
            return returning_hazards[i].reason;
    return NULL;
}

const char *hazard_to_returning(struct hazards *hazards, const struct symbol *symbol,
                                const struct flow *flow)
{
    if (symbol->address == hazards->entry_point)
        return "it has no caller";
    if (hazards->has_v8)
        return "V8 reads and rewrites return addresses";
    if (hazards->has_jvm)
        return "the JVM reads and rewrites return addresses";
    if (hazard_to_patching(hazards, symbol))
        return "its returns cannot be matched with its entries";
    const char *reason = hazard_by_name(symbol->name);
    for (guint i = 0; !reason && i < flow->parts->len; i++)
        if (part_looks_at_caller(hazards, flow, flow_part(flow, i)->range))
            reason = looks_at_caller;
    for (guint i = 0; !reason && i < flow->steps->len; i++) {
        const struct step *step = flow_step(flow, i);
        const struct symbol *callee =
            step->role == STEP_EXITS && step->instruction.kind == INSTRUCTION_JUMP
                ? binary_function_at(hazards->code->binary, step->instruction.target)
                : NULL;
        if (callee && hazard_by_name(callee->name))
            reason = "it jumps to a function that needs the true return address";
    }
    return reason;
}

enum agent_reason hazard_to_process(const struct code_reader *code, const char *name)
{
    /* Coroutines that take turns on one stack would overwrite each other's true addresses. */
    if (g_str_has_prefix(name, "_greenlet.") || g_str_has_prefix(name, "greenlet."))
        return REASON_OTHER_STACK;
    /* It catches errors by a frame's CFA, which is one byte off after the agent's frame. */
    return code_reader_find_symbol(code, LUAJIT_MARK, &(uint64_t){0}) ? REASON_LUAJIT : 0;
}
