/* Built-in variables and subroutines. */
#include "codegen/generator.h"

static struct operand row_field(struct generator *g, int32_t offset)
{
    struct operand row = ir_state_pointer(g->ir, ir_get(g->ir, SLOT_FIELD(probe)), true);
    return ir_load(g->ir, row, offset, sizeof(uint32_t));
}

struct operand gen_probe_id(struct generator *g)
{
    return g->probe ? NUMBER(g->probe->id) : row_field(g, offsetof(struct probe_row, id));
}

static struct operand gen_probe_part(struct generator *g, enum description_part part)
{
    if (g->probe)
        return NUMBER(image_string(g->image, g->probe->parts[part]));
    return row_field(g, (int32_t)(offsetof(struct probe_row, parts) + part * sizeof(uint32_t)));
}

struct operand gen_process_ids(const struct image *image, struct ir *ir)
{
    return image->machine.pid_namespace ? ir_call(ir, "process_ids", NO_OPERAND)
                                        : ir_helper(ir, get_current_pid_tgid, NO_OPERAND);
}

static struct operand high_half(struct generator *g, struct operand pair)
{
    return ir_compute(g->ir, BPF_RSH, pair, NUMBER(32));
}

struct operand gen_process_identity(struct generator *g)
{
    return ir_call(g->ir, "process_identity", high_half(g, gen_process_ids(g->image, g->ir)));
}

/* The helper is three calls deep, which pays for reading the kernel's types only at high rates. */
void gen_task_name(struct generator *g, struct spot to)
{
    struct ir *ir = g->ir;
    bool is_hot = g->site && g->site->rate >= SITE_UNLIMITED_RATE;
    int64_t offset = is_hot ? kernel_member_offset(g->program->kernel, "task_struct", "comm") : -1;
    if (offset < 0) {
        ir_helper(ir, get_current_comm, spot_pointer(g, to), NUMBER(TASK_NAME_SIZE));
        return;
    }
    struct operand task = ir_track(ir, ir_helper(ir, get_current_task_btf, NO_OPERAND));
    for (int done = 0; done < TASK_NAME_SIZE; done += WORD)
        spot_set_word(g, spot_plus(to, done), ir_load(ir, task, (int32_t)offset + done, WORD));
}

static struct operand gen_execname(struct generator *g)
{
    struct spot name = spot_temporary(g, TASK_NAME_SIZE);
    gen_task_name(g, name);
    ir_store(g->ir, spot_pointer(g, name), MIN(TASK_NAME_SIZE - 1, g->program->options->strsize), 1,
             NUMBER(0));
    return spot_offset(g, name);
}

static struct operand gen_timestamp(struct ir *ir)
{
    unsigned known = ir_label(ir);
    ir_jump_if(ir, BPF_JNE, ir_get(ir, SLOT_FIELD(timestamp)), NUMBER(0), known);
    ir_set(ir, SLOT_FIELD(timestamp), ir_helper(ir, ktime_get_ns, NO_OPERAND));
    ir_place(ir, known);
    return ir_get(ir, SLOT_FIELD(timestamp));
}

static struct operand gen_stack_depth(struct generator *g, bool is_user)
{
    if (is_user)
        return ir_call(g->ir, "stack_user_depth", spot_offset(g, gen_stack(g, is_user)));
    return ir_load(g->ir, spot_pointer(g, gen_stack(g, is_user)),
                   offsetof(struct stack_buffer, depth), WORD);
}

static struct operand gen_caller(struct generator *g, bool is_user)
{
    if (is_user)
        return ir_call(g->ir, "stack_user_caller", spot_offset(g, gen_stack(g, is_user)));
    struct operand has_caller = ir_compare(g->ir, BPF_JGT, gen_stack_depth(g, is_user), NUMBER(1));
    struct operand second =
        SLOT(g->image->layout.stacks[is_user] + sizeof(struct stack_buffer) + WORD);
    return ir_compute(g->ir, BPF_MUL, ir_get(g->ir, second), has_caller);
}

struct operand gen_user_register(struct ir *ir, int32_t offset)
{
    struct operand task = ir_track(ir, ir_helper(ir, get_current_task_btf, NO_OPERAND));
    return ir_read_kernel(ir, ir_track(ir, ir_helper(ir, task_pt_regs, task)), offset, WORD);
}

