/* Stacks. Each is taken at most once in a firing, as deep as any use in the script needs. */
#include "bpf/unwind_maps.h"
#include "codegen/generator.h"

static bool reads_frames(const struct clause *usage, bool is_user)
{
    return clause_reads(usage, is_user ? BUILTIN_UCALLER : BUILTIN_CALLER) ||
           clause_reads(usage, is_user ? BUILTIN_USTACKDEPTH : BUILTIN_STACKDEPTH);
}

bool clause_needs_stack(const struct clause *usage, bool is_user)
{
    return clause_calls(usage, is_user ? FUNCTION_USTACK : FUNCTION_STACK) ||
           reads_frames(usage, is_user);
}

uint32_t stack_capacity(const struct program *program, const struct clause *usage, bool is_user)
{
    int64_t shown = is_user ? program->deepest_user_stack : program->deepest_kernel_stack;
    int64_t counted = is_user ? program->options->ustackframes : program->options->stackframes;
    return MAX(shown, reads_frames(usage, is_user) ? MAX(counted, 2) : 0) +
           (is_user ? 0 : TRACING_FRAMES);
}

static void take_kernel_frames(struct generator *g, struct spot buffer, uint32_t capacity,
                               unsigned failed)
{
    struct ir *ir = g->ir;
    const struct site_hooks *hooks = g->site->hooks;
    unsigned spare = hooks->mend_stack != NULL;
    struct operand frames = SLOT(buffer.offset + sizeof(struct stack_buffer) + spare * WORD);
    struct operand size =
        ir_helper(ir, get_stack, CONTEXT, frames, NUMBER((capacity - spare) * WORD), NUMBER(0));
    ir_jump_if(ir, BPF_JSLE, size, NUMBER(0), failed);
    ir_store(ir, SLOT(buffer.offset), offsetof(struct stack_buffer, depth), WORD,
             ir_compute(ir, BPF_ADD, ir_compute(ir, BPF_DIV, size, NUMBER(WORD)), NUMBER(spare)));
    if (hooks->mend_stack)
        hooks->mend_stack(g->site, ir, spot_offset(g, buffer));
}

static struct operand take_user_frames(struct generator *g, uint32_t frames, uint32_t capacity)
{
    struct spot out = {REGION_SLOT, .offset = frames};
    struct spot work = {REGION_SLOT,
                        .offset = g->image->layout.stacks[true] - sizeof(struct unwind_work)};
    struct operand pid = ir_compute(g->ir, BPF_RSH, gen_process_ids(g->image, g->ir), NUMBER(32));
    return ir_call(g->ir, "unwind_user_stack", spot_offset(g, work), spot_offset(g, out),
                   NUMBER(capacity), pid);
}

void gen_take_stack(struct generator *g, bool is_user)
{
    struct ir *ir = g->ir;
    struct operand buffer = SLOT(g->image->layout.stacks[is_user]);
    /* cpctrace's own stack says nothing about the system. */
    if (g->site->is_on_request)
        return;
    unsigned done = ir_label(ir);
    ir_jump_if(ir, BPF_JNE, ir_get(ir, buffer), NUMBER(0), done);
    ir_set(ir, buffer, NUMBER(1));
    uint32_t frames = buffer.value + sizeof(struct stack_buffer);
    uint32_t capacity = stack_capacity(g->program, &g->image->usage, is_user);
    if (is_user)
        ir_store(ir, buffer, offsetof(struct stack_buffer, depth), WORD,
                 take_user_frames(g, frames, capacity));
    else
        take_kernel_frames(g, (struct spot){REGION_SLOT, .offset = buffer.value}, capacity, done);
    ir_place(ir, done);
}

struct spot gen_stack(struct generator *g, bool is_user)
{
    if (g->takes_stacks_late)
        gen_take_stack(g, is_user);
    return (struct spot){REGION_SLOT, .offset = g->image->layout.stacks[is_user]};
}
