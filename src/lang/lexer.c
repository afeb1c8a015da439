#include "lang/lexer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lang/directives.h"

static const char *const keywords[] = {
    "auto",     "break",    "case",   "char",     "const",  "continue",   "default",
    "do",       "double",   "else",   "enum",     "extern", "float",      "for",
    "goto",     "if",       "inline", "int",      "long",   "offsetof",   "register",
    "restrict", "return",   "self",   "short",    "signed", "sizeof",     "static",
    "string",   "stringof", "struct", "switch",   "this",   "translator", "typedef",
    "union",    "unsigned", "void",   "volatile", "while",  "xlate",      NULL,
};

/* Longer ones first. */
static const char *const punctuation[] = {
    "<<=", ">>=", "...", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=",
    "&&",  "||",  "^^",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "(",
    ")",   "{",   "}",   "[",  "]",  ";",  ",",  ".",  "?",  ":",  "+",  "-",
    "*",   "/",   "%",   "&",  "|",  "^",  "~",  "!",  "<",  ">",  "=",
};

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (g_ascii_isalnum(text[length]) || text[length] == '_')
        length++;
    return length;
}

static void invalid(struct token *token, const char *tag, const char *message)
{
    token->kind = TOKEN_INVALID;
    token->tag = tag;
    token->text = message;
}

static bool starts_line(const struct source *source, uint32_t offset)
{
    while (offset > 0 && (source->text[offset - 1] == ' ' || source->text[offset - 1] == '\t'))
        offset--;
    return offset == 0 || source->text[offset - 1] == '\n';
}

static uint32_t skip_blank(struct program *program, const struct source *source, uint32_t offset)
{
    while (!program->error) {
        const char *text = source->text + offset;
        if (g_ascii_isspace(*text) || *text == '\v' || (text[0] == '\\' && text[1] == '\n')) {
            offset++;
        } else if (text[0] == '/' && text[1] == '/') {
            offset += strcspn(text, "\n");
        } else if (text[0] == '/' && text[1] == '*') {
            const char *end = strstr(text + 2, "*/");
            if (end)
                offset += end + 2 - text;
            else
                program_fail(program, (struct location){source, offset, 2}, "D_SYNTAX",
                             "this comment has no closing */");
        } else if (*text == '#' && starts_line(source, offset)) {
            struct location line = {source, offset, strcspn(text, "\n")};
            directive_apply(program, line);
            offset += line.length;
        } else {
            break;
        }
    }
    return offset;
}

/* The first type that C allows for the spelling and that holds the value. */
static const struct type *integer_type(uint64_t value, bool is_decimal, bool is_unsigned,
                                       bool is_long)
{
    if (!is_long && !is_unsigned && value <= INT32_MAX)
        return &type_int;
    if (!is_long && (is_unsigned || !is_decimal) && value <= UINT32_MAX)
        return &type_uint;
    return !is_unsigned && value <= INT64_MAX ? &type_long : &type_ulong;
}

static void read_integer(struct token *token, const char *text, size_t length)
{
    char *suffix;
    errno = 0;
    uint64_t value = strtoull(text, &suffix, 0);
    size_t suffix_length = text + length - suffix;
    if (errno) {
        invalid(token, "D_INT_OFLOW", "this integer does not fit in 64 bits");
    } else if (suffix_length && g_ascii_isdigit(*suffix)) {
        invalid(token, "D_INT_DIGIT", "a leading 0 makes this octal, which has no digit 8 or 9");
    } else if (strspn(suffix, "uUlL") != suffix_length || suffix_length > 3) {
        invalid(token, "D_SYNTAX", "this is neither a number nor a name");
    } else if (text[length] == '.') {
        invalid(token, "D_FLT_ILL", "D has no floating-point arithmetic");
    } else {
        token->kind = TOKEN_INTEGER;
        token->value = (int64_t)value;
        token->type = integer_type(value, text[0] != '0', strcspn(suffix, "uU") < suffix_length,
                                   strcspn(suffix, "lL") < suffix_length);
    }
}

