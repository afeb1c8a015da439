/*
 * libdw splits the section into entries. It could run them too, but only from the top for each
 * address asked about; here each runs once.
 */
#include "symbols/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "symbols/elf_file.h"
#include "symbols/plt.h"

#define MOST_REMEMBERED 16
#define LARGEST_OFFSET ((1 << 23) - 1)

/* Reading past the end gives zeros, and sets `is_bad`. */
struct cursor {
    const uint8_t *at, *end;
    bool is_bad;
};

struct state {
    struct unwind_rule rule;
    unsigned plt_pushed_at; /* not 0 if the CFA depends on the place in a PLT entry */
    bool is_outermost;
    bool has_odd_sp; /* not the CFA, as halfway through longjmp */
};

/* A CIE: what the functions that refer to it have in common. */
struct common {
    Dwarf_CIE cie;
    uint8_t address_encoding;
    bool is_signal;
    struct state initial;
};

struct machine {
    const struct common *common;
    struct cursor code;
    struct state state, remembered[MOST_REMEMBERED];
    unsigned depth;
};

struct section {
    const struct eh_frame_sink *sink;
    uint64_t address_of_bytes; /* plus a pointer into the section: where that byte is loaded */
    uint64_t stub_bytes_left;  /* stubs take two rows each, so they must really be in the file */
};

static uint64_t take_fixed(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    if ((size_t)(cursor->end - cursor->at) < size) {
        cursor->is_bad = true;
        return 0;
    }
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)*cursor->at++ << 8 * i;
    return value;
}

static uint64_t take_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0, byte;
    unsigned shift = 0;
    do {
        byte = take_fixed(cursor, 1);
        value |= (byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80 && shift < 64);
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static uint64_t take_unsigned(struct cursor *cursor)
{
    return take_leb128(cursor, false);
}

static uint64_t take_signed(struct cursor *cursor)
{
    return take_leb128(cursor, true);
}

static struct cursor take_block(struct cursor *cursor)
{
    uint64_t size = take_unsigned(cursor);
    struct cursor block = {.at = cursor->at, .end = cursor->at};
    if (size > (uint64_t)(cursor->end - cursor->at))
        cursor->is_bad = true;
    else
        block.end = cursor->at += size;
    return block;
}

static bool take_if(struct cursor *cursor, uint8_t byte)
{
    bool is_next = cursor->at < cursor->end && *cursor->at == byte;
    cursor->at += is_next;
    return is_next;
}

static uint64_t take_encoded(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_sdata4:
        return (int32_t)take_fixed(cursor, 4);
    case DW_EH_PE_udata4:
        return take_fixed(cursor, 4);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return take_fixed(cursor, 8);
    default:
        cursor->is_bad = true;
        return 0;
    }
}

/* The walker's number for a DWARF register, or -1. */
static int number_of(uint64_t column)
{
    static const int8_t x86[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16};
    if (UNWIND_ARM64)
        return column <= UNWIND_PC ? (int)column : -1;
    return column < sizeof x86 ? x86[column] : -1;
}

static struct unwind_source source_of(int base, enum unwind_mode mode, uint64_t offset)
{
    if (base < 0 || offset + LARGEST_OFFSET > 2 * (uint64_t)LARGEST_OFFSET)
        return (struct unwind_source){0};
    return (struct unwind_source){base, mode, (int32_t)offset};
}

struct unwind_rule unwind_rule_at_entry(void)
{
    struct unwind_rule rule = {.kind = UNWIND_CALL, .fp = {UNWIND_FP, UNWIND_IS, 0}};
    if (UNWIND_ARM64) {
        rule.cfa = source_of(UNWIND_SP, UNWIND_IS, 0);
        rule.pc = source_of(UNWIND_EXTRA, UNWIND_IS, 0);
    } else {
        rule.cfa = source_of(UNWIND_SP, UNWIND_IS, 8);
        rule.pc = source_of(UNWIND_CFA, UNWIND_SAVED_AT, -8);
        rule.extra = source_of(UNWIND_EXTRA, UNWIND_IS, 0);
    }
    return rule;
}

