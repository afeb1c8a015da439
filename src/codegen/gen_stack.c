/* Stacks. Each is taken at most once in a firing, as deep as any use in the script needs. */
#include "codegen/generator.h"

enum {
    WORD = sizeof(uint64_t),
    /* Frames of the tracing machinery that may come first in a kernel stack, and are not shown. */
    HIDDEN_FRAMES = 6,
};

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
           (is_user ? 0 : HIDDEN_FRAMES);
}

uint32_t stack_frames_kept(const struct node *call)
{
    return call->value + (call->type->is_user ? 0 : HIDDEN_FRAMES);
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
    struct operand size =
        ir_helper(ir, get_stack, CONTEXT, SLOT(buffer.value + sizeof(struct stack_buffer)),
                  NUMBER(stack_capacity(g->program, &g->image->usage, is_user) * WORD),
                  NUMBER(is_user ? BPF_F_USER_STACK : 0));
    ir_jump_if(ir, BPF_JSLT, size, NUMBER(0), done);
    ir_store(ir, buffer, offsetof(struct stack_buffer, depth), WORD,
             ir_compute(ir, BPF_DIV, size, NUMBER(WORD)));
    ir_place(ir, done);
}

struct spot gen_stack(struct generator *g, bool is_user)
{
    if (g->takes_stacks_late)
        gen_take_stack(g, is_user);
    return (struct spot){REGION_SLOT, .offset = g->image->layout.stacks[is_user]};
}