static struct operand gen_thread_counter(struct generator *g, const struct node *node,
                                         int64_t counter)
{
    struct operand reading = ir_call(g->ir, "thread_counter_read", gen_self(g), NUMBER(counter));
    gen_check_fault(g, node);
    return reading;
}

struct operand gen_builtin(struct generator *g, const struct node *node)
{
    struct ir *ir = g->ir;
    switch (node->builtin) {
    case BUILTIN_ARGUMENT:
        return ir_load(ir, g->arguments, (int32_t)node->value * WORD, WORD);
    case BUILTIN_CALLER:
    case BUILTIN_UCALLER:
        return gen_caller(g, node->builtin == BUILTIN_UCALLER);
    case BUILTIN_STACKDEPTH:
    case BUILTIN_USTACKDEPTH:
        return gen_stack_depth(g, node->builtin == BUILTIN_USTACKDEPTH);
    case BUILTIN_CPU:
        return ir_get(ir, SLOT_FIELD(cpu));
    case BUILTIN_CPU_TABLE:
        return spot_address(g, spot_in_state(NUMBER(g->image->layout.cpu_table)));
    case BUILTIN_EPID:
        return NUMBER(g->clause->index + 1);
    case BUILTIN_EXECNAME:
        return gen_execname(g);
    case BUILTIN_GID:
        return high_half(g, ir_helper(ir, get_current_uid_gid, NO_OPERAND));
    case BUILTIN_UID:
        return ir_extend(ir, ir_helper(ir, get_current_uid_gid, NO_OPERAND), 32, false);
    case BUILTIN_PID:
        return high_half(g, gen_process_ids(g->image, ir));
    case BUILTIN_TID:
        return ir_extend(ir, gen_process_ids(g->image, ir), 32, false);
    case BUILTIN_ID:
        return gen_probe_id(g);
    case BUILTIN_PROBEPROV:
    case BUILTIN_PROBEMOD:
    case BUILTIN_PROBEFUNC:
    case BUILTIN_PROBENAME:
        return gen_probe_part(g, node->builtin - BUILTIN_PROBEPROV);
    case BUILTIN_TASK:
        return ir_helper(ir, get_current_task, NO_OPERAND);
    case BUILTIN_UREGS:
        return gen_user_register(ir, (int32_t)node->value * WORD);
    case BUILTIN_VTIMESTAMP:
        return gen_thread_counter(g, node, g->program->counters->len);
    case BUILTIN_TIMESTAMP:
    case BUILTIN_WALLTIMESTAMP:
        break;
    }
    struct operand now = gen_timestamp(ir);
    if (node->builtin == BUILTIN_TIMESTAMP)
        return now;
    return ir_compute(ir, BPF_ADD, now, ir_get(ir, CONTROL_FIELD(wall_clock_offset)));
}

/* bpf/runtime.h has the calling convention. */
struct operand gen_subroutine(struct generator *g, const struct node *call)
{
    const struct function *function = call->function;
    if (function->id == FUNCTION_BYTE_SWAP)
        return ir_swap(g->ir, gen_value(g, call->list->pdata[0]), call->type->size);
    if (function->id == FUNCTION_CPCREAD)
        return gen_thread_counter(g, call, call->value);

    struct operand arguments[IR_MOST_OPERANDS] = {0};
    bool gives_string = call->type->kind == TYPE_STRING;
    FOR_EACH(struct node, argument, call->list) {
        bool may_be_null = argument_index == 0 && function->parameters[0] == 'S';
        arguments[1 + gives_string + argument_index] =
            argument->type->kind != TYPE_STRING ? gen_value(g, argument)
            : may_be_null                       ? gen_string_or_null(g, argument)
                                                : gen_string(g, argument);
    }
    arguments[0] = gen_self(g);
    if (gives_string)
        arguments[1] = spot_offset(g, spot_temporary(g, value_size(call->type)));
    const char *routine = arena_printf(g->program->arena, "subroutine_%s", function->name);
    struct operand result = ir_call_with(g->ir, routine, 0, arguments);
    gen_check_fault(g, call);
    return result;
}
