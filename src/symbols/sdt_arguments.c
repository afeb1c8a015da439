/* The arguments in a USDT note are operands in the assembler's own syntax. */
#include <stdlib.h>
#include <string.h>

#include "symbols/sdt_notes.h"

struct scanner {
    const char *at;
    struct sdt_place place;
    struct user_value value;
    bool names_symbol;
};

static bool accept_text(struct scanner *scanner, const char *text)
{
    scanner->at += strspn(scanner->at, " ");
    bool is_next = g_str_has_prefix(scanner->at, text);
    scanner->at += is_next ? strlen(text) : 0;
    return is_next;
}

/* Free with g_free. */
static char *take_word(struct scanner *scanner)
{
    accept_text(scanner, "");
    const char *start = scanner->at;
    while (g_ascii_isalnum(*scanner->at) || (*scanner->at && strchr("_.$", *scanner->at)))
        scanner->at++;
    return g_strndup(start, scanner->at - start);
}

static bool parse_number(const char *word, uint64_t *number)
{
    char *end;
    *number = strtoull(word, &end, 0);
    return g_ascii_isdigit(*word) && !*end;
}

static bool take_number(struct scanner *scanner, uint64_t *number)
{
    g_autofree char *word = take_word(scanner);
    return parse_number(word, number);
}

/* A sum of numbers and symbols, which goes into the displacement. */
static bool take_sum(struct scanner *scanner)
{
    uint64_t sum = 0;
    bool subtracts = accept_text(scanner, "-");
    do {
        g_autofree char *word = take_word(scanner);
        uint64_t term;
        if (!parse_number(word, &term)) {
            if (!*word || !code_reader_find_symbol(scanner->place.reader, word, &term))
                return false;
            scanner->names_symbol = true;
        }
        sum += subtracts ? -term : term;
        subtracts = accept_text(scanner, "-");
    } while (subtracts || accept_text(scanner, "+"));
    scanner->value.displacement = (int64_t)sum;
    return true;
}

static void make_relative_to_probe(struct scanner *scanner, uint8_t program_counter)
{
    scanner->value.base = program_counter;
    scanner->value.displacement = (int64_t)(scanner->value.displacement - scanner->place.address);
}

static bool take_x86_register(struct scanner *scanner, uint8_t *number)
{
    static const struct {
        const char *names;
        uint8_t number;
    } registers[] = {
        {" rax eax ax al ah ", X86_AX},
        {" rbx ebx bx bl bh ", X86_BX},
        {" rcx ecx cx cl ch ", X86_CX},
        {" rdx edx dx dl dh ", X86_DX},
        {" rsi esi si sil ", X86_SI},
        {" rdi edi di dil ", X86_DI},
        {" rbp ebp bp bpl ", X86_BP},
        {" rsp esp sp spl ", X86_SP},
        {" r8 r8d r8w r8b ", X86_R8},
        {" r9 r9d r9w r9b ", X86_R9},
        {" r10 r10d r10w r10b ", X86_R10},
        {" r11 r11d r11w r11b ", X86_R11},
        {" r12 r12d r12w r12b ", X86_R12},
        {" r13 r13d r13w r13b ", X86_R13},
        {" r14 r14d r14w r14b ", X86_R14},
        {" r15 r15d r15w r15b ", X86_R15},
        {" rip ", X86_PC},
    };
    if (!accept_text(scanner, "%"))
        return false;
    g_autofree char *word = take_word(scanner);
    g_autofree char *padded = g_strconcat(" ", word, " ", NULL);
    scanner->value.low_bit = g_str_has_suffix(word, "h") ? 8 : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(registers); i++) {
        if (strstr(registers[i].names, padded)) {
            *number = registers[i].number;
            return true;
        }
    }
    return false;
}

/* (BASE,INDEX,SCALE), after the parenthesis. */
static bool take_x86_address(struct scanner *scanner)
{
    struct user_value *value = &scanner->value;
    uint64_t factor = 1;
    if (*scanner->at != ',' && !take_x86_register(scanner, &value->base))
        return false;
    if (accept_text(scanner, ",") &&
        (!take_x86_register(scanner, &value->index) ||
         (accept_text(scanner, ",") && !take_number(scanner, &factor))))
        return false;
    value->scale = g_bit_storage(factor) - 1;
    if (value->base == X86_PC)
        make_relative_to_probe(scanner, X86_PC);
    return accept_text(scanner, ")");
}

