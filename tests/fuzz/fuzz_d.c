/*
 * D scripts, as `cpctrace -e` takes them: lexer, parser, checker, providers' plans and code
 * generation. Counters are a fixture's. Only the kernel's types are real.
 */
#include <bpf/btf.h>

#include "harness.h"
#include "providers/kernel_code.h"
#include "providers/pid_process.h"
#include "symbols/kernel.h"
#include "trace/session.h"

/* task_struct and its neighbours come first. */
enum { EARLY_TYPES = 2000 };

static struct btf *kernel;
static bool sees_all_types;

/* Parsing the kernel's types would take most of each run. */
REPLACES(btf__parse_raw_split);
struct btf *__wrap_btf__parse_raw_split(const char *path, struct btf *base)
{
    if (!kernel)
        kernel = __real_btf__parse_raw_split(path, base);
    return kernel;
}

REPLACES(btf__free);
void __wrap_btf__free(struct btf *btf)
{
    if (btf != kernel)
        __real_btf__free(btf);
}

/* So would searching all of them for each unknown name. */
REPLACES(btf__type_cnt);
__u32 __wrap_btf__type_cnt(const struct btf *btf)
{
    return MIN(__real_btf__type_cnt(btf), sees_all_types ? UINT32_MAX : EARLY_TYPES);
}

REPLACES(kernel_symbols_find);
bool __wrap_kernel_symbols_find(struct kernel_symbols *symbols, const char *module,
                                const char *name, uint64_t *address, GError **error)
{
    (void)symbols, (void)module;
    *address = UINT64_C(0xffffffff81000000);
    return strlen(name) > 1 || fail(error, "the kernel has no symbol %s", name);
}

/* An input must neither look into a process nor try a program on the kernel. */
REPLACES(user_modules_matching);
GPtrArray *__wrap_user_modules_matching(struct catalog *catalog, pid_t pid,
                                        const struct description *description, bool needs_linking,
                                        GError **error)
{
    (void)catalog, (void)description, (void)needs_linking;
    fail(error, "there is no process %d", pid);
    return NULL;
}

REPLACES(kernel_functions_are_open);
bool __wrap_kernel_functions_are_open(struct catalog *catalog, GError **error)
{
    (void)catalog;
    return fail(error, "this kernel's functions cannot be probed");
}

REPLACES(event_list);
GPtrArray *__wrap_event_list(void)
{
    GPtrArray *names = g_ptr_array_new();
    g_ptr_array_add(names, "cycles");
    g_ptr_array_add(names, "page_faults");
    return names;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    use_machine("skylake-server");
    g_autofree char *text = g_strndup((const char *)data, size);
    sees_all_types = text && strstr(text, "/* all types */");
    g_autoptr(GArray) scripts = g_array_new(false, false, sizeof(struct script));
    struct script script = {file_holding(data, size), .is_file = true, .last_part = PART_NAME};
    g_array_append_val(scripts, script);
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    g_ptr_array_add(arguments, "-12");
    g_ptr_array_add(arguments, "word");

    struct session_request request = {SESSION_COMPILE, scripts, .macro_arguments = arguments};
    options_init(&request.options);
    request.options.argref = request.options.destructive = true;
    int status;
    GError *error = NULL;
    bool has_compiled = session_run(&request, &status, &error);
    g_assert_false(error && g_str_has_prefix(error->message, "cannot read"));
    is_explained(has_compiled, &error);
    options_clear(&request.options);
    return 0;
}
