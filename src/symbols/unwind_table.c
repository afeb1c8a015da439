#include "symbols/unwind_table.h"

#include "symbols/eh_frame.h"
#include "symbols/elf_file.h"
#include "symbols/plt.h"
#include "symbols/search.h"

/*
 * A function's last rule holds across a gap this short. That is padding, or the few instructions
 * after the system call in glibc's clone(), which it leaves out on purpose.
 */
#define LONGEST_PADDING 24
#define LONGEST_START_UP 256

const struct unwind_rule unwind_by_frame_pointer = {
    .kind = UNWIND_FRAME_POINTER,
    .cfa = {UNWIND_FP, UNWIND_IS, 16},
    .pc = {UNWIND_CFA, UNWIND_SAVED_AT, -8},
    .fp = {UNWIND_CFA, UNWIND_SAVED_AT, -16},
};

/* A stretch of code with rows of its own, which count from its start. */
struct span {
    uint64_t start, end;
    guint first_row, row_count;
    bool is_described; /* by the file, rather than by what we know of such code */
};

struct builder {
    Elf *elf;
    GArray *spans, *rows;
    guint described; /* this many spans come from the file, and are sorted */
    struct rule_pool pool;
};

static guint hash_rule(const void *rule)
{
    uint32_t words[sizeof(struct unwind_rule) / 4], hash = 0;
    memcpy(words, rule, sizeof words);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        hash = (hash ^ words[i]) * 0x9e3779b1;
    return hash;
}

static gboolean rules_equal(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct unwind_rule)) == 0;
}

void rule_pool_init(struct rule_pool *pool)
{
    pool->rules = g_array_new(false, false, sizeof(struct unwind_rule));
    pool->numbers = g_hash_table_new_full(hash_rule, rules_equal, g_free, NULL);
}

void rule_pool_clear(struct rule_pool *pool)
{
    g_array_unref(pool->rules);
    g_hash_table_unref(pool->numbers);
}

uint32_t rule_pool_add(struct rule_pool *pool, const struct unwind_rule *rule)
{
    void *number;
    if (!g_hash_table_lookup_extended(pool->numbers, rule, NULL, &number)) {
        number = GUINT_TO_POINTER(pool->rules->len);
        g_hash_table_insert(pool->numbers, g_memdup2(rule, sizeof *rule), number);
        g_array_append_vals(pool->rules, rule, 1);
    }
    return GPOINTER_TO_UINT(number);
}

static struct span *span_at(const struct builder *builder, guint index)
{
    return &g_array_index(builder->spans, struct span, index);
}

static void begin_span(void *data, uint64_t start, uint64_t end)
{
    struct builder *builder = data;
    struct span span = {.start = start, .end = end, .first_row = builder->rows->len};
    g_array_append_val(builder->spans, span);
}

static void add_row(void *data, uint64_t start, const struct unwind_rule *rule)
{
    struct builder *builder = data;
    struct span *span = span_at(builder, builder->spans->len - 1);
    struct unwind_row row = {start - span->start, rule_pool_add(&builder->pool, rule)};
    g_array_append_val(builder->rows, row);
    span->row_count++;
}

/* The sort is stable: of spans that start together, the one added first wins. */
static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* Where the undescribed code around `address` ends; at or before it if it is described. */
static uint64_t end_of_gap(const struct builder *builder, uint64_t address)
{
    guint next =
        count_up_to(builder->spans->data, builder->described, sizeof(struct span), address);
    if (next && span_at(builder, next - 1)->end > address)
        return address;
    return next < builder->described ? span_at(builder, next)->start : UINT64_MAX;
}

static void add_if_undescribed(struct builder *builder, uint64_t start, uint64_t size,
                               struct unwind_rule rule)
{
    uint64_t end = MIN(start + size, end_of_gap(builder, start));
    if (end <= start)
        return;
    begin_span(builder, start, end);
    add_row(builder, start, &rule);
}

/* The dynamic linker's first instructions are written in assembly, without call-frame notes. */
static void add_start_up(struct builder *builder, uint64_t entry)
{
    if (entry && end_of_gap(builder, entry) - entry <= LONGEST_START_UP)
        add_if_undescribed(builder, entry, LONGEST_START_UP,
                           (struct unwind_rule){.kind = UNWIND_OUTERMOST});
}