struct unwind_rule unwind_rule_in_plt(uint64_t address, unsigned pushed_at)
{
    struct unwind_rule rule = unwind_rule_at_entry();
    rule.cfa.offset += address % 16 >= pushed_at ? 8 : 0;
    return rule;
}

/* Where a state keeps a column; NULL for one that the walker does not follow. */
static struct unwind_source *slot_of(const struct common *common, struct state *state,
                                     uint64_t column)
{
    if (column == common->cie.return_address_register)
        return &state->rule.pc;
    if (number_of(column) == UNWIND_FP)
        return &state->rule.fp;
    return number_of(column) == UNWIND_EXTRA ? &state->rule.extra : NULL;
}

static void set_column(struct machine *machine, uint64_t column, struct unwind_source source)
{
    struct unwind_source *slot = slot_of(machine->common, &machine->state, column);
    if (slot)
        *slot = source;
    if (slot == &machine->state.rule.pc)
        machine->state.is_outermost = false;
    if (number_of(column) == UNWIND_SP)
        machine->state.has_odd_sp =
            !machine->common->is_signal && (source.base != UNWIND_CFA || source.offset);
}

static void restore_column(struct machine *machine, uint64_t column)
{
    struct state initial = machine->common->initial;
    const struct unwind_source *slot = slot_of(machine->common, &initial, column);
    if (slot)
        set_column(machine, column, *slot);
    if (number_of(column) == UNWIND_SP)
        machine->state.has_odd_sp = false;
}

/* Takes DW_OP_bregN OFFSET. */
static struct unwind_source take_register_plus(struct cursor *expression, enum unwind_mode mode)
{
    int base = number_of(take_fixed(expression, 1) - DW_OP_breg0);
    return source_of(base, mode, take_signed(expression));
}

/* The GNU linkers' rsp + 8 + ((rip & 15) >= N) * 8. Returns N, or 0. */
static unsigned match_plt(struct cursor expression)
{
    const uint8_t before[] = {DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and};
    const uint8_t after[] = {DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus};
    const uint8_t *at = expression.at;
    if (UNWIND_ARM64 || expression.end - at != sizeof before + 1 + sizeof after ||
        memcmp(at, before, sizeof before) != 0 ||
        memcmp(at + sizeof before + 1, after, sizeof after) != 0)
        return 0;
    unsigned pushed_at = at[sizeof before] - DW_OP_lit0;
    return pushed_at < 16 ? pushed_at : 0;
}

static void set_cfa(struct state *state, struct unwind_source cfa)
{
    state->rule.cfa = cfa;
    state->rule.cfa_addend = 0;
    state->plt_pushed_at = 0;
}

/* Realigned stacks, signal frames and OpenSSL's assembly all keep the CFA in memory. */
static void set_cfa_expression(struct state *state, struct cursor expression)
{
    unsigned pushed_at = match_plt(expression);
    struct unwind_source cfa = take_register_plus(&expression, UNWIND_IS);
    if (take_if(&expression, DW_OP_deref) && cfa.mode)
        cfa.mode = UNWIND_SAVED_AT;
    uint64_t addend = take_if(&expression, DW_OP_plus_uconst) ? take_unsigned(&expression) : 0;
    bool is_understood = expression.at == expression.end && addend <= INT16_MAX;
    set_cfa(state, is_understood ? cfa : (struct unwind_source){0});
    state->rule.cfa_addend = (int16_t)addend;
    state->plt_pushed_at = pushed_at;
}

static bool run_cfa_instruction(struct machine *machine, uint8_t opcode)
{
    struct cursor *code = &machine->code;
    struct state *state = &machine->state;
    uint64_t factor = machine->common->cie.data_alignment_factor;
    /* Changing half of the CFA takes the other half from a register rule, or knows nothing. */
    int base = state->rule.cfa.mode == UNWIND_IS ? (int)state->rule.cfa.base : -1;
    uint64_t offset = state->rule.cfa.offset;
    switch (opcode) {
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        base = number_of(take_unsigned(code));
        offset = opcode == DW_CFA_def_cfa ? take_unsigned(code) : take_signed(code) * factor;
        break;
    case DW_CFA_def_cfa_register: {
        int new_base = number_of(take_unsigned(code));
        base = base < 0 ? base : new_base;
        break;
    }
    case DW_CFA_def_cfa_offset:
        offset = take_unsigned(code);
        break;
    case DW_CFA_def_cfa_offset_sf:
        offset = take_signed(code) * factor;
        break;
    case DW_CFA_def_cfa_expression:
        set_cfa_expression(state, take_block(code));
        return true;
    default:
        return false;
    }
    set_cfa(state, source_of(base, UNWIND_IS, offset));
    return true;
}

