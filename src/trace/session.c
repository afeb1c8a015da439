#include "trace/session.h"

#include <errno.h>
#include <string.h>

#include "lang/preprocess.h"
#include "os/os.h"
#include "trace/listing.h"
#include "trace/run.h"

struct session {
    struct session_request *request;
    struct arena *arena;
    struct program *program;
    struct catalog *catalog;
    struct target *target;
    struct namer *namer;
    struct output *output;
    struct image *image;
    struct loader *loader;
    GPtrArray *reports; /* of how many probes each script matched */
};

static bool typed_argument(void *session, const struct clause *clause, unsigned index,
                           struct typed_argument *argument, GError **error)
{
    return catalog_typed_argument(((struct session *)session)->catalog, clause, index, argument,
                                  error);
}

static bool kernel_address(void *session, const char *name, uint64_t *address, GError **error)
{
    return kernel_symbols_find(namer_kernel_symbols(((struct session *)session)->namer), NULL, name,
                               address, error);
}

static void add_macro_argument(struct program *program, const char *text)
{
    struct macro_argument argument = {text, program->macro_arguments->len == 0};
    g_array_append_val(program->macro_arguments, argument);
}

static bool check_macro_arguments_used(const struct program *program, GError **error)
{
    for (guint i = 0; i < program->macro_arguments->len && !program->options->argref; i++) {
        struct macro_argument argument =
            g_array_index(program->macro_arguments, struct macro_argument, i);
        if (!argument.is_used)
            return fail(error,
                        "the argument '%s' is left over: the script does not use $%u. A command "
                        "with arguments is quoted whole, as in -c 'ls -l'",
                        argument.text, i);
    }
    return true;
}

static bool parse_script(struct session *session, const struct script *script, GError **error)
{
    struct arena *arena = session->arena;
    GPtrArray *flags = session->request->preprocessor_flags;
    struct source *source = script->is_file ? source_read(arena, script->text, error)
                                            : source_new(arena, "command line", script->text,
                                                         strlen(script->text), error);
    if (source)
        source->is_generated = script->is_generated;
    if (source && flags)
        source = preprocess(arena, source, flags, error);
    return source && program_parse(session->program, source, script->last_part, error);
}

static bool enable_script(struct session *session, const struct script *script, GPtrArray *clauses,
                          GError **error)
{
    int count = catalog_enable(session->catalog, clauses, error);
    if (count < 0)
        return false;
    const char *name = script->text;
    if (!script->is_file && clauses->len > 0)
        name = ((struct description *)((struct clause *)clauses->pdata[0])->descriptions->pdata[0])
                   ->text;
    g_ptr_array_add(session->reports, arena_printf(session->arena, "%s '%s' matched %d probe%s",
                                                   script->is_file ? "script" : "description", name,
                                                   count, count == 1 ? "" : "s"));
    return true;
}

/* All scripts are parsed first, so that a #pragma in any of them holds for all. */
static bool compile(struct session *session, GError **error)
{
    struct program *program = session->program;
    GArray *scripts = session->request->scripts;
    const struct script *first = (struct script *)scripts->data;
    add_macro_argument(program, first->is_file ? first->text : "cpctrace");
    FOR_EACH(const char, argument, session->request->macro_arguments)
        add_macro_argument(program, argument);

    GPtrArray *clauses_by_script = arena_list(session->arena);
    for (guint i = 0; i < scripts->len; i++) {
        guint parsed = program->clauses->len;
        if (!parse_script(session, &first[i], error))
            return false;
        GPtrArray *clauses = arena_list(session->arena);
        while (parsed < program->clauses->len)
            g_ptr_array_add(clauses, program->clauses->pdata[parsed++]);
        g_ptr_array_add(clauses_by_script, clauses);
    }
    if (program->clauses->len == 0)
        return fail(error, "the script has no clause; one looks like BEGIN { trace(\"hello\"); }");
    if (!check_macro_arguments_used(program, error))
        return false;
    FOR_EACH(GPtrArray, clauses, clauses_by_script)
        if (!enable_script(session, &first[clauses_index], clauses, error))
            return false;
    return program_check(program, error);
}

static bool describe_machine(struct machine *machine, GError **error)
{
    g_autofree char *load = os_read_text("/proc/loadavg");
    const char *threads = load ? strchr(load, '/') : NULL;
    *machine = (struct machine){
        .cpu_limit = os_cpu_limit(error),
        .thread_count = threads ? strtoul(threads + 1, NULL, 10) : 0,
        .pid_namespace = os_pid_namespace(),
    };
    return machine->cpu_limit > 0;
}

static bool generate(struct session *session, GError **error)
{
    struct machine machine;
    if (!describe_machine(&machine, error))
        return false;
    session->loader = loader_new(session->arena);
    session->image = image_new(session->program, machine, error);
    return session->image &&
           catalog_plan(session->catalog, session->image, session->loader, error) &&
           image_finish(session->image, loader_linker(session->loader), error);
}

static bool map_libraries(void *target, GError **error)
{
    return target_map_libraries(target, error);
}

static bool find_target(struct session *session, GError **error)
{
    const struct session_request *request = session->request;
    if (!request->command && !request->pid && !request->target)
        return true;
    session->target = request->target    ? request->target
                      : request->command ? target_launch(request->command, error)
                                         : target_watch(request->pid, error);
    session->program->target = session->target ? target_pid(session->target) : 0;
    if (session->target && request->command)
        session->catalog->command =
            (struct held_command){target_pid(session->target), session->target, map_libraries};
    return session->target != NULL;
}

static bool pursue_goal(struct session *session, int *status, GError **error)
{
    const struct session_request *request = session->request;
    if (!find_target(session, error))
        return false;
    /* Probes need descriptors for each CPU. The target is forked by now, and keeps its limit. */
    os_raise_file_limit();
    if (!compile(session, error) || (request->goal != SESSION_LIST && !generate(session, error))) {
        if (session->target)
            target_blame(session->target, error);
        return false;
    }
    if (request->goal == SESSION_COMPILE)
        return true;
    session->output = output_open(request->output_path, error);
    if (!session->output)
        return false;
    if (request->goal == SESSION_LIST)
        return list_probes(session->catalog, request->is_verbose, session->output, error);
    struct run_parts parts = {session->catalog, session->target, session->namer, session->output,
                              session->reports};
    return run_script(parts, status, error);
}

bool session_run(struct session_request *request, int *status, GError **error)
{
    struct session session = {.request = request, .arena = arena_new(), .namer = namer_new()};
    session.program = program_new(session.arena, &request->options);
    session.program->host = (struct program_host){&session, typed_argument, kernel_address};
    session.catalog = catalog_new(session.program, request->goal == SESSION_LIST);
    session.reports = arena_list(session.arena);
    *status = 0;
    bool succeeded = pursue_goal(&session, status, error);
    succeeded = os_check_trials(error) && succeeded;

    catalog_free(session.catalog);
    namer_free(session.namer);
    loader_free(session.loader);
    image_free(session.image);
    if (!request->target)
        g_clear_pointer(&session.target, target_free);
    if (session.output)
        (succeeded ? output_free : output_abandon)(session.output);

    program_free(session.program);
    arena_free(session.arena);
    return succeeded;
}
