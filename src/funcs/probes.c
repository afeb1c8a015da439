#include "funcs/probes.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/os.h"
#include "trace/session.h"

/* How many calls that were left by a longjmp or an exception one entry can get past. */
enum { MOST_ABANDONED = 8 };

/* Each line of the script's output has these numbers. */
enum { FIELD_KIND, FIELD_INDEX, FIELD_TID, FIELD_CALLER, FIELD_FUNCTION, FIELD_VALUE, FIELD_COUNT };
enum { KIND_CALLS, KIND_RETURNS, KIND_EXCLUSIVE, KIND_INCLUSIVE };

struct probing {
    GPtrArray *functions;
    GString *script;
    char *output;
};

/* What a description cannot hold becomes a wildcard. */
static void append_pattern(GString *text, const char *name)
{
    for (; *name; name++)
        g_string_append_c(text, g_ascii_isalnum(*name) || strchr("_.-+", *name) ? *name : '?');
}

/*
 * By address, since a name can also lead to code that has a row of its own. With a wildcard in
 * `name`, a probe that cannot be placed does not stop the others.
 */
static void describe(GString *text, const struct candidate *function, const char *name)
{
    for (guint i = 0; i < function->entries->len; i++) {
        g_string_append(text, text->len ? ",\npid$target:" : "pid$target:");
        append_pattern(text, function->module->is_program ? "a.out" : function->module->name);
        g_string_append_printf(text, ":%#zx:%s", GPOINTER_TO_SIZE(function->entries->pdata[i]),
                               name);
    }
}

/* NULL if there are none. */
static char *list_probes(const struct probing *probing, const char *name, bool wants_timed)
{
    GString *list = g_string_new(NULL);
    FOR_EACH(struct candidate, function, probing->functions)
        if (!wants_timed || !function->calls_only)
            describe(list, function, name);
    return g_string_free(list, list->len == 0);
}

/* Appends the text once for each measure, with its index for # and its reading for ~. */
static void append_for_each(GString *script, const struct measures *measures, const char *text)
{
    for (unsigned i = 0; i < measures->count; i++) {
        g_autoptr(GString) copy = g_string_new(text);
        g_autofree char *reading =
            i ? g_strdup_printf("cpcread(\"%s\")", measures->full_names[i]) : g_strdup("timestamp");
        g_string_replace(copy, "#", (char[]){'0' + i, 0}, 0);
        g_string_replace(copy, "~", reading, 0);
        g_string_append(script, copy->str);
    }
}

/* A call's frame is known by the stack pointer, which is the same at its entry and its return. */
static void write_timing(GString *script, const struct measures *measures, const char *entries,
                         const char *returns)
{
    g_string_append_printf(script, "%s,\n%s {\n", entries, returns);
    append_for_each(script, measures, "this->now# = ~;\n");
    g_string_append(script, "this->sp = uregs[R_SP]; this->f = function[tid, self->sp];\n"
                            "this->caller = function[tid, above[tid, self->sp]];\n");
    append_for_each(script, measures,
                    "@exclusive#[tid, this->caller, this->f] = sum(this->now# - self->last#);\n"
                    "self->last# = this->now#;\n");
    g_string_append_printf(script, "}\n%s {\n", entries);
    for (int i = 0; i <= MOST_ABANDONED; i++)
        g_string_append_printf(script, "self->sp = self->sp > this->sp ? self->sp : %s;\n",
                               i < MOST_ABANDONED ? "above[tid, self->sp]" : "0");
    g_string_append(script, "this->f = uregs[R_PC]; this->open = outermost[tid, this->f];\n"
                            "this->is_new = this->open <= this->sp || !self->sp ||\n"
                            "    function[tid, this->open] != this->f;\n"
                            "outermost[tid, this->f] = this->is_new ? this->sp : this->open;\n");
    append_for_each(script, measures,
                    "start#[tid, this->f] = this->is_new ? this->now# : start#[tid, this->f];\n");
    g_string_append_printf(
        script,
        "function[tid, this->sp] = this->f; above[tid, this->sp] = self->sp; self->sp = this->sp;\n"
        "}\n%s /function[tid, this->sp]/ {\n"
        "this->f = function[tid, this->sp]; self->sp = above[tid, this->sp];\n"
        "this->caller = function[tid, self->sp]; @returns[tid, this->caller, this->f] = count();\n"
        "this->is_last = outermost[tid, this->f] == this->sp;\n"
        "outermost[tid, this->f] = this->is_last ? 0 : outermost[tid, this->f];\n"
        "function[tid, this->sp] = 0; above[tid, this->sp] = 0;\n",
        returns);
    append_for_each(script, measures,
                    "@inclusive#[tid, this->caller, this->f] =\n"
                    "    sum(this->is_last ? this->now# - start#[tid, this->f] : 0);\n"
                    "start#[tid, this->f] = this->is_last ? 0 : start#[tid, this->f];\n");
    g_string_append(script, "}\nEND { printa(\"1 0 %d %d %d %@d\\n\", @returns);\n");
    append_for_each(script, measures,
                    "printa(\"2 # %d %d %d %@d\\n\", @exclusive#);\n"
                    "printa(\"3 # %d %d %d %@d\\n\", @inclusive#);\n");
    g_string_append(script, "}\n");
}