/* For the instructions whose first operand is a column. */
static void run_column_instruction(struct machine *machine, uint8_t opcode, uint64_t column)
{
    struct cursor *code = &machine->code;
    uint64_t factor = machine->common->cie.data_alignment_factor;
    struct unwind_source source = {0};
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        source = source_of(UNWIND_CFA, UNWIND_SAVED_AT,
                           take_leb128(code, opcode == DW_CFA_offset_extended_sf) * factor);
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        source = source_of(UNWIND_CFA, UNWIND_IS,
                           take_leb128(code, opcode == DW_CFA_val_offset_sf) * factor);
        break;
    case DW_CFA_register:
        source = source_of(number_of(take_unsigned(code)), UNWIND_IS, 0);
        break;
    case DW_CFA_same_value:
        source = source_of(number_of(column), UNWIND_IS, 0);
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression: {
        struct cursor expression = take_block(code);
        source = take_register_plus(&expression,
                                    opcode == DW_CFA_expression ? UNWIND_SAVED_AT : UNWIND_IS);
        if (expression.at != expression.end)
            source = (struct unwind_source){0};
        break;
    }
    case DW_CFA_restore_extended:
        restore_column(machine, column);
        return;
    case DW_CFA_undefined:
        break;
    default:
        code->is_bad = true;
    }
    set_column(machine, column, source);
    if (opcode == DW_CFA_undefined && column == machine->common->cie.return_address_register)
        machine->state.is_outermost = true;
}

/* Returns by how many units of code the instruction advances. */
static uint64_t run_instruction(struct machine *machine)
{
    struct cursor *code = &machine->code;
    uint8_t opcode = take_fixed(code, 1), operand = opcode & 0x3f;
    switch (opcode & 0xc0 ? opcode & 0xc0 : opcode) {
    case DW_CFA_advance_loc:
        return operand;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        return take_fixed(code, (size_t)1 << (opcode - DW_CFA_advance_loc1));
    case DW_CFA_offset:
        run_column_instruction(machine, DW_CFA_offset_extended, operand);
        break;
    case DW_CFA_restore:
        restore_column(machine, operand);
        break;
    case DW_CFA_remember_state:
        if (machine->depth == MOST_REMEMBERED)
            code->is_bad = true;
        else
            machine->remembered[machine->depth++] = machine->state;
        break;
    case DW_CFA_restore_state:
        if (machine->depth == 0)
            code->is_bad = true;
        else
            machine->state = machine->remembered[--machine->depth];
        break;
    case DW_CFA_GNU_args_size:
        take_unsigned(code);
        break;
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: /* the walker strips every return address */
        break;
    default:
        if (!run_cfa_instruction(machine, opcode))
            run_column_instruction(machine, opcode, take_unsigned(code));
    }
    return 0;
}

/* Runs up to the next row, and returns the length of the present one. */
static uint64_t run_row(struct machine *machine)
{
    while (machine->code.at < machine->code.end && !machine->code.is_bad) {
        uint64_t length = run_instruction(machine) * machine->common->cie.code_alignment_factor;
        if (length)
            return length;
    }
    return UINT64_MAX;
}

