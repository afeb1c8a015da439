/* PROVIDERpid:MODULE:FUNCTION:NAME, the probes that a program declares with sys/sdt.h. */
#include <string.h>

#include "providers/pid_site.h"
#include "symbols/function_name.h"
#include "symbols/sdt_notes.h"

/* A C identifier cannot hold a dash, so the macros write it as two underscores. */
static char *with_dashes(const char *identifier)
{
    GString *name = g_string_new(identifier);
    g_string_replace(name, "__", "-", 0);
    return g_string_free(name, false);
}

static bool matches_either(const struct description *description, enum description_part part,
                           const char *one, const char *other)
{
    return description_matches(description, part, one) ||
           description_matches(description, part, other);
}

static void add_place(struct catalog *catalog, struct user_module *module, struct probe *probe,
                      const struct sdt_note *note)
{
    g_auto(GStrv) texts = sdt_split_arguments(note->arguments);
    unsigned count = MIN(g_strv_length(texts), MOST_USER_ARGUMENTS);
    struct user_value *arguments = arena_alloc(catalog->arena, count * sizeof *arguments);
    for (unsigned i = 0; i < count; i++)
        arguments[i] = sdt_argument(texts[i], (struct sdt_place){module->code, note->address});
    struct user_probe *own = probe->data;
    if (!own->arguments) {
        own->arguments = arguments;
        own->argument_count = count;
    }
    user_place_add(catalog, module,
                   (struct user_place){.probe = probe,
                                       .address = note->address,
                                       .semaphore = note->semaphore,
                                       .rank = RANK_INSTRUCTION,
                                       .point.argument_count = count,
                                       .arguments = arguments});
}

static void offer_note(struct catalog *catalog, const struct description *description,
                       struct user_module *module, const struct sdt_note *note)
{
    g_autofree char *declared = g_strdup_printf("%s%d", note->provider, module->process->pid);
    g_autofree char *provider = with_dashes(declared);
    g_autofree char *name = with_dashes(note->name);
    if (!matches_either(description, PART_PROVIDER, provider, declared) ||
        !matches_either(description, PART_NAME, name, note->name))
        return;
    const struct symbol *symbol = binary_function_at(module->code->binary, note->address);
    const char *linked = symbol ? symbol->name : "";
    __attribute__((cleanup(function_name_clear))) struct function_name function =
        function_name_of(linked);
    if (!matches_either(description, PART_FUNCTION, function.readable, function.source) &&
        !description_matches(description, PART_FUNCTION, linked))
        return;
    const char *parts[] = {provider, module->name, function.readable, name};
    struct probe *probe = user_probe_offer(catalog, &provider_usdt, parts);
    ((struct user_probe *)probe->data)->is_named |= !description_has_glob(description, PART_NAME);
    if (user_module_claim(catalog, module, probe, note->address))
        add_place(catalog, module, probe, note);
}

/*
 * The process that the provider part ends with, or 0. A provider's own name may end in digits too,
 * so $target is tried first. A listing without a process is of the target.
 */
static pid_t process_named(const struct catalog *catalog, const char *provider)
{
    pid_t target = (pid_t)catalog->program->target;
    const char *digits = provider + strlen(provider);
    while (digits > provider && g_ascii_isdigit(digits[-1]))
        if (parse_pid(--digits) == target && target)
            break;
    if (!*digits)
        return catalog->is_listing && (!*provider || g_str_has_suffix(provider, "*")) ? target : 0;
    bool is_pid_provider = digits == provider + strlen("pid") && g_str_has_prefix(provider, "pid");
    return is_pid_provider ? 0 : parse_pid(digits);
}

static bool provide(struct catalog *catalog, const struct description *description, GError **error)
{
    pid_t pid = process_named(catalog, description->parts[PART_PROVIDER]);
    if (!pid)
        return true;
    /*
     * The kernel raises a semaphore in the first writable mapping of its page. With lld's layout
     * that is the wrong one, until the dynamic linker has protected what it relocates.
     */
    GPtrArray *modules = user_modules_matching(catalog, pid, description, true, error);
    if (!modules)
        return false;
    FOR_EACH(struct user_module, module, modules) {
        if (!module->notes)
            module->notes = sdt_notes_read(catalog->arena, module->code);
        FOR_EACH(struct sdt_note, note, module->notes)
            offer_note(catalog, description, module, note);
    }
    return true;
}

static bool typed_argument(struct catalog *catalog, const struct probe *probe, unsigned index,
                           struct typed_argument *argument)
{
    (void)catalog;
    const struct user_probe *own = probe->data;
    if (index >= own->argument_count)
        return false;
    int size = (int)own->arguments[index].size;
    argument->type = size ? type_integer(ABS(size), size < 0) : &type_long;
    return true;
}

const struct provider provider_usdt = {
    .name = "usdt", .provide = provide, .typed_argument = typed_argument};
