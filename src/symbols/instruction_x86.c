#include "symbols/instruction.h"

#ifdef __x86_64__

#include <Zydis/Zydis.h>
#include <string.h>

struct decoded {
    ZydisDecodedInstruction is;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static uint8_t number_of(ZydisRegister name)
{
    static const uint8_t by_encoding[] = {X86_AX,  X86_CX,  X86_DX,  X86_BX, X86_SP,  X86_BP,
                                          X86_SI,  X86_DI,  X86_R8,  X86_R9, X86_R10, X86_R11,
                                          X86_R12, X86_R13, X86_R14, X86_R15};
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15)
        return by_encoding[whole - ZYDIS_REGISTER_RAX];
    return name == ZYDIS_REGISTER_RIP ? X86_PC : NO_REGISTER;
}

/* `code` is the low four bits of a conditional jump's opcode; an odd one is the opposite. */
static uint32_t flags_that_branch(unsigned code)
{
    /* A bit for each set of gathered flags that has the flag. */
    const uint32_t carry = 0xaaaaaaaa, parity = 0xcccccccc, zero = 0xf0f0f0f0, sign = 0xff00ff00;
    const uint32_t overflow = 0xffff0000, less = sign ^ overflow;
    const uint32_t holds[] = {overflow, carry, zero, carry | zero, sign, parity, less, less | zero};
    return code % 2 ? ~holds[code / 2] : holds[code / 2];
}

static void describe_condition(const ZydisDecodedInstruction *is, struct instruction *instruction)
{
    if (is->mnemonic == ZYDIS_MNEMONIC_JRCXZ || is->mnemonic == ZYDIS_MNEMONIC_JECXZ)
        instruction->condition = (struct branch_condition){
            is->address_width == 64 ? UINT64_MAX : UINT32_MAX, BRANCH_IF_ZERO, X86_CX};
    else if (is->opcode >> 4 == 7 || is->opcode >> 4 == 8)
        instruction->condition =
            (struct branch_condition){flags_that_branch(is->opcode & 15), BRANCH_ON_FLAGS, 0};
    else
        instruction->obstacle = "whether it branches cannot be told beforehand";
}

static struct user_value value_of(const ZydisDecodedOperand *operand, unsigned instruction_size)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return (struct user_value)USER_VALUE(number_of(operand->reg.value), 0, false);
    struct user_value value =
        USER_VALUE(number_of(operand->mem.base), operand->mem.disp.value, true);
    value.index = number_of(operand->mem.index);
    value.scale = operand->mem.scale ? __builtin_ctz(operand->mem.scale) : 0;
    if (value.base == X86_PC)
        value.displacement += instruction_size;
    return value;
}

static void describe_jump(const struct decoded *decoded, struct instruction *instruction)
{
    const ZydisDecodedOperand *operand = &decoded->operands[0];
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        instruction->kind = INSTRUCTION_JUMP;
        instruction->target = instruction->address + instruction->size + operand->imm.value.u;
        if (decoded->is.meta.category == ZYDIS_CATEGORY_COND_BR)
            describe_condition(&decoded->is, instruction);
    } else {
        instruction->kind = decoded->is.attributes & ZYDIS_ATTRIB_HAS_NOTRACK
                                ? INSTRUCTION_TABLE_JUMP
                                : INSTRUCTION_INDIRECT_JUMP;
        instruction->computed_target = value_of(operand, instruction->size);
    }
}

static bool carries_argument(uint8_t number)
{
    return number == X86_SP || number == X86_R8 || number == X86_R9 ||
           (number >= X86_CX && number <= X86_DI);
}

static void describe_operands(const struct decoded *decoded, struct instruction *instruction)
{
    const ZydisDecodedInstruction *is = &decoded->is;
    instruction->keeps_arguments = is->meta.category != ZYDIS_CATEGORY_SYSCALL;
    for (unsigned i = 0; i < is->operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
            carries_argument(number_of(operand->reg.value)))
            instruction->keeps_arguments = false;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP) {
            instruction->kind = is->mnemonic == ZYDIS_MNEMONIC_LEA ? INSTRUCTION_TAKES_ADDRESS
                                                                   : INSTRUCTION_READS_ADDRESS;
            instruction->target = instruction->address + is->length + operand->mem.disp.value;
        }
        /* As code that is not position-independent takes one. */
        if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && is->mnemonic == ZYDIS_MNEMONIC_MOV &&
            decoded->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER) {
            instruction->kind = INSTRUCTION_TAKES_ADDRESS;
            instruction->target = operand->imm.value.u;
        }
    }
}