static void emit_rows(const struct machine *machine, uint64_t start, uint64_t end,
                      struct section *section)
{
    const struct eh_frame_sink *sink = section->sink;
    const struct state *state = &machine->state;
    struct unwind_rule rule = state->rule;
    rule.kind = machine->common->is_signal ? UNWIND_SIGNAL : UNWIND_CALL;
    /* glibc's resolver forgets that the stub has pushed the link register and one more. */
    if (UNWIND_ARM64 && rule.pc.base == UNWIND_CFA && rule.pc.offset == 8) {
        rule.cfa_addend += 16;
        rule.pc.offset -= 16;
    }
    if (state->is_outermost) {
        rule = (struct unwind_rule){.kind = UNWIND_OUTERMOST};
    } else if (state->plt_pushed_at && end - start <= section->stub_bytes_left) {
        section->stub_bytes_left -= end - start;
        for (uint64_t address = start; address < end; address++) {
            if (address == start || address % 16 == 0 || address % 16 == state->plt_pushed_at) {
                rule = unwind_rule_in_plt(address, state->plt_pushed_at);
                sink->add_row(sink->data, address, &rule);
            }
        }
        return;
    } else if (machine->code.is_bad || state->has_odd_sp || !rule.cfa.mode || !rule.pc.mode) {
        rule = (struct unwind_rule){.kind = UNWIND_UNKNOWN};
    }
    sink->add_row(sink->data, start, &rule);
}

static void read_function(const struct common *common, const Dwarf_FDE *fde,
                          struct section *section)
{
    struct machine machine;
    machine.common = common;
    machine.code = (struct cursor){.at = fde->start, .end = fde->end};
    machine.state = common->initial;
    machine.depth = 0;

    uint64_t start = take_encoded(&machine.code, common->address_encoding);
    if (common->address_encoding & DW_EH_PE_pcrel)
        start += section->address_of_bytes + (uintptr_t)fde->start;
    uint64_t end = start + take_encoded(&machine.code, common->address_encoding);
    if (common->cie.augmentation[0] == 'z')
        take_block(&machine.code);
    if (machine.code.is_bad || start >= end)
        return;

    section->sink->begin_function(section->sink->data, start, end);
    while (start < end) {
        uint64_t length = run_row(&machine);
        length = MIN(length, end - start);
        emit_rows(&machine, start, start + length, section);
        start += length;
    }
}

static struct common *read_common(const Dwarf_CIE *cie)
{
    g_autofree struct common *common = g_new0(struct common, 1);
    common->cie = *cie;
    struct cursor data = {0};
    if (cie->augmentation_data)
        data = (struct cursor){.at = cie->augmentation_data,
                               .end = cie->augmentation_data + cie->augmentation_data_size};
    for (const char *letter = cie->augmentation; *letter; letter++) {
        if (*letter == 'R')
            common->address_encoding = take_fixed(&data, 1);
        else if (*letter == 'P')
            take_encoded(&data, take_fixed(&data, 1));
        else if (*letter == 'L')
            take_fixed(&data, 1);
        else if (*letter == 'S')
            common->is_signal = true;
    }
    if (data.is_bad || common->address_encoding & 0xf0 & ~DW_EH_PE_pcrel)
        return NULL;

    common->initial.rule = unwind_rule_at_entry();
    struct machine machine = {
        .common = common,
        .code = {.at = cie->initial_instructions, .end = cie->initial_instructions_end},
        .state = common->initial,
    };
    run_row(&machine);
    common->initial = machine.state;
    return machine.code.is_bad ? NULL : g_steal_pointer(&common);
}

static uint64_t size_of_stubs(Elf *elf)
{
    uint64_t size = 0;
    for (const char *const *name = plt_sections; *name; name++) {
        const Elf_Data *code = elf_section_named(elf, *name, &(GElf_Shdr){0});
        size += code ? code->d_size : 0;
    }
    return size;
}

void eh_frame_read(Elf *elf, const char *section, const struct eh_frame_sink *sink)
{
    GElf_Shdr header;
    Elf_Data *data = elf_section_named(elf, section, &header);
    bool is_eh = strcmp(section, ".eh_frame") == 0;
    if (!data)
        return;
    const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
    struct section reading = {sink, header.sh_addr - (uintptr_t)data->d_buf, size_of_stubs(elf)};
    g_autoptr(GHashTable) commons = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next; dwarf_next_cfi(ident, data, is_eh, offset, &next, &entry) == 0;
         offset = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            g_hash_table_insert(commons, GSIZE_TO_POINTER(offset), read_common(&entry.cie));
            continue;
        }
        const struct common *common =
            g_hash_table_lookup(commons, GSIZE_TO_POINTER(entry.fde.CIE_pointer));
        if (common)
            read_function(common, &entry.fde, &reading);
    }
}
