#include "counters/vendor.h"

/* Before libpfm4's header, which otherwise declares its own copy of the kernel's structures. */
#include <linux/perf_event.h>

#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>

#include "counters/name.h"

#define LIBRARY "libpfm.so.4"
#define FUNCTIONS(X)           \
    X(pfm_initialize)          \
    X(pfm_strerror)            \
    X(pfm_get_pmu_info)        \
    X(pfm_find_event)          \
    X(pfm_get_event_next)      \
    X(pfm_get_event_info)      \
    X(pfm_get_event_attr_info) \
    X(pfm_get_os_event_encoding)

static struct {
#define DECLARE(function) __typeof__(function) *(function);
    FUNCTIONS(DECLARE)
    bool is_loaded;
    GArray *cores; /* of pfm_pmu_info_t; NULL until the library has been tried */
} library;

/* Intel's names for its fixed counters, which libpfm4 lacks on some models. */
static const struct {
    const char *manual;
    const char *library;
} spellings[] = {
    {"cpu_clk_unhalted.ref", "unhalted_reference_cycles"},
    {"cpu_clk_unhalted.ref_tsc", "unhalted_reference_cycles"},
    {"cpu_clk_unhalted.thread", "unhalted_core_cycles"},
    {"cpu_clk_unhalted.core", "unhalted_core_cycles"},
    {"inst_retired.any", "instruction_retired"},
};

static bool load(void)
{
    void *handle = dlopen(LIBRARY, RTLD_LAZY);
    if (!handle)
        return false;
    bool complete = true;
#define LOOK_UP(function) complete &= (library.function = dlsym(handle, #function)) != NULL;
    FUNCTIONS(LOOK_UP)
    return complete;
}

static const GArray *cores(void)
{
    if (library.cores)
        return library.cores;
    library.cores = g_array_new(false, false, sizeof(pfm_pmu_info_t));
    library.is_loaded = load();
    if (!library.is_loaded || library.pfm_initialize() != PFM_SUCCESS)
        return library.cores;
    /* The installed library may know more models than the header that this was built with. */
    for (int id = 0; id < 4 * PFM_PMU_MAX; id++) {
        pfm_pmu_info_t info = {.size = sizeof info};
        if (library.pfm_get_pmu_info(id, &info) == PFM_SUCCESS && info.is_present &&
            info.type == PFM_PMU_TYPE_CORE)
            g_array_append_val(library.cores, info);
    }
    return library.cores;
}

const char *vendor_absence(void)
{
    if (cores()->len)
        return NULL;
    return library.is_loaded ? "the installed libpfm4 does not know this CPU"
                             : "libpfm4 (" LIBRARY ") is not installed";
}

/* Appends EVENT.UNIT_MASK for each unit mask, or EVENT if it has none. */
static void add_event_names(const pfm_event_info_t *event, GPtrArray *names)
{
    guint before = names->len;
    for (int i = 0; i < event->nattrs; i++) {
        pfm_event_attr_info_t attribute = {.size = sizeof attribute};
        if (library.pfm_get_event_attr_info(event->idx, i, PFM_OS_NONE, &attribute) ||
            attribute.type != PFM_ATTR_UMASK)
            continue;
        g_autofree char *name = g_strconcat(event->name, ".", attribute.name, NULL);
        g_ptr_array_add(names, name_fold(name));
    }
    if (names->len == before)
        g_ptr_array_add(names, name_fold(event->name));
}

/* The names of one event, or of all if `only` is NULL. */
static void add_core_names(const pfm_pmu_info_t *core, const char *only, GPtrArray *names)
{
    for (int id = core->first_event; id != -1; id = library.pfm_get_event_next(id)) {
        pfm_event_info_t event = {.size = sizeof event};
        if (library.pfm_get_event_info(id, PFM_OS_NONE, &event) == PFM_SUCCESS &&
            (!only || name_equal(only, event.name)))
            add_event_names(&event, names);
    }
}

void vendor_add_names(GPtrArray *names)
{
    for (guint i = 0; i < cores()->len; i++)
        add_core_names(&g_array_index(cores(), pfm_pmu_info_t, i), NULL, names);
}

