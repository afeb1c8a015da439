#include "lang/kernel_types.h"

#include <bpf/btf.h>
#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "os/os.h"

#define BTF_FOLDER "/sys/kernel/btf"

struct kernel_types {
    struct arena *arena;
    const char *name;
    struct kernel_types *core; /* a module's types continue its ids */
    GPtrArray *modules;        /* of the core; NULL until they are asked for */
    struct btf *btf;
    int failure;
    GHashTable *converted; /* by id */
};

struct kernel_types *kernel_types_new(struct arena *arena)
{
    struct kernel_types *kernel = ARENA_NEW(arena, struct kernel_types);
    kernel->arena = arena;
    kernel->name = CORE_KERNEL;
    kernel->converted = arena_table(arena, NULL, NULL);
    return kernel;
}

void kernel_types_free(struct kernel_types *kernel)
{
    for (guint i = 0; kernel->modules && i < kernel->modules->len; i++)
        kernel_types_free(kernel->modules->pdata[i]);
    btf__free(kernel->btf);
}

GPtrArray *kernel_types_modules(struct kernel_types *kernel)
{
    if (kernel->modules)
        return kernel->modules;
    kernel->modules = arena_list(kernel->arena);
    g_autoptr(GPtrArray) names = os_list_directory(BTF_FOLDER);
    FOR_EACH(const char, name, names) {
        if (strcmp(name, CORE_KERNEL) == 0)
            continue;
        struct kernel_types *module = kernel_types_new(kernel->arena);
        module->name = arena_printf(kernel->arena, "%s", name);
        module->core = kernel;
        g_ptr_array_add(kernel->modules, module);
    }
    return kernel->modules;
}

const char *kernel_types_name(const struct kernel_types *kernel)
{
    return kernel->name;
}

uint32_t kernel_types_first_id(const struct kernel_types *kernel)
{
    return kernel->core ? btf__type_cnt(kernel->core->btf) : 1;
}

const struct btf *kernel_types_btf(struct kernel_types *kernel, GError **error)
{
    if (kernel->core && !kernel_types_btf(kernel->core, error))
        return NULL;
    if (!kernel->btf && !kernel->failure) {
        g_autofree char *path = g_build_filename(BTF_FOLDER, kernel->name, NULL);
        kernel->btf = btf__parse_raw_split(path, kernel->core ? kernel->core->btf : NULL);
        kernel->failure = kernel->btf ? 0 : errno;
    }
    if (kernel->failure)
        fail_errno(error, kernel->failure,
                   "cannot read the kernel's types (CONFIG_DEBUG_INFO_BTF) from " BTF_FOLDER "/%s",
                   kernel->name);
    return kernel->btf;
}

static const char *name_at(const struct kernel_types *kernel, uint32_t offset)
{
    return offset ? btf__name_by_offset(kernel->btf, offset) : NULL;
}

static int64_t enumerator_value(const struct btf_type *described, int index)
{
    if (btf_is_enum64(described))
        return (int64_t)btf_enum64_value(&btf_enum64(described)[index]);
    int32_t value = btf_enum(described)[index].val;
    return btf_kflag(described) ? (int64_t)value : (int64_t)(uint32_t)value;
}

static const char *enumerator_name(const struct kernel_types *kernel,
                                   const struct btf_type *described, int index)
{
    return name_at(kernel, btf_is_enum64(described) ? btf_enum64(described)[index].name_off
                                                    : btf_enum(described)[index].name_off);
}

static void load_members(struct record *record)
{
    struct kernel_types *kernel = record->loader;
    const struct btf_type *described = btf__type_by_id(kernel->btf, record->kernel_id);
    for (int i = 0; i < btf_vlen(described); i++) {
        struct member *member = ARENA_NEW(kernel->arena, struct member);
        if (btf_is_composite(described)) {
            member->name = name_at(kernel, btf_members(described)[i].name_off);
            member->type = kernel_type_by_id(kernel, btf_members(described)[i].type);
            member->bit_offset = btf_member_bit_offset(described, i);
            member->bit_size = btf_member_bitfield_size(described, i);
        } else {
            member->name = enumerator_name(kernel, described, i);
            member->type = &type_int;
            member->value = enumerator_value(described, i);
        }
        g_ptr_array_add(record->members, member);
    }
}

static const struct type *convert_record(struct kernel_types *kernel, uint32_t id,
                                         enum type_kind kind)
{
    const struct btf_type *described = btf__type_by_id(kernel->btf, id);
    struct type *type = type_record(kernel->arena, kind, name_at(kernel, described->name_off));
    if (btf_is_fwd(described))
        return type;
    type->size = described->size;
    type->is_signed = kind == TYPE_INTEGER && btf_kflag(described);
    type->record->bits = described->size * UINT64_C(8);
    type->record->is_complete = true;
    type->record->load_members = load_members;
    type->record->loader = kernel;
    type->record->kernel_id = id;
    return type;
}

