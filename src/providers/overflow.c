#include "providers/overflow.h"

#include <linux/perf_event.h>

#include "providers/registers.h"

enum { KERNEL_PC = 0, USER_PC = 1 };

/* What a precise sample can tell, and where the kernel's struct perf_sample_data has it. */
static const struct sample_field {
    enum probe_argument argument;
    enum event_field field;
    const char *member;
    uint64_t valid_if;
} sample_fields[] = {
    {ARGUMENT_DATA_ADDRESS, EVENT_FIELD_ADDRESS, "addr", PERF_SAMPLE_ADDR},
    {ARGUMENT_PAGE_SIZE, EVENT_FIELD_PAGE_SIZE, "data_page_size", PERF_SAMPLE_DATA_PAGE_SIZE},
    {ARGUMENT_LATENCY, EVENT_FIELD_LATENCY, "weight", PERF_SAMPLE_WEIGHT_TYPE},
    {ARGUMENT_DATA_SOURCE, EVENT_FIELD_SOURCE, "data_src", PERF_SAMPLE_DATA_SRC},
};

struct overflow {
    struct catalog *catalog;
    int index; /* in the sampler */
    enum event_mode mode;
    bool is_clock;
    bool is_timed; /* for the governor, which has no say over ticks and software events */
    uint64_t periods_per_firing;
    /* On the stack. */
    struct operand began, weighed;
};

static struct operand cells_of(const struct overflow *overflow)
{
    const struct catalog *catalog = overflow->catalog;
    return NUMBER(catalog->sampler_cells + sizeof(struct sampler_cell) * overflow->index *
                                               catalog->image->machine.cpu_limit);
}

static struct operand weight_of(const struct overflow *overflow, struct ir *ir)
{
    return ir_compute(ir, BPF_RSH, ir_get(ir, overflow->weighed), NUMBER(1));
}

static struct operand select_firing(struct site *site, struct ir *ir, unsigned ignore)
{
    struct overflow *overflow = site->data;
    struct operand reading = ir_stack(ir, sizeof(struct bpf_perf_event_value));
    overflow->began = ir_stack(ir, WORD);
    overflow->weighed = ir_stack(ir, WORD);
    if (overflow->is_timed)
        ir_set(ir, overflow->began, ir_helper(ir, ktime_get_ns, NO_OPERAND));
    ir_helper(ir, perf_prog_read_value, CONTEXT, reading,
              NUMBER(sizeof(struct bpf_perf_event_value)));
    struct operand counter =
        ir_load(ir, reading, offsetof(struct bpf_perf_event_value, counter), WORD);
    struct operand enabled =
        ir_load(ir, reading, offsetof(struct bpf_perf_event_value, enabled), WORD);
    ir_set(ir, overflow->weighed,
           ir_call(ir, "sample_weigh", cells_of(overflow), counter, enabled));

    struct operand due = weight_of(overflow, ir);
    if (overflow->periods_per_firing)
        due = ir_call(ir, "tick_is_due", NUMBER(image_reserve(overflow->catalog->image, WORD)), due,
                      NUMBER(overflow->periods_per_firing));
    ir_jump_if(ir, BPF_JEQ, due, NUMBER(0), ignore);
    /* A clock counts in both modes, whatever the kernel is asked to leave out. */
    if (overflow->is_clock && overflow->mode != EVENT_MODE_ALL)
        jump_if_mode(ir, ir_load(ir, CONTEXT, REGISTER_MODE, WORD),
                     overflow->mode != EVENT_MODE_USER, ignore);
    return NUMBER(0);
}

static struct operand program_counter(const struct overflow *overflow, struct ir *ir, bool of_user)
{
    struct operand pc = ir_register(ir);
    unsigned done = ir_label(ir);
    bool only_user = overflow->mode == EVENT_MODE_USER;
    if (only_user && !of_user)
        return NO_OPERAND;
    ir_move(ir, pc, ir_load(ir, CONTEXT, REGISTER_PC, WORD));
    jump_if_mode(ir, ir_load(ir, CONTEXT, REGISTER_MODE, WORD), of_user, done);
    /* A user event's interrupt may come only after the thread has entered the kernel. */
    ir_move(ir, pc, only_user ? gen_user_register(ir, REGISTER_PC) : NUMBER(0));
    ir_place(ir, done);
    return pc;
}

static int32_t sample_offset(const struct catalog *catalog, const char *member)
{
    return (int32_t)kernel_member_offset(catalog->program->kernel, "perf_sample_data", member);
}