static void write_script(struct probing *probing, const struct measures *measures)
{
    g_autofree char *all = list_probes(probing, "entr?", false);
    g_autofree char *entries = list_probes(probing, "entr?", true);
    g_autofree char *returns = list_probes(probing, "retur?", true);
    GString *script = probing->script = g_string_new(
        "self uint64_t sp;\n"
        "uint64_t function[int, uint64_t], above[int, uint64_t], outermost[int, uint64_t];\n");
    append_for_each(script, measures, "self uint64_t last#; uint64_t start#[int, uint64_t];\n");
    if (entries)
        write_timing(script, measures, entries, returns);
    g_string_append_printf(
        script,
        "%s {\n"
        "@calls[tid, function[tid, self->sp == uregs[R_SP] ? above[tid, self->sp] : self->sp],\n"
        "    uregs[R_PC]] = count();\n}\n"
        "END { printa(\"0 0 %%d %%d %%d %%@d\\n\", @calls); }\n",
        all);
}

struct probing *probing_plan(struct inventory *inventory, const struct measures *measures)
{
    struct probing probing = {.functions = arena_list(inventory->arena)};
    FOR_EACH(struct candidate, function, inventory->functions) {
        if (!function->unpatchable || function->unprobeable || !function->module->is_in_target)
            continue;
        if (!function->calls_only)
            function->calls_only = function->return_unprobeable;
        g_ptr_array_add(probing.functions, function);
    }
    if (probing.functions->len == 0)
        return NULL;
    write_script(&probing, measures);
    return g_memdup2(&probing, sizeof probing);
}

bool probing_run(struct probing *probing, struct target *target, GError **error)
{
    int fd = memfd_create("cpctrace-probes", MFD_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, errno, "cannot make a file for the probes' results");
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(GArray) scripts = g_array_new(false, false, sizeof(struct script));
    g_autoptr(GPtrArray) no_arguments = g_ptr_array_new();
    struct script script = {probing->script->str, .last_part = PART_NAME, .is_generated = true};
    g_array_append_val(scripts, script);
    struct session_request request = {
        .scripts = scripts, .macro_arguments = no_arguments, .target = target, .output_path = path};
    options_init(&request.options);
    request.options.quiet = true;
    int status;
    bool has_run = session_run(&request, &status, error) &&
                   ((probing->output = os_read_text("%s", path)) ||
                    fail_errno(error, errno, "cannot read the probes' results"));
    options_clear(&request.options);
    close(fd);
    return has_run;
}

static const struct candidate *function_at(const struct inventory *inventory, uint64_t address)
{
    FOR_EACH(struct code_module, module, inventory->modules) {
        const struct candidate *function =
            g_hash_table_lookup(module->by_probe, GSIZE_TO_POINTER(address - module->bias));
        if (module->is_in_target && function && function->method == METHOD_PROBE)
            return function;
    }
    return NULL;
}

/* A call is taken as one that never returned, until its return is seen. */
static void add_line(struct tallies *tallies, const uint64_t fields[FIELD_COUNT])
{
    const struct candidate *function = function_at(tallies->inventory, fields[FIELD_FUNCTION]);
    if (!function || (function->calls_only && fields[FIELD_KIND] != KIND_CALLS))
        return;
    struct tally *tally =
        tallies_find(tallies, function, function_at(tallies->inventory, fields[FIELD_CALLER]),
                     fields[FIELD_TID]);
    uint64_t value = fields[FIELD_VALUE];
    if (fields[FIELD_KIND] == KIND_CALLS) {
        tally->calls += value;
        *(function->calls_only ? &tally->untimed : &tally->unreturned) += value;
    } else if (fields[FIELD_KIND] == KIND_RETURNS) {
        tally->unreturned -= value;
    } else {
        (fields[FIELD_KIND] == KIND_INCLUSIVE ? tally->inclusive
                                              : tally->exclusive)[fields[FIELD_INDEX]] += value;
    }
}

void probing_finish(struct probing *probing, struct tallies *tallies, const GError *failure)
{
    struct inventory *inventory = tallies->inventory;
    FOR_EACH(struct candidate, function, probing->functions) {
        if (failure)
            function->unprobeable = "the kernel's probes are not available";
        else
            function->method = METHOD_PROBE;
    }
    if (failure)
        g_ptr_array_add(inventory->notices,
                        arena_printf(inventory->arena, "The kernel's probes are not available: %s.",
                                     failure->message));
    for (char *next = probing->output; next && next[strspn(next, "\n")];) {
        uint64_t fields[FIELD_COUNT];
        char *line = next;
        for (int i = 0; i < FIELD_COUNT; i++)
            fields[i] = g_ascii_strtoull(next, &next, 10);
        if (next == line)
            break;
        add_line(tallies, fields);
    }
    g_string_free(probing->script, true);
    g_free(probing->output);
    g_free(probing);
}