static const struct type *convert_integer(struct kernel_types *kernel,
                                          const struct btf_type *described)
{
    const char *name = name_at(kernel, described->name_off);
    if (described->size > 8)
        return type_array(kernel->arena, &type_ulong, described->size / 8);
    if (btf_int_encoding(described) & BTF_INT_BOOL)
        return &type_bool;
    if (strcmp(name, "char") == 0)
        return &type_char;
    bool is_signed = btf_int_encoding(described) & BTF_INT_SIGNED;
    return type_alias(kernel->arena, type_integer(described->size, is_signed), name);
}

static const struct type *convert(struct kernel_types *kernel, uint32_t id)
{
    struct arena *arena = kernel->arena;
    const struct btf_type *described = btf__type_by_id(kernel->btf, id);
    switch (btf_kind(described)) {
    case BTF_KIND_UNKN:
        return &type_void;
    case BTF_KIND_INT:
        return convert_integer(kernel, described);
    case BTF_KIND_FLOAT:
        return described->size == 4 ? &type_float : &type_double;
    case BTF_KIND_PTR:
        return type_pointer(arena, kernel_type_by_id(kernel, described->type));
    case BTF_KIND_ARRAY:
        return type_array(arena, kernel_type_by_id(kernel, btf_array(described)->type),
                          btf_array(described)->nelems);
    case BTF_KIND_STRUCT:
        return convert_record(kernel, id, TYPE_STRUCT);
    case BTF_KIND_UNION:
        return convert_record(kernel, id, TYPE_UNION);
    case BTF_KIND_FWD:
        return convert_record(kernel, id, btf_kflag(described) ? TYPE_UNION : TYPE_STRUCT);
    case BTF_KIND_ENUM:
    case BTF_KIND_ENUM64:
        return convert_record(kernel, id, TYPE_INTEGER);
    case BTF_KIND_TYPEDEF:
        return type_alias(arena, kernel_type_by_id(kernel, described->type),
                          name_at(kernel, described->name_off));
    case BTF_KIND_FUNC_PROTO:
        return type_function(arena, kernel_type_by_id(kernel, described->type));
    default: /* qualifiers, tags, functions and variables */
        return kernel_type_by_id(kernel, described->type);
    }
}

const struct type *kernel_type_by_id(struct kernel_types *kernel, uint32_t id)
{
    if (kernel->core && id < kernel_types_first_id(kernel))
        return kernel_type_by_id(kernel->core, id);
    const struct type *type = g_hash_table_lookup(kernel->converted, GUINT_TO_POINTER(id));
    if (!type) {
        type = convert(kernel, id);
        g_hash_table_insert(kernel->converted, GUINT_TO_POINTER(id), (void *)type);
    }
    return type;
}

static const struct type *find(struct kernel_types *kernel, const char *name, uint32_t kind)
{
    if (!kernel_types_btf(kernel, NULL))
        return NULL;
    /* libbpf's own search would go through the core's types again for each module. */
    for (uint32_t id = kernel_types_first_id(kernel); id < btf__type_cnt(kernel->btf); id++) {
        const struct btf_type *described = btf__type_by_id(kernel->btf, id);
        if (btf_kind(described) == kind &&
            g_strcmp0(name_at(kernel, described->name_off), name) == 0)
            return kernel_type_by_id(kernel, id);
    }
    return NULL;
}

static const struct type *find_tag(struct kernel_types *kernel, enum type_kind kind,
                                   const char *tag)
{
    if (kind != TYPE_INTEGER)
        return find(kernel, tag, kind == TYPE_STRUCT ? BTF_KIND_STRUCT : BTF_KIND_UNION);
    const struct type *type = find(kernel, tag, BTF_KIND_ENUM);
    return type ? type : find(kernel, tag, BTF_KIND_ENUM64);
}

const struct type *kernel_type_by_tag(struct kernel_types *kernel, enum type_kind kind,
                                      const char *tag)
{
    const struct type *type = find_tag(kernel, kind, tag);
    for (guint i = 0; !type && i < kernel_types_modules(kernel)->len; i++)
        type = find_tag(kernel->modules->pdata[i], kind, tag);
    return type;
}

const struct type *kernel_type_by_name(struct kernel_types *kernel, const char *name)
{
    return find(kernel, name, BTF_KIND_TYPEDEF);
}

const struct type *kernel_type_of_symbol(struct kernel_types *kernel, const char *name)
{
    const struct type *type = find(kernel, name, BTF_KIND_FUNC);
    return type ? type : find(kernel, name, BTF_KIND_VAR);
}

bool kernel_enumerator(struct kernel_types *kernel, const char *name, int64_t *value)
{
    if (!kernel_types_btf(kernel, NULL))
        return false;
    for (uint32_t id = 1; id < btf__type_cnt(kernel->btf); id++) {
        const struct btf_type *described = btf__type_by_id(kernel->btf, id);
        for (int i = 0; btf_is_any_enum(described) && i < btf_vlen(described); i++) {
            if (strcmp(enumerator_name(kernel, described, i), name) == 0) {
                *value = enumerator_value(described, i);
                return true;
            }
        }
    }
    return false;
}

int64_t kernel_member_offset(struct kernel_types *kernel, const char *tag, const char *member)
{
    const struct type *type = kernel_type_by_tag(kernel, TYPE_STRUCT, tag);
    struct member found;
    return type && type_find_member(type, member, &found) ? (int64_t)found.bit_offset / 8 : -1;
}