/* Appends what an escape stands for, and returns what follows it. `text` is past the backslash. */
static const char *read_escape(const char *text, GString *out)
{
    static const char letters[] = "abefnrtv\\'\"?";
    static const char meanings[] = "\a\b\033\f\n\r\t\v\\'\"?";
    int base = *text == 'x' && g_ascii_isxdigit(text[1]) ? 16 : *text >= '0' && *text < '8' ? 8 : 0;
    if (base) {
        text += base == 16;
        int value = 0;
        for (int left = base == 16 ? 2 : 3;
             left && g_ascii_isxdigit(*text) && g_ascii_xdigit_value(*text) < base; left--)
            value = value * base + g_ascii_xdigit_value(*text++);
        g_string_append_c(out, (char)value);
        return text;
    }
    const char *known = *text ? strchr(letters, *text) : NULL;
    if (known)
        g_string_append_c(out, meanings[known - letters]);
    else if (*text != '\n')
        g_string_append_c(out, '\\');
    return text + (known || *text == '\n');
}

static void make_character(struct token *token, const GString *bytes)
{
    if (bytes->len == 0) {
        invalid(token, "D_CHR_NULL", "a character constant cannot be empty");
    } else if (bytes->len > sizeof(uint64_t)) {
        invalid(token, "D_CHR_OFLOW",
                "this is too long for a character constant; a string is "
                "written in double quotes");
    } else {
        uint64_t value = 0;
        for (size_t i = 0; i < bytes->len; i++)
            value = value << 8 | (unsigned char)bytes->str[i];
        token->kind = TOKEN_INTEGER;
        token->value = bytes->len == 1 ? (int8_t)value : (int64_t)value;
        token->type = integer_type(value, true, false, false);
    }
}

static void read_quoted(struct program *program, struct token *token, const char *text)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    const char *cursor = text + 1;
    while (*cursor && *cursor != *text && *cursor != '\n') {
        if (*cursor == '\\')
            cursor = read_escape(cursor + 1, bytes);
        else
            g_string_append_c(bytes, *cursor++);
    }
    token->at.length = cursor - text + (*cursor == *text);
    if (*cursor != *text) {
        invalid(token, *text == '"' ? "D_STR_NL" : "D_CHR_NL",
                "the line ends before the closing quote");
    } else if (*text == '\'') {
        make_character(token, bytes);
    } else {
        token->kind = TOKEN_STRING;
        token->text = arena_strndup(program->arena, bytes->str, bytes->len);
    }
}

static const char *named_macro(struct program *program, const char *name)
{
    const struct {
        const char *name;
        long value;
    } macros[] = {
        {"egid", getegid()}, {"euid", geteuid()}, {"gid", getgid()},  {"pgid", getpgrp()},
        {"pid", getpid()},   {"ppid", getppid()}, {"sid", getsid(0)}, {"uid", getuid()},
    };
    if (strcmp(name, "target") == 0 && program->target)
        return arena_printf(program->arena, "%d", program->target);
    for (size_t i = 0; i < G_N_ELEMENTS(macros); i++)
        if (strcmp(name, macros[i].name) == 0)
            return arena_printf(program->arena, "%ld", macros[i].value);
    return NULL;
}

/* The text of the macro variable whose $ or $$ is at `at`, which gets its length. */
static const char *macro_text(struct program *program, struct location *at)
{
    const char *text = at->source->text + at->offset;
    size_t dollars = text[1] == '$' ? 2 : 1;
    bool is_argument = g_ascii_isdigit(text[dollars]);
    size_t length =
        is_argument ? strspn(text + dollars, "0123456789") : word_length(text + dollars);
    at->length = dollars + length;
    g_autofree char *name = g_strndup(text + dollars, length);

    const char *value = is_argument ? NULL : named_macro(program, name);
    unsigned long index = strtoul(name, NULL, 10);
    if (is_argument && index < program->macro_arguments->len) {
        struct macro_argument *argument =
            &g_array_index(program->macro_arguments, struct macro_argument, index);
        argument->is_used = true;
        value = argument->text;
    } else if (is_argument && program->options->defaultargs) {
        value = dollars == 2 ? "" : "0";
    }
    if (value)
        return value;
    program_fail(program, *at, length ? "D_MACRO_UNDEF" : "D_SYNTAX", "$%s has no value", name);
    if (is_argument)
        program_advise(program, "give it as an argument after the options, or set -x defaultargs");
    else if (strcmp(name, "target") == 0)
        program_advise(program, "name the target with -c COMMAND or -p PID");
    return "0";
}

