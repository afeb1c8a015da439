/* Loading, storing and copying, wherever a spot is. */
#include "codegen/generator.h"

enum { LONGEST_INLINE_COPY = 4 * WORD };

struct operand gen_self(struct generator *g)
{
    return ir_get(g->ir, SLOT_FIELD(self));
}

struct spot spot_temporary(struct generator *g, uint64_t size)
{
    struct spot spot = {REGION_SLOT, .offset = (int64_t)g->next_temporary};
    struct layout *layout = &g->image->layout;
    g->next_temporary += round_up(size, WORD);
    layout->temporaries_end = MAX(layout->temporaries_end, MIN(g->next_temporary, INT32_MAX));
    return spot;
}

struct spot spot_in_state(struct operand offset)
{
    return (struct spot){.region = REGION_STATE, .base = offset};
}

struct spot spot_plus(struct spot spot, int64_t bytes)
{
    spot.offset += bytes;
    return spot;
}

struct operand spot_offset(struct generator *g, struct spot spot)
{
    return ir_compute(g->ir, BPF_ADD, spot.region == REGION_SLOT ? gen_self(g) : spot.base,
                      NUMBER(spot.offset));
}

struct operand spot_address(struct generator *g, struct spot spot)
{
    struct operand sum = spot_offset(g, spot);
    return spot.region == REGION_KERNEL ? sum : ir_call(g->ir, "memory_address", gen_self(g), sum);
}

struct operand spot_pointer(struct generator *g, struct spot spot)
{
    return spot.region == REGION_SLOT ? SLOT(spot.offset)
                                      : ir_state_pointer(g->ir, spot_offset(g, spot), false);
}

static void read_kernel(struct generator *g, struct spot to, struct spot from, uint64_t size,
                        const struct node *cause)
{
    /* A member of a NULL pointer is reported as what it is. */
    if (from.offset)
        gen_fault_if(g, cause, BPF_JEQ, from.base, NUMBER(0), FAULT_BAD_ADDRESS, NUMBER(0));
    ir_call(g->ir, "memory_load", gen_self(g), spot_offset(g, to), spot_address(g, from),
            NUMBER(size));
    gen_check_fault(g, cause);
}

static struct operand load_bytes(struct generator *g, struct spot spot, unsigned size,
                                 const struct node *cause)
{
    if (spot.region == REGION_KERNEL) {
        struct spot word = {REGION_SLOT, .offset = offsetof(struct slot, word)};
        read_kernel(g, word, spot, size, cause);
        spot = word;
    }
    return ir_load(g->ir, spot_pointer(g, spot), 0, size);
}

/* Moves a bit-field's spot to the unit that holds it, and returns the unit's size. */
static unsigned find_unit(struct spot *spot, const struct type *type)
{
    unsigned size = type->size;
    if (spot->bit_offset % (size * 8) + spot->bit_size > size * 8) {
        /* In a packed struct. */
        spot->offset += spot->bit_offset / 8;
        spot->bit_offset %= 8;
        return WORD;
    }
    spot->offset += (int64_t)(spot->bit_offset / (size * 8)) * size;
    spot->bit_offset %= size * 8;
    return size;
}

struct operand spot_load(struct generator *g, struct spot spot, const struct node *node)
{
    const struct type *type = node->type;
    if (!spot.bit_size) {
        struct operand value = load_bytes(g, spot, type->size, node);
        return type->is_signed ? ir_extend(g->ir, value, type->size * 8, true) : value;
    }
    unsigned size = find_unit(&spot, type);
    struct operand unit = load_bytes(g, spot, size, node);
    return ir_extend(g->ir, ir_compute(g->ir, BPF_RSH, unit, NUMBER(spot.bit_offset)),
                     spot.bit_size, type->is_signed);
}

struct spot spot_writable(struct generator *g, struct spot spot, uint64_t size,
                          const struct node *cause)
{
    if (spot.region != REGION_KERNEL)
        return spot;
    spot.base = ir_call(g->ir, "memory_writable", gen_self(g), spot_address(g, spot), NUMBER(size));
    spot.region = REGION_STATE;
    spot.offset = 0;
    gen_check_fault(g, cause);
    return spot;
}

void spot_set_word(struct generator *g, struct spot spot, struct operand word)
{
    ir_set(g->ir, spot_pointer(g, spot), word);
}

void spot_store(struct generator *g, struct spot spot, const struct node *node,
                struct operand value)
{
    struct ir *ir = g->ir;
    unsigned size = spot.bit_size ? find_unit(&spot, node->type) : node->type->size;
    struct operand pointer = spot_pointer(g, spot_writable(g, spot, size, node));
    if (spot.bit_size) {
        uint64_t mask = UINT64_MAX >> (64 - spot.bit_size) << spot.bit_offset;
        value = ir_compute(ir, BPF_AND, ir_compute(ir, BPF_LSH, value, NUMBER(spot.bit_offset)),
                           NUMBER(mask));
        value = ir_compute(ir, BPF_OR,
                           ir_compute(ir, BPF_AND, ir_load(ir, pointer, 0, size), NUMBER(~mask)),
                           value);
    }
    ir_store(ir, pointer, 0, size, value);
}

void spot_copy(struct generator *g, struct spot to, struct spot from, uint64_t size,
               const struct node *cause)
{
    to = spot_writable(g, to, size, cause);
    g->image->layout.longest_copy = MAX(g->image->layout.longest_copy, size);
    if (from.region == REGION_KERNEL)
        read_kernel(g, to, from, size, cause);
    else
        ir_call(g->ir, "memory_copy", spot_offset(g, to), spot_offset(g, from), NUMBER(size));
}

void spot_zero(struct generator *g, struct spot spot, uint64_t size)
{
    if (size > LONGEST_INLINE_COPY || size % WORD) {
        ir_call(g->ir, "memory_zero", spot_offset(g, spot), NUMBER(size));
        return;
    }
    for (uint64_t done = 0; done < size; done += WORD)
        spot_set_word(g, spot_plus(spot, (int64_t)done), NUMBER(0));
}