/* A symbol without %rip is in a program that is loaded where it was linked. */
static bool take_x86_operand(struct scanner *scanner)
{
    if (accept_text(scanner, "$"))
        return take_sum(scanner);
    if (*scanner->at == '%')
        return take_x86_register(scanner, &scanner->value.base);
    scanner->value.is_in_memory = true;
    return (*scanner->at == '(' || take_sum(scanner)) &&
           (!accept_text(scanner, "(") || take_x86_address(scanner));
}

static bool take_arm64_register(struct scanner *scanner, uint8_t *number)
{
    const char *start = scanner->at;
    g_autofree char *word = take_word(scanner);
    bool is_general = word[0] == 'x' || word[0] == 'w';
    uint64_t index;
    if (strcmp(word, "sp") == 0 || strcmp(word, "wsp") == 0)
        *number = ARM64_SP;
    else if (is_general && strcmp(word + 1, "zr") == 0)
        *number = NO_REGISTER;
    else if (is_general && parse_number(word + 1, &index) && index <= ARM64_LINK)
        *number = index;
    else
        scanner->at = start;
    return scanner->at != start;
}

/* What may follow an index register: ", lsl 3" or ", sxtw". */
static bool take_arm64_extension(struct scanner *scanner)
{
    uint64_t scale = 0;
    if (!accept_text(scanner, ","))
        return true;
    if (accept_text(scanner, "sxtw"))
        scanner->value.index_size = -4;
    else if (accept_text(scanner, "uxtw"))
        scanner->value.index_size = 4;
    else if (!accept_text(scanner, "lsl") && !accept_text(scanner, "sxtx"))
        return false;
    accept_text(scanner, "#");
    bool is_valid = *scanner->at == ']' || (take_number(scanner, &scale) && scale <= 4);
    scanner->value.scale = scale;
    return is_valid;
}

static bool take_arm64_offset(struct scanner *scanner)
{
    if (take_arm64_register(scanner, &scanner->value.index))
        return take_arm64_extension(scanner);
    accept_text(scanner, "#");
    bool is_low_bits = accept_text(scanner, ":lo12:");
    if (!take_sum(scanner))
        return false;
    if (is_low_bits)
        scanner->value.displacement &= 0xfff;
    return is_low_bits || !scanner->names_symbol;
}

static bool take_arm64_operand(struct scanner *scanner)
{
    struct user_value *value = &scanner->value;
    value->is_in_memory = accept_text(scanner, "[");
    if (value->is_in_memory)
        return take_arm64_register(scanner, &value->base) &&
               (!accept_text(scanner, ",") || take_arm64_offset(scanner)) &&
               accept_text(scanner, "]");
    if (take_arm64_register(scanner, &value->base))
        return true;
    accept_text(scanner, "#");
    if (!take_sum(scanner))
        return false;
    if (scanner->names_symbol)
        make_relative_to_probe(scanner, ARM64_PC);
    return true;
}

/* A floating-point argument has an f after its size, and reads as its bits. */
static struct user_value parse_argument(const char *text, struct sdt_place place,
                                        bool (*take_operand)(struct scanner *scanner))
{
    struct scanner scanner = {text, place, USER_VALUE(NO_REGISTER, 0, false), false};
    char *end;
    long size = strtol(text, &end, 10);
    end += *end == 'f';
    if (*end == '@')
        scanner.at = end + 1;
    else
        size = 8;
    bool is_word_sized = size >= -8 && size <= 8 && __builtin_popcountl(labs(size)) == 1;
    scanner.value.size =
        (int8_t)(is_word_sized && take_operand(&scanner) && !*scanner.at ? size : 0);
    return scanner.value;
}

struct user_value sdt_argument_x86(const char *text, struct sdt_place place)
{
    return parse_argument(text, place, take_x86_operand);
}

struct user_value sdt_argument_arm64(const char *text, struct sdt_place place)
{
    return parse_argument(text, place, take_arm64_operand);
}
