#include "providers/signature.h"

#include <bpf/btf.h>
#include <string.h>

/* A small struct passed by value, such as a pte_t, is the number in its register. */
static const struct type *as_scalar(const struct type *type)
{
    uint64_t size = type_size(type);
    if (type_is_record(type) && size <= WORD && size == next_power_of_two(size))
        return type_integer(size, false);
    return type->kind == TYPE_INTEGER || type->kind == TYPE_POINTER ? type : NULL;
}

struct signature signature_read(struct kernel_types *types, uint32_t prototype, unsigned skipped)
{
    const struct btf_type *described = btf__type_by_id(kernel_types_btf(types, NULL), prototype);
    const struct type *result = kernel_type_by_id(types, described->type);
    struct signature signature = {.result = as_scalar(result), .is_known = true};
    if (!signature.result && result->kind != TYPE_VOID)
        return (struct signature){0};
    for (unsigned i = skipped; i < btf_vlen(described); i++) {
        uint32_t id = btf_params(described)[i].type;
        signature.is_variadic = id == 0;
        if (signature.is_variadic)
            break;
        const struct type *type = as_scalar(kernel_type_by_id(types, id));
        if (!type)
            return (struct signature){0};
        if (signature.count < NUMBERED_ARGUMENTS)
            signature.parameters[signature.count] = type;
        signature.count++;
    }
    return signature;
}

bool site_has_argument(const struct site *site, argument_typer *type_of, unsigned argument)
{
    FOR_EACH(const struct probe, probe, site->probes)
        if (argument < NUMBERED_ARGUMENTS && type_of(probe, argument))
            return true;
    return false;
}

/* The word is shifted up, shifted down again with its sign, and masked. */
struct extension {
    uint64_t shift, mask;
};

static struct extension extension_for(const struct type *type)
{
    if (!type)
        return (struct extension){0};
    uint64_t shift = 8 * (WORD - type_size(type));
    return (struct extension){shift, type->is_signed ? UINT64_MAX : UINT64_MAX >> shift};
}

struct operand gen_extended_argument(struct site *site, struct ir *ir, struct operand index,
                                     argument_typer *type_of, unsigned argument,
                                     struct operand word)
{
    if (site->probes->len == 1) {
        const struct type *type = type_of(site->probes->pdata[0], argument);
        return ir_extend(ir, word, 8 * type_size(type), type->is_signed);
    }
    uint32_t table = image_reserve(site->image, site->probes->len * sizeof(struct extension));
    struct extension *rows = (struct extension *)(site->image->initial->data + table);
    FOR_EACH(const struct probe, probe, site->probes)
        rows[probe_index] = extension_for(type_of(probe, argument));
    struct operand offset = ir_compute(ir, BPF_MUL, index, NUMBER(sizeof *rows));
    struct operand row = ir_state_pointer(ir, ir_compute(ir, BPF_ADD, offset, NUMBER(table)), true);
    struct operand shift = ir_load(ir, row, offsetof(struct extension, shift), WORD);
    struct operand mask = ir_load(ir, row, offsetof(struct extension, mask), WORD);
    struct operand raised = ir_compute(ir, BPF_LSH, word, shift);
    return ir_compute(ir, BPF_AND, ir_compute(ir, BPF_ARSH, raised, shift), mask);
}
