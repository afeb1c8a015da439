#include "profile/naming.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/thread.h"
#include "symbols/binary.h"
#include "symbols/kernel.h"
#include "symbols/lines.h"

enum { MODEST_NICE = 10 };

struct naming {
    struct store *store;
    pthread_t thread;
    bool has_thread;
    pid_t tid;
    GAsyncQueue *batches; /* the naming itself stands for the end */
    GString *records;
    struct binary *likely;
    struct describer *describer;
    struct kernel_symbols *kernel;
    GError *kernel_trouble;
    GArray *generated; /* of struct unnamed: a runtime may write its map late */
};

/* Returns whether that is the last word on it. */
static bool name_one(struct naming *naming, const struct unnamed *unnamed)
{
    const struct recorded_module *module = unnamed->module;
    struct place place = {
        .module = module->name, .binary = module->binary, .link_address = unnamed->address};
    if (module->kind == MODULE_KERNEL && !naming->kernel_trouble)
        kernel_symbols_resolve(naming->kernel, unnamed->address, &place, &naming->kernel_trouble);
    if (module->jit_map && !jit_map_resolve(module->jit_map, unnamed->address, &place))
        return false;
    describer_add(naming->describer, unnamed->location, module->origin, place);
    return true;
}

static void name_all(struct naming *naming, GArray *batch)
{
    g_autoptr(GHashTable) refreshed = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < batch->len; i++) {
        const struct unnamed *unnamed = &g_array_index(batch, struct unnamed, i);
        if (unnamed->module->jit_map && g_hash_table_add(refreshed, unnamed->module->jit_map))
            jit_map_refresh(unnamed->module->jit_map);
        if (!name_one(naming, unnamed) && batch != naming->generated)
            g_array_append_vals(naming->generated, unnamed, 1);
    }
    store_add_block(naming->store, naming->records);
    g_array_unref(batch);
}

static void name_batches(struct naming *naming)
{
    for (void *batch; (batch = g_async_queue_pop(naming->batches)) != naming;)
        name_all(naming, batch);
    name_all(naming, naming->generated);
}

static void *run(void *data)
{
    struct naming *naming = data;
    /* Reading DWARF should not take a CPU from the target, if it can hurry again at the end. */
    if (setpriority(PRIO_PROCESS, gettid(), PRIO_MIN) == 0) {
        setpriority(PRIO_PROCESS, gettid(), MODEST_NICE);
        g_atomic_int_set(&naming->tid, gettid());
    }
    if (naming->likely) {
        binary_function_at(naming->likely, 0);
        binary_line(naming->likely, 0, &(struct source_line){0});
    }
    name_batches(naming);
    return NULL;
}

struct naming *naming_start(struct store *store, struct binary *likely)
{
    struct naming *naming = g_new(struct naming, 1);
    *naming = (struct naming){
        .store = store,
        .likely = likely,
        .batches = g_async_queue_new(),
        .records = g_string_new(NULL),
        .kernel = kernel_symbols_new(),
        .generated = g_array_new(false, false, sizeof(struct unnamed)),
    };
    naming->describer = describer_new(naming->records, 0, 0);
    /* Without a thread, everything is named at the end. */
    naming->has_thread = thread_start(&naming->thread, run, naming) == 0;
    return naming;
}

void naming_add(struct naming *naming, GArray *batch)
{
    g_async_queue_push(naming->batches, batch);
}

char *naming_finish(struct naming *naming)
{
    pid_t tid = g_atomic_int_get(&naming->tid);
    if (tid)
        setpriority(PRIO_PROCESS, tid, 0);
    g_async_queue_push(naming->batches, naming);
    if (naming->has_thread)
        pthread_join(naming->thread, NULL);
    else
        name_batches(naming);
    char *trouble = naming->kernel_trouble ? g_strdup(naming->kernel_trouble->message) : NULL;
    g_clear_error(&naming->kernel_trouble);
    kernel_symbols_free(naming->kernel);
    binary_unref(naming->likely);
    describer_free(naming->describer);
    g_string_free(naming->records, true);
    g_async_queue_unref(naming->batches);
    g_free(naming);
    return trouble;
}
