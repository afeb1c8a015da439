#include "loader/routines.h"

#include <bpf/btf.h>
#include <gelf.h>
#include <string.h>

#include "base/embed.h"

EMBED(routines_object, "routines.o");

struct object {
    Elf *elf;
    Elf_Data *text, *relocations, *symbols, *btf;
    size_t names;
    /* By instruction: the function that starts there, and the symbol that it refers to. */
    const char **starts;
    const Elf64_Sym **targets;
};

static void find_sections(struct object *object)
{
    size_t section_names;
    elf_getshdrstrndx(object->elf, &section_names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(object->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const char *name = elf_strptr(object->elf, section_names, header->sh_name);
        Elf_Data **data = strcmp(name, ".text") == 0       ? &object->text
                          : strcmp(name, ".rel.text") == 0 ? &object->relocations
                          : strcmp(name, ".symtab") == 0   ? &object->symbols
                          : strcmp(name, ".BTF") == 0      ? &object->btf
                                                           : NULL;
        if (data)
            *data = elf_getdata(section, NULL);
        if (header->sh_type == SHT_SYMTAB)
            object->names = header->sh_link;
    }
    g_assert(object->text && object->relocations && object->symbols && object->btf);
}

static const char *symbol_name(const struct object *object, const Elf64_Sym *symbol)
{
    return elf_strptr(object->elf, object->names, symbol->st_name);
}

/* What the instruction refers to, or NULL. Calls of static functions have no relocation. */
static const char *referred_name(const struct object *object, size_t index)
{
    const struct bpf_insn *instruction = (struct bpf_insn *)object->text->d_buf + index;
    const Elf64_Sym *target = object->targets[index];
    if (target && ELF64_ST_TYPE(target->st_info) == STT_SECTION)
        return object->starts[instruction->imm / sizeof *instruction];
    if (target)
        return symbol_name(object, target);
    bool calls =
        instruction->code == (BPF_JMP | BPF_CALL) && instruction->src_reg == BPF_PSEUDO_CALL;
    return calls ? object->starts[index + 1 + instruction->imm] : NULL;
}

static struct code *read_function(struct arena *arena, const struct object *object,
                                  const Elf64_Sym *symbol)
{
    struct code *code = ARENA_NEW(arena, struct code);
    size_t first = symbol->st_value / sizeof(struct bpf_insn);
    code->name = symbol_name(object, symbol);
    code->instructions = (struct bpf_insn *)object->text->d_buf + first;
    code->length = symbol->st_size / sizeof(struct bpf_insn);
    code->is_global = ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL;
    g_autoptr(GArray) references = g_array_new(false, false, sizeof(struct reference));
    for (uint32_t i = 0; i < code->length; i++) {
        struct reference reference = {i, referred_name(object, first + i)};
        if (reference.name)
            g_array_append_val(references, reference);
    }
    code->reference_count = references->len;
    code->references =
        arena_copy(arena, references->data, references->len * sizeof(struct reference));
    return code;
}

static void count_arguments(const struct object *object, GHashTable *routines)
{
    struct btf *btf = btf__new(object->btf->d_buf, object->btf->d_size);
    for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        struct code *code =
            btf_is_func(type)
                ? g_hash_table_lookup(routines, btf__name_by_offset(btf, type->name_off))
                : NULL;
        if (code)
            code->argument_count = btf_vlen(btf__type_by_id(btf, type->type));
    }
    btf__free(btf);
}

GHashTable *routines_read(struct arena *arena)
{
    elf_version(EV_CURRENT);
    struct object object = {
        .elf = elf_memory((char *)routines_object, routines_object_end - routines_object)};
    find_sections(&object);
    size_t length = object.text->d_size / sizeof(struct bpf_insn);
    object.starts = g_new0(const char *, length);
    object.targets = g_new0(const Elf64_Sym *, length);

    const Elf64_Sym *symbols = object.symbols->d_buf;
    size_t symbol_count = object.symbols->d_size / sizeof *symbols;
    for (size_t i = 0; i < symbol_count; i++)
        if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC)
            object.starts[symbols[i].st_value / sizeof(struct bpf_insn)] =
                symbol_name(&object, &symbols[i]);
    const Elf64_Rel *relocations = object.relocations->d_buf;
    for (size_t i = 0; i < object.relocations->d_size / sizeof *relocations; i++)
        object.targets[relocations[i].r_offset / sizeof(struct bpf_insn)] =
            &symbols[ELF64_R_SYM(relocations[i].r_info)];

    /* The object is aligned and in this machine's byte order, so libelf points into it. */
    GHashTable *routines = arena_table(arena, g_str_hash, g_str_equal);
    for (size_t i = 0; i < symbol_count; i++) {
        if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC) {
            struct code *code = read_function(arena, &object, &symbols[i]);
            g_hash_table_insert(routines, (char *)code->name, code);
        }
    }
    count_arguments(&object, routines);
    g_free(object.starts);
    g_free(object.targets);
    elf_end(object.elf);
    return routines;
}