/* The first entry of .plt, which calls the dynamic linker, and on x86-64 the lazy ones after it. */
static uint64_t add_lazy_plt(struct builder *builder, uint64_t start, const Elf_Data *code)
{
    const uint8_t *bytes = code->d_buf;
    struct unwind_rule rule = unwind_rule_at_entry();
    if (code->d_size < 32)
        return 0;
    if (UNWIND_ARM64) {
        const char push[] = "\xf0\x7b\xbf\xa9"; /* stp x16, x30, [sp, #-16]! */
        const uint8_t *at = memmem(bytes, 8, push, 4);
        if (!at)
            return 0;
        uint64_t pushed_at = at + 4 - bytes;
        add_if_undescribed(builder, start, pushed_at, rule);
        rule.cfa.offset += 16;
        add_if_undescribed(builder, start + pushed_at, 32 - pushed_at, rule);
        return 32;
    }
    if (memcmp(bytes, "\xff\x35", 2) != 0) /* push slot(%rip) */
        return 0;
    rule.cfa.offset += 8;
    add_if_undescribed(builder, start, 6, rule);
    rule.cfa.offset += 8;
    add_if_undescribed(builder, start + 6, 10, rule);
    unsigned pushed_at = bytes[16] == 0xf3 ? 9 : 11; /* after endbr64, or after a jump */
    for (uint64_t entry = start + 16; entry - start < code->d_size; entry += 16) {
        add_if_undescribed(builder, entry, pushed_at, unwind_rule_in_plt(0, pushed_at));
        add_if_undescribed(builder, entry + pushed_at, 16 - pushed_at,
                           unwind_rule_in_plt(pushed_at, pushed_at));
    }
    return code->d_size;
}

/* lld describes no stubs, and on arm64 no linker does. */
static void add_stubs(struct builder *builder)
{
    for (const char *const *name = plt_sections; *name; name++) {
        GElf_Shdr header;
        Elf_Data *code = elf_section_named(builder->elf, *name, &header);
        if (!code)
            continue;
        uint64_t done = add_lazy_plt(builder, header.sh_addr, code);
        add_if_undescribed(builder, header.sh_addr + done, code->d_size - done,
                           unwind_rule_at_entry());
    }
}

/* On x86-64, .init and .fini are one function each, which only aligns the stack. */
static void add_aligning_function(struct builder *builder, const char *section)
{
    const char enter[] = "\x48\x83\xec\x08"; /* sub $8, %rsp; perhaps after endbr64 */
    GElf_Shdr header;
    Elf_Data *code = elf_section_named(builder->elf, section, &header);
    const char *at = code && code->d_size > 8 ? memmem(code->d_buf, 8, enter, 4) : NULL;
    if (!at)
        return;
    uint64_t body = at + 4 - (const char *)code->d_buf, ret = code->d_size - 1;
    struct unwind_rule rule = unwind_rule_at_entry();
    add_if_undescribed(builder, header.sh_addr, body, rule);
    add_if_undescribed(builder, header.sh_addr + ret, 1, rule);
    rule.cfa.offset += 8;
    add_if_undescribed(builder, header.sh_addr + body, ret - body, rule);
}

/* arm64's vDSO does not describe the trampoline to which signal handlers return. */
static void add_signal_return(struct builder *builder, uint64_t address)
{
    enum { REGISTERS = 312 }; /* after a siginfo_t, in the uc_mcontext of a ucontext_t */
    struct unwind_rule rule = {
        .kind = UNWIND_SIGNAL,
        .cfa = {UNWIND_SP, UNWIND_SAVED_AT, REGISTERS + 8 * UNWIND_SP},
        .pc = {UNWIND_SP, UNWIND_SAVED_AT, REGISTERS + 8 * UNWIND_PC},
        .fp = {UNWIND_SP, UNWIND_SAVED_AT, REGISTERS + 8 * UNWIND_FP},
        .extra = {UNWIND_SP, UNWIND_SAVED_AT, REGISTERS + 8 * UNWIND_EXTRA},
    };
    add_if_undescribed(builder, address - 4, 12, rule); /* from the nop before it */
}

/* Probes and first page faults land on first instructions, before any frame pointer is set. */
static void add_entries(struct builder *builder, Elf_Scn *section, const GElf_Shdr *header)
{
    const struct unwind_rule entry = unwind_rule_at_entry();
    if (header->sh_type == SHT_SYMTAB || header->sh_type == SHT_DYNSYM) {
        Elf_Data *symbols = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
            if (UNWIND_ARM64 && g_strcmp0(elf_strptr(builder->elf, header->sh_link, symbol.st_name),
                                          "__kernel_rt_sigreturn") == 0)
                add_signal_return(builder, symbol.st_value);
            else if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
                add_if_undescribed(builder, symbol.st_value, 1, entry);
        }
    } else if (header->sh_type == SHT_INIT_ARRAY || header->sh_type == SHT_FINI_ARRAY) {
        Elf_Data *array = elf_getdata(section, NULL);
        for (size_t i = 0; array && array->d_buf && i < array->d_size / sizeof(uint64_t); i++)
            add_if_undescribed(builder, ((const uint64_t *)array->d_buf)[i], 1, entry);
    } else if (header->sh_flags & SHF_EXECINSTR) {
        add_if_undescribed(builder, header->sh_addr, 1, entry); /* .init and .fini */
    }
}

/*
 * Go switches stacks where its notes do not say, but keeps the chain of frame pointers. The notes
 * tell where a function has no frame yet, or none at all, and the chain would skip its caller.
 */
static void add_go_row(void *builder, uint64_t start, const struct unwind_rule *rule)
{
    const struct unwind_rule entry = unwind_rule_at_entry();
    add_row(builder, start, rules_equal(rule, &entry) ? rule : &unwind_by_frame_pointer);
}