static void read_macro(struct program *program, struct token *token, const char *text)
{
    const char *value = macro_text(program, &token->at);
    const char *digits = value + (*value == '-');
    token->text = value;
    token->kind = TOKEN_STRING;
    if (text[1] == '$' || !*digits || digits[word_length(digits)] || g_str_has_prefix(text, "$0"))
        return;
    if (g_ascii_isdigit(*digits)) {
        read_integer(token, digits, strlen(digits));
        if (digits == value || token->kind != TOKEN_INTEGER)
            return;
        if ((uint64_t)token->value > (uint64_t)INT64_MAX + 1) {
            invalid(token, "D_INT_OFLOW", "this integer does not fit in 64 bits");
        } else {
            token->value = (int64_t)(0 - (uint64_t)token->value);
            token->type = token->value < INT32_MIN ? &type_long : &type_int;
        }
    } else if (digits == value) {
        token->kind = TOKEN_NAME;
    }
}

static void read_word(struct program *program, struct token *token, const char *text)
{
    size_t length = *text == '@' ? 1 + word_length(text + 1) : word_length(text);
    token->kind = *text == '@' ? TOKEN_AGGREGATION : TOKEN_NAME;
    token->at.length = length;
    if (token->kind == TOKEN_NAME && text[length] == '`') {
        text += length + 1;
        length = word_length(text);
        token->at.length += 1 + length;
        token->kind = TOKEN_KERNEL_SYMBOL;
    }
    token->text = arena_strndup(program->arena, text, length);
    if (token->kind == TOKEN_NAME && g_strv_contains(keywords, token->text))
        token->kind = TOKEN_KEYWORD;
}

static void read_punctuation(struct token *token, const char *text)
{
    for (size_t i = 0; i < G_N_ELEMENTS(punctuation); i++) {
        if (*text == *punctuation[i] &&
            strncmp(text, punctuation[i], strlen(punctuation[i])) == 0) {
            token->kind = TOKEN_PUNCTUATION;
            token->text = punctuation[i];
            token->at.length = strlen(punctuation[i]);
            return;
        }
    }
    token->at.length = 1;
    invalid(token, "D_SYNTAX",
            *text & 0x80 ? "only ASCII has a meaning here; retype any curly quote, long dash or "
                           "special space"
                         : "this character has no meaning in D");
}

struct token lexer_token(struct program *program, const struct source *source, uint32_t offset)
{
    struct token token = {.at = {source, skip_blank(program, source, offset), 0}, .text = ""};
    const char *text = source->text + token.at.offset;
    if (program->error || !*text)
        return token;
    if (g_ascii_isdigit(*text)) {
        token.at.length = word_length(text);
        read_integer(&token, text, token.at.length);
    } else if (g_ascii_isalpha(*text) || strchr("_@`", *text)) {
        read_word(program, &token, text);
    } else if (*text == '"' || *text == '\'') {
        read_quoted(program, &token, text);
    } else if (*text == '$') {
        read_macro(program, &token, text);
    } else {
        read_punctuation(&token, text);
    }
    return token;
}

/* Of the character after a backslash; 0 if it cannot be quoted. */
static size_t quoted_length(const char *text)
{
    gunichar character = g_utf8_get_char_validated(text, -1);
    return g_unichar_validate(character) && !g_unichar_iscntrl(character)
               ? (size_t)g_unichar_to_utf8(character, NULL)
               : 0;
}

struct token lexer_description(struct program *program, struct location start)
{
    g_autoptr(GString) description = g_string_new(NULL);
    const char *text = start.source->text;
    uint32_t offset = start.offset;
    while (g_ascii_isalnum(text[offset]) ||
           (text[offset] && strchr("_-.:*?![]\\`$+@=~", text[offset]))) {
        if (text[offset] == '$') {
            struct location macro = {start.source, offset, 0};
            g_string_append(description, macro_text(program, &macro));
            offset += macro.length;
        } else {
            size_t length = text[offset] == '\\' ? 1 + quoted_length(text + offset + 1) : 1;
            g_string_append_len(description, text + offset, (gssize)length);
            offset += length;
        }
    }
    start.length = offset - start.offset;
    return (struct token){
        .kind = TOKEN_NAME,
        .at = start,
        .text = arena_strndup(program->arena, description->str, description->len),
    };
}
