/* Actions. Most only record their arguments, and the consumer does the rest. */
#include <signal.h>

#include "codegen/generator.h"

enum { PRINT_LIMIT = 1 << 16 };

static void gen_exit(struct generator *g, const struct node *status)
{
    ir_set(g->ir, CONTROL_FIELD(exit_status), gen_value(g, status));
    ir_set(g->ir, CONTROL_FIELD(has_exited), NUMBER(1));
    ir_set(g->ir, CONTROL_FIELD(is_active), NUMBER(0));
    ir_set(g->ir, SLOT_FIELD(is_urgent), NUMBER(1));
}

static void gen_signal(struct generator *g, const struct node *call, struct operand number)
{
    struct operand failure = ir_helper(g->ir, send_signal, number);
    gen_fault_if(g, call, BPF_JNE, failure, NUMBER(0), FAULT_NO_SIGNAL, failure);
}

static void gen_speculation_action(struct generator *g, const struct node *call)
{
    struct operand id = gen_value(g, call->list->pdata[0]);
    struct operand token;
    unsigned skip = ir_label(g->ir);
    if (call->function->id == FUNCTION_SPECULATE) {
        token = ir_call(g->ir, "speculation_token", id);
        unsigned taken = ir_label(g->ir);
        ir_jump_if(g->ir, BPF_JNE, token, NUMBER(0), taken);
        ir_set(g->ir, SLOT_FIELD(record_end), ir_get(g->ir, SLOT_FIELD(clause_start)));
        ir_jump(g->ir, g->clause_end);
        ir_place(g->ir, taken);
    } else {
        token = ir_call(g->ir, "speculation_end", gen_self(g), id);
        gen_check_fault(g, call);
        ir_jump_if(g->ir, BPF_JEQ, token, NUMBER(0), skip);
    }
    struct tuple item = tuple_start_item(g);
    tuple_add_word(g, &item, NULL, token);
    tuple_finish_item(g, &item, ACTION_CALL, call);
    ir_place(g->ir, skip);
}

/* The fields are the address, or 0 for a value, and the bytes. */
static void add_printed(struct generator *g, struct tuple *item, const struct node *value)
{
    bool is_pointer = value->type->kind == TYPE_POINTER;
    struct operand address = is_pointer ? gen_value(g, value) : NUMBER(0);
    struct spot spot =
        is_pointer ? (struct spot){REGION_KERNEL, address, 0, 0, 0} : gen_spot(g, value);
    tuple_add_word(g, item, NULL, address);
    tuple_add_bytes(g, item, value, spot,
                    MIN(type_size(is_pointer ? value->type->base : value->type), PRINT_LIMIT));
}

/* The fields are the bytes, and how many of them to show. */
static void add_memory(struct generator *g, struct tuple *item, const struct node *call)
{
    const struct node *address = call->list->pdata[0];
    const struct node *size = call->list->pdata[1];
    struct spot spot = {REGION_KERNEL, gen_value(g, address), 0, 0, 0};
    tuple_add_bytes(g, item, address, spot, size->value);
    tuple_add(g, item, call->list->pdata[2]);
}

static void gen_recording(struct generator *g, const struct node *call)
{
    struct tuple item = tuple_start_item(g);
    if (call->function->id == FUNCTION_PRINT) {
        add_printed(g, &item, call->list->pdata[0]);
    } else if (call->function->id == FUNCTION_TRACEMEM) {
        add_memory(g, &item, call);
    } else {
        FOR_EACH(struct node, argument, call->list)
            if (argument->kind != NODE_AGGREGATION)
                tuple_add(g, &item, argument);
    }
    tuple_finish_item(g, &item, ACTION_CALL, call);
}

void gen_action(struct generator *g, const struct node *call)
{
    switch (call->function->id) {
    case FUNCTION_EXIT:
        gen_exit(g, call->list->pdata[0]);
        break;
    case FUNCTION_RAISE:
        gen_signal(g, call, gen_value(g, call->list->pdata[0]));
        break;
    case FUNCTION_STOP:
        gen_signal(g, call, NUMBER(SIGSTOP));
        break;
    case FUNCTION_SPECULATE:
    case FUNCTION_COMMIT:
    case FUNCTION_DISCARD:
        gen_speculation_action(g, call);
        break;
    default:
        gen_recording(g, call);
    }
}
