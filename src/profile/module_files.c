#include "profile/module_files.h"

#include "os/trust.h"
#include "symbols/builds.h"
#include "symbols/elf_file.h"

static struct binary *open_original(const struct profile_module *module)
{
    struct build_id id = build_id_parse(module->build_id);
    struct binary *binary = build_open_at(&id, module->path);
    if (binary && !id.size &&
        ((uint64_t)binary_status(binary)->st_size != module->size ||
         file_modified_ns(binary_status(binary)) != module->modified_ns))
        g_clear_pointer(&binary, binary_unref);
    return binary;
}

struct binary *module_open_debug(const struct profile *profile, const struct profile_module *module)
{
    struct build_id id = build_id_parse(module->build_id);
    return module->kind == MODULE_KERNEL ? build_open_kernel(&id, profile->release)
                                         : build_open_debug(&id);
}

struct binary *module_open_code(const struct profile *profile, const struct profile_module *module)
{
    struct build_id id = build_id_parse(module->build_id);
    struct binary *binary =
        module->kind == MODULE_KERNEL ? module_open_debug(profile, module) : open_original(module);
    return binary ? binary : build_fetch_code(&id);
}

/* NULL for a location without a symbol, and for one in a loadable module or a BPF program. */
static const char *core_function(const struct profile *profile,
                                 const struct profile_location *location)
{
    if (!location->frame_count || !location->has_symbol)
        return NULL;
    const struct profile_function *function =
        PROFILE_AT(profile, function, profile_outermost(profile, location)->function);
    return g_str_equal(function->module, PROFILE_AT(profile, module, location->module)->name)
               ? function->name
               : NULL;
}

/* The kernel is moved at each boot. A function that has no namesake shows how far. */
static bool find_bias(const struct profile *profile, uint32_t module, struct binary *binary,
                      uint64_t *bias)
{
    *bias = 0;
    if (PROFILE_AT(profile, module, module)->kind != MODULE_KERNEL)
        return true;
    size_t count;
    const struct symbol *symbols = binary_functions(binary, &count);
    for (guint i = 1; i < profile->locations->len; i++) {
        const struct profile_location *location = PROFILE_AT(profile, location, i);
        const char *name = location->module == module ? core_function(profile, location) : NULL;
        unsigned matches = 0;
        for (size_t j = 0; name && j < count; j++)
            if (g_str_equal(symbols[j].name, name) && !matches++)
                *bias = location->address - location->offset - symbols[j].address;
        if (matches == 1)
            return true;
    }
    return false;
}

static bool is_in_file(const struct profile *profile, const struct profile_location *location)
{
    return PROFILE_AT(profile, module, location->module)->kind != MODULE_KERNEL ||
           core_function(profile, location);
}

uint64_t location_link_address(const struct profile *profile,
                               const struct profile_location *location, struct binary *binary)
{
    uint64_t bias;
    return is_in_file(profile, location) && find_bias(profile, location->module, binary, &bias)
               ? location->address - bias
               : 0;
}

static char *find_text(const struct profile *profile, const struct profile_source *source)
{
    if (source->text)
        return g_strdup(source->text);
    g_autofree char *text =
        *source->checksum ? source_text_take(os_open_regular(source->path)) : NULL;
    g_autofree char *checksum = text ? source_text_checksum(text) : NULL;
    if (checksum && g_str_equal(checksum, source->checksum))
        return g_steal_pointer(&text);
    struct build_id id = build_id_parse(PROFILE_AT(profile, module, source->module)->build_id);
    g_autofree char *fetched = build_fetch_source(&id, source->path);
    return fetched ? source_text_take(os_open_found("", fetched, 0)) : NULL;
}

char **source_find_lines(const struct profile *profile, const struct profile_source *source)
{
    enum { TAB_WIDTH = 8 };
    g_autofree char *text = find_text(profile, source);
    if (!text)
        return NULL;
    g_autoptr(GString) plain = g_string_new(NULL);
    size_t line_start = 0;
    for (const char *at = text; *at && strcmp(at, "\n") != 0; at++) {
        if (*at == '\t')
            g_string_append_printf(plain, "%*s",
                                   (int)(TAB_WIDTH - (plain->len - line_start) % TAB_WIDTH), "");
        else if (*at != '\r' || at[1] != '\n')
            g_string_append_c(plain, *at);
        line_start = *at == '\n' ? plain->len : line_start;
    }
    return g_strsplit(plain->str, "\n", -1);
}

/* Takes over `binary`. */
static void describe_module(const struct profile *profile, uint32_t number, struct binary *binary,
                            bool only_unnamed, struct describer *describer)
{
    const struct profile_module *module = PROFILE_AT(profile, module, number);
    struct origin origin = {number, module->modified_ns ? module->modified_ns
                                                        : file_modified_ns(binary_status(binary))};
    uint64_t bias;
    bool is_placed = find_bias(profile, number, binary, &bias);
    for (guint i = 1; is_placed && i < profile->locations->len; i++) {
        const struct profile_location *location = PROFILE_AT(profile, location, i);
        if (location->module != number || (only_unnamed && location->frame_count) ||
            !is_in_file(profile, location))
            continue;
        struct place place = {module->name, NULL, location->offset, binary,
                              location->address - bias};
        if (location->frame_count && location->has_symbol)
            place.function =
                PROFILE_AT(profile, function, profile_outermost(profile, location)->function)->name;
        describer_add(describer, i, origin, place);
    }
    binary_unref(binary);
}

void modules_describe_missing(const struct profile *profile, bool wants_kernel,
                              struct describer *describer)
{
    g_autofree bool *has_lines = g_new0(bool, profile->modules->len);
    g_autofree bool *lacks_names = g_new0(bool, profile->modules->len);
    for (guint i = 1; i < profile->locations->len; i++) {
        const struct profile_location *location = PROFILE_AT(profile, location, i);
        has_lines[location->module] |=
            location->frame_count && profile_outermost(profile, location)->source;
        lacks_names[location->module] |= !location->frame_count;
    }
    for (guint i = 1; i < profile->modules->len; i++) {
        const struct profile_module *module = PROFILE_AT(profile, module, i);
        if (module->kind != MODULE_FILE && !(module->kind == MODULE_KERNEL && wants_kernel))
            continue;
        struct binary *binary = has_lines[i] ? NULL : module_open_debug(profile, module);
        if (binary)
            describe_module(profile, i, binary, false, describer);
        else if (!profile->is_whole && lacks_names[i] && (binary = open_original(module)))
            describe_module(profile, i, binary, true, describer);
    }
}