/* The context is really three pointers, the second of them to the sample. */
static struct operand read_sample_field(const struct overflow *overflow, struct ir *ir,
                                        const struct sample_field *field)
{
    struct operand value = ir_register(ir);
    unsigned done = ir_label(ir);
    struct operand sample = ir_read_kernel(ir, CONTEXT, WORD, WORD);
    struct operand flags =
        ir_read_kernel(ir, sample, sample_offset(overflow->catalog, "sample_flags"), WORD);
    ir_move(ir, value, NUMBER(0));
    ir_jump_if(ir, BPF_JEQ, ir_compute(ir, BPF_AND, flags, NUMBER(field->valid_if)), NUMBER(0),
               done);
    unsigned size = field->argument == ARGUMENT_LATENCY ? sizeof(uint32_t) : WORD;
    ir_move(ir, value,
            ir_read_kernel(ir, sample, sample_offset(overflow->catalog, field->member), size));
    ir_place(ir, done);
    return value;
}

static struct operand fetch_argument(struct site *site, struct ir *ir, struct operand index,
                                     unsigned argument)
{
    (void)index;
    const struct overflow *overflow = site->data;
    if (argument == KERNEL_PC || argument == USER_PC)
        return program_counter(overflow, ir, argument == USER_PC);
    if (argument == ARGUMENT_PERIODS)
        return site->is_weighted ? weight_of(overflow, ir) : NUMBER(1);
    for (size_t i = 0; i < G_N_ELEMENTS(sample_fields); i++)
        if (argument == sample_fields[i].argument)
            return read_sample_field(overflow, ir, &sample_fields[i]);
    return NO_OPERAND;
}

static struct operand leave_firing(struct site *site, struct ir *ir)
{
    const struct overflow *overflow = site->data;
    if (overflow->is_timed)
        ir_call(ir, "sample_charge", cells_of(overflow), ir_get(ir, overflow->began));
    return ir_compute(ir, BPF_AND, ir_get(ir, overflow->weighed), NUMBER(1));
}

static bool find_fields(struct catalog *catalog, uint32_t arguments, unsigned *fields,
                        GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(sample_fields); i++) {
        if (!(arguments >> sample_fields[i].argument & 1))
            continue;
        if (!kernel_types_btf(catalog->program->kernel, error))
            return false;
        if (sample_offset(catalog, sample_fields[i].member) < 0 ||
            sample_offset(catalog, "sample_flags") < 0)
            return fail(
                error, "this kernel's struct perf_sample_data is not laid out as cpctrace expects");
        *fields |= sample_fields[i].field;
    }
    /* dyn_size came with the change that fills in a sample before its program runs. */
    if (*fields & EVENT_FIELD_PAGE_SIZE && sample_offset(catalog, "dyn_size") < 0)
        return fail(error, "cpc_pagesize needs Linux 6.3 or later: this kernel finds a sample's "
                           "page size only after the probe has fired");
    return true;
}

bool overflow_plan(struct catalog *catalog, struct probe *probe, struct event_spec spec,
                   uint64_t periods_per_firing, GError **error)
{
    static const struct site_hooks hooks = {
        .select = select_firing, .argument = fetch_argument, .leave = leave_firing};
    struct clause usage = clauses_usage(probe->clauses);
    struct sampler_request request = {
        .label = probe_name(catalog->arena, probe),
        .event = spec.event,
        .mode = spec.mode,
        .count = spec.count,
        .takes_stacks = clause_needs_stack(&usage, false) || clause_needs_stack(&usage, true) ||
                        catalog->image->error_probe,
        .is_timer = periods_per_firing != 0,
    };
    struct overflow overflow = {
        .catalog = catalog,
        .index = -1,
        .mode = spec.mode,
        .is_clock = event_kind(spec.event) == EVENT_CLOCK,
        .is_timed = sampler_governs(&request),
        .periods_per_firing = periods_per_firing,
    };
    if (find_fields(catalog, usage.arguments, &request.fields, error))
        overflow.index = sampler_add(catalog->sampler, &request, error);
    if (overflow.index < 0) {
        g_prefix_error(error, "%s: ", request.label);
        return false;
    }
    uint64_t rate = sampler_highest_rate(catalog->sampler, overflow.index);
    struct site site = {
        .name = request.label,
        .kind.type = BPF_PROG_TYPE_PERF_EVENT,
        .hooks = &hooks,
        .data = arena_copy(catalog->arena, &overflow, sizeof overflow),
        .rate = periods_per_firing ? rate / periods_per_firing + 1
                                   : rate * catalog->image->machine.cpu_limit,
        .is_weighted = !periods_per_firing,
    };
    g_ptr_array_add(catalog_add_site(catalog, probe->provider, site)->probes, probe);
    return true;
}

bool overflow_attach(struct catalog *catalog, struct site *site, GError **error)
{
    return sampler_attach(catalog->sampler, ((struct overflow *)site->data)->index,
                          site->program_fd, error);
}

bool overflow_typed_argument(struct catalog *catalog, const struct probe *probe, unsigned index,
                             struct typed_argument *argument)
{
    (void)catalog;
    (void)probe;
    if (index <= USER_PC)
        argument->type = &type_ulong;
    else
        argument->expression = "xlate<cpcinfo_t *>(0)";
    return index <= USER_PC + 1;
}