static void add_go_roots(struct builder *builder)
{
    /* The suffix came with Go 1.17. */
    static const char *const roots[] = {"runtime.goexit.abi0",
                                        "runtime.mstart.abi0",
                                        "runtime.rt0_go.abi0",
                                        "runtime.goexit",
                                        "runtime.mstart",
                                        "runtime.rt0_go",
                                        NULL};
    GElf_Shdr header;
    Elf_Data *symbols = elf_getdata(elf_section_of_type(builder->elf, SHT_SYMTAB, &header), NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        const char *name = elf_strptr(builder->elf, header.sh_link, symbol.st_name);
        if (name && g_strv_contains(roots, name))
            add_if_undescribed(builder, symbol.st_value, symbol.st_size,
                               (struct unwind_rule){.kind = UNWIND_OUTERMOST});
    }
}

static void collect_spans(struct builder *builder)
{
    GElf_Ehdr file;
    if (!gelf_getehdr(builder->elf, &file) || file.e_ident[EI_CLASS] != ELFCLASS64 ||
        file.e_machine != (UNWIND_ARM64 ? EM_AARCH64 : EM_X86_64))
        return;
    GElf_Shdr header;
    bool is_go = elf_section_named(builder->elf, ".note.go.buildid", &header);
    if (is_go)
        add_go_roots(builder);
    eh_frame_read(builder->elf, ".eh_frame", &(struct eh_frame_sink){begin_span, add_row, builder});
    eh_frame_read(builder->elf, ".debug_frame",
                  &(struct eh_frame_sink){begin_span, is_go ? add_go_row : add_row, builder});
    g_array_sort(builder->spans, compare_spans);
    builder->described = builder->spans->len;
    for (guint i = 0; i < builder->described; i++)
        span_at(builder, i)->is_described = true;

    add_start_up(builder, file.e_entry);
    add_stubs(builder);
    if (!UNWIND_ARM64) {
        add_aligning_function(builder, ".init");
        add_aligning_function(builder, ".fini");
    }
    for (Elf_Scn *section = NULL; (section = elf_next_section(builder->elf, section, &header));)
        add_entries(builder, section, &header);
    g_array_sort(builder->spans, compare_spans);
}

/* A later row at the same offset replaces the earlier; one that changes nothing is left out. */
static void append_row(GArray *rows, uint64_t start, uint32_t rule)
{
    if (rows->len && g_array_index(rows, struct unwind_row, rows->len - 1).start == start)
        g_array_set_size(rows, rows->len - 1);
    if (!rows->len || g_array_index(rows, struct unwind_row, rows->len - 1).rule != rule)
        g_array_append_vals(rows, &(struct unwind_row){start, rule}, 1);
}

static GArray *join_spans(struct builder *builder, const struct binary *binary)
{
    GArray *rows = g_array_sized_new(false, false, sizeof(struct unwind_row), builder->rows->len);
    uint32_t fallback = rule_pool_add(&builder->pool, &unwind_by_frame_pointer);
    uint64_t covered = 0, slack = 0;
    append_row(rows, 0, fallback);
    for (guint i = 0; i < builder->spans->len; i++) {
        const struct span *span = span_at(builder, i);
        uint64_t start, size = span->end - span->start;
        if (!binary_file_offset(binary, span->start, &start) || start < covered ||
            start > UINT32_MAX || size > UINT32_MAX - start)
            continue;
        if (start > covered + slack)
            append_row(rows, covered, fallback);
        const struct unwind_row *own =
            &g_array_index(builder->rows, struct unwind_row, span->first_row);
        for (guint row = 0; row < span->row_count; row++)
            append_row(rows, start + own[row].start, own[row].rule);
        covered = start + size;
        slack = span->is_described ? LONGEST_PADDING : 0;
    }
    append_row(rows, covered, fallback);
    return rows;
}

struct unwind_table *unwind_table_build(const struct binary *binary, GError **error)
{
    struct elf_reader reader;
    if (!binary_begin_reading(binary, &reader, error))
        return NULL;
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(struct span));
    g_autoptr(GArray) span_rows = g_array_new(false, false, sizeof(struct unwind_row));
    struct builder builder = {.elf = reader.elf, .spans = spans, .rows = span_rows};
    rule_pool_init(&builder.pool);
    collect_spans(&builder);

    struct unwind_table *table = NULL;
    if (binary_end_reading(binary, &reader, error)) {
        g_autoptr(GArray) rows = join_spans(&builder, binary);
        table = g_new(struct unwind_table, 1);
        table->rows = g_array_steal(rows, &table->row_count);
        table->rules = g_array_steal(builder.pool.rules, &table->rule_count);
    }
    rule_pool_clear(&builder.pool);
    return table;
}

void unwind_table_free(struct unwind_table *table)
{
    if (!table)
        return;
    g_free(table->rows);
    g_free(table->rules);
    g_free(table);
}

const struct unwind_rule *unwind_table_find(const struct unwind_table *table, uint64_t offset)
{
    size_t low = 0, high = table->row_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(table->rows[middle].start <= offset ? &low : &high) = middle;
    }
    return &table->rules[table->rows[low].rule];
}