static int encode_as_written(const pfm_pmu_info_t *core, const char *name, GArray *encodings)
{
    g_autofree char *qualified = g_strconcat(core->name, "::", name, NULL);
    struct perf_event_attr attr = {.size = sizeof attr};
    pfm_perf_encode_arg_t argument = {.attr = &attr, .size = sizeof argument};
    int status = library.pfm_get_os_event_encoding(qualified, PFM_PLM0 | PFM_PLM3,
                                                   PFM_OS_PERF_EVENT, &argument);
    struct encoding encoding = {NULL, attr.type, {attr.config, attr.config1, attr.config2}};
    if (status == PFM_SUCCESS)
        g_array_append_val(encodings, encoding);
    return status;
}

static bool encode_on_core(const pfm_pmu_info_t *core, const char *name, bool any_mask,
                           GArray *encodings, GError **error)
{
    int status = encode_as_written(core, name, encodings);
    for (size_t i = 0; status != PFM_SUCCESS && i < G_N_ELEMENTS(spellings); i++)
        if (g_str_equal(name, spellings[i].manual))
            status = encode_as_written(core, spellings[i].library, encodings);
    if (status == PFM_SUCCESS || status == PFM_ERR_NOTFOUND || status == PFM_ERR_ATTR)
        return true;

    g_autoptr(GPtrArray) masked = g_ptr_array_new_with_free_func(g_free);
    add_core_names(core, name, masked);
    if (status != PFM_ERR_UMASK || !masked->len)
        return fail(error, "libpfm4 cannot encode '%s': %s", name, library.pfm_strerror(status));
    if (any_mask)
        return encode_on_core(core, masked->pdata[0], false, encodings, error);
    g_ptr_array_add(masked, NULL);
    g_autofree char *choices = g_strjoinv(", ", (char **)masked->pdata);
    return fail(error, "'%s' needs a unit mask; choose from %s", name, choices);
}

/* libpfm4 would also take modifiers and lists, and some of those never reach the encoding. */
static bool is_plain_name(const char *name)
{
    static GRegex *plain;
    if (!plain)
        plain = g_regex_new("^\\w+(\\.(?![ukh](\\.|$))\\w+)*$", 0, 0, NULL);
    return g_regex_match(plain, name, 0, NULL);
}

bool vendor_encode(const char *name, bool any_mask, GArray *encodings, GError **error)
{
    if (!is_plain_name(name))
        return true;
    for (guint i = 0; i < cores()->len; i++)
        if (!encode_on_core(&g_array_index(cores(), pfm_pmu_info_t, i), name, any_mask, encodings,
                            error))
            return false;
    return true;
}

void vendor_pretend(const char *library_name)
{
    g_setenv("LIBPFM_FORCE_PMU", library_name, true);
}

static char *describe_on_core(const pfm_pmu_info_t *core, const char *name, bool *is_precise)
{
    g_auto(GStrv) parts = g_strsplit(name, ".", 2);
    g_autofree char *qualified = g_strconcat(core->name, "::", parts[0], NULL);
    pfm_event_info_t event = {.size = sizeof event};
    int id = library.pfm_find_event(qualified);
    if (id < 0 || library.pfm_get_event_info(id, PFM_OS_NONE, &event) != PFM_SUCCESS)
        return NULL;
    *is_precise = event.is_precise;
    for (int i = 0; parts[1] && i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (library.pfm_get_event_attr_info(id, i, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
            mask.type == PFM_ATTR_UMASK && name_equal(parts[1], mask.name)) {
            *is_precise = mask.is_precise;
            return g_strconcat(event.desc, ": ", mask.desc, NULL);
        }
    }
    return g_strdup(event.desc);
}

char *vendor_describe(const char *name, bool *is_precise)
{
    char *description = NULL;
    for (guint i = 0; !description && is_plain_name(name) && i < cores()->len; i++)
        description =
            describe_on_core(&g_array_index(cores(), pfm_pmu_info_t, i), name, is_precise);
    return description;
}