#define IS_AMONG(byte, list) (memchr(list, byte, sizeof(list) - 1) != NULL)

/*
 * The kernel judges an instruction by its opcode byte, and takes a vector instruction for the plain
 * one that shares it: vpor for a jump, which it would then carry out.
 */
static const char *find_obstacle(const ZydisDecodedInstruction *is, const uint8_t *bytes)
{
    static const char refused_prefixes[] = "\x26\x2e\x36\x3e\xf0";
    static const char refused_opcodes[] =
        "\x06\x07\x0e\x16\x17\x1e\x1f\x27\x2f\x37\x3f\x60\x61\x62\x6c\x6d\x6e\x6f\x82\x9a\xcc\xcd"
        "\xce\xcf\xd4\xd5\xd6\xe4\xe5\xe6\xe7\xea\xec\xed\xee\xef\xf1\xf4\xfa\xfb";
    static const char special_opcodes[] = "\x90\x9d\xc2\xc3\xca\xcb\xe8\xe9\xeb\xff";
    bool is_vector = is->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY;
    for (unsigned i = 0; i < is->raw.prefix_count; i++)
        if (IS_AMONG(is->raw.prefixes[i].value, refused_prefixes))
            return "the kernel refuses a lock or segment prefix";
    if ((is_vector || is->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT) &&
        IS_AMONG(is->opcode, refused_opcodes))
        return "the kernel refuses its opcode";
    if (is_vector && (is->opcode >> 4 == 7 || IS_AMONG(is->opcode, special_opcodes)))
        return "the kernel could take this vector instruction for another";
    if (is->meta.category == ZYDIS_CATEGORY_SYSCALL || is->mnemonic == ZYDIS_MNEMONIC_PUSHFQ)
        return "single-stepping would change what it does";
    if (is->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE))
        return "it would fire for every repetition";
    if (is->length == 5 && memcmp(bytes, "\x0f\x1f\x44\x00\x00", 5) == 0)
        return "some kernels would make this nop a call, which overwrites the red zone";
    return NULL;
}

/* Takes an instruction that refers to no address, without decoding its operands. */
static bool skim(struct instruction_stream *stream, ZydisDecoder decoder,
                 struct instruction *instruction)
{
    ZydisDecodedInstruction is;
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, NULL, stream->bytes, stream->size, &is)) ||
        is.attributes & ZYDIS_ATTRIB_IS_RELATIVE)
        return false;
    *instruction = (struct instruction){.address = stream->address, .size = is.length};
    instruction_stream_skip(stream, is.length);
    return true;
}

bool instruction_next_x86(struct instruction_stream *stream, struct instruction *instruction)
{
    ZydisDecoder decoder;
    struct decoded decoded;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (stream->skims && skim(stream, decoder, instruction))
        return true;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, stream->bytes, stream->size, &decoded.is,
                                             decoded.operands)))
        return false;
    *instruction = (struct instruction){.address = stream->address,
                                        .size = decoded.is.length,
                                        .obstacle = find_obstacle(&decoded.is, stream->bytes)};
    if (decoded.is.attributes & ZYDIS_ATTRIB_IS_RELATIVE)
        instruction->relative_at = decoded.is.raw.imm[0].is_relative ? decoded.is.raw.imm[0].offset
                                                                     : decoded.is.raw.disp.offset;
    ZydisInstructionCategory category = decoded.is.meta.category;
    bool has_target =
        decoded.is.operand_count_visible && decoded.is.mnemonic != ZYDIS_MNEMONIC_XABORT;
    if (category == ZYDIS_CATEGORY_RET)
        instruction->kind = INSTRUCTION_RETURN;
    else if (category == ZYDIS_CATEGORY_CALL)
        instruction->kind = INSTRUCTION_CALL;
    else if (has_target &&
             (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR))
        describe_jump(&decoded, instruction);
    else
        describe_operands(&decoded, instruction);
    instruction_stream_skip(stream, instruction->size);
    return true;
}

#endif
