/* The program can write anything into shared memory, so no size or index is taken from there. */
#include "funcs/server.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/thread.h"
#include "funcs/hazards.h"
#include "funcs/sites.h"
#include "funcs/successors.h"

enum { PATIENCE_NS = 100000000 };

struct server {
    struct inventory *inventory;
    struct agent_shared *shared;
    pthread_t thread;
    int is_stopping;
    struct code_module *module; /* that is being patched */
    GPtrArray *sent;            /* its sites, in the order of the patches */
};

/* A module's dynamic section follows its code; the vDSO can lie in the gap between. */
static struct code_module *find_module(struct server *server, const struct agent_mailbox *mailbox)
{
    GError *trouble = NULL;
    g_autoptr(GArray) mappings = procfs_mappings(mailbox->owner, &trouble);
    inventory_note_trouble(server->inventory, trouble);
    const struct code_mapping *found = NULL;
    for (guint i = 0; mappings && i < mappings->len; i++) {
        const struct code_mapping *mapping = &g_array_index(mappings, struct code_mapping, i);
        if (mapping->path && *mapping->path == '/' && mapping->start >= mailbox->bias &&
            mapping->start <= mailbox->dynamic_section)
            found = mapping;
    }
    return found ? inventory_module(server->inventory, found) : NULL;
}

static size_t stubs_size(const struct code_module *module)
{
    return (module->sites->len + 1) * (size_t)STUB_SIZE;
}

static void refuse(const struct server *server, const struct site *site, const char *reason)
{
    struct inventory *inventory = server->inventory;
    if (site->function)
        site->function->unpatchable = reason;
    if (site->roles & ROLE_LOADS)
        g_ptr_array_add(inventory->notices,
                        arena_printf(inventory->arena, UNHOOKED_LINKER ": %s.", reason));
}

static void plan(struct server *server, struct agent_mailbox *mailbox)
{
    struct code_module *module = find_module(server, mailbox);
    mailbox->stubs_size = 0;
    server->module = NULL;
    g_ptr_array_set_size(server->sent, 0);
    if (module) {
        sites_plan(server->inventory, module);
        server->shared->calls_only |= hazard_to_process(module->code, module->name);
    }
    if (!module || module->sites->len == 0)
        return;
    if (stubs_size(module) + module->sites->len * sizeof(struct agent_patch) > AGENT_PARCEL_SIZE) {
        FOR_EACH(struct site, site, module->sites)
            refuse(server, site, "its module has too many functions");
        return;
    }
    server->module = module;
    mailbox->low = mailbox->bias + ((struct site *)module->sites->pdata[0])->address;
    mailbox->high = mailbox->dynamic_section;
    mailbox->stubs_size = stubs_size(module);
}

static struct agent_patch *patches(const struct server *server)
{
    return (struct agent_patch *)(server->shared->parcel + stubs_size(server->module));
}

static uint32_t word_for(const struct site *site)
{
    const struct candidate *function = site->function;
    return site->roles |
           (function ? function->number | (function->calls_only ? ROLE_CALLS_ONLY : 0) : 0);
}

static void write_code(struct server *server, struct agent_mailbox *mailbox)
{
    uint8_t *parcel = server->shared->parcel;
    struct placement at = {mailbox->bias, mailbox->stubs, 0, mailbox->entry_routine};
    memcpy(parcel, &at.entry_routine, sizeof at.entry_routine);
    g_ptr_array_set_size(server->sent, 0);
    FOR_EACH(struct site, site, server->module->sites) {
        if (mailbox->has_shadow_stack && site->function)
            site->function->calls_only = "the process has a shadow stack";
        struct agent_patch *patch = &patches(server)[server->sent->len];
        *patch = (struct agent_patch){at.bias + site->address, word_for(site), .size = PATCH_SIZE};
        memcpy(patch->before, site->bytes, PATCH_SIZE);
        size_t offset = (server->sent->len + 1) * (size_t)STUB_SIZE;
        at.stub = at.stubs + offset;
        if (mailbox->has_shadow_stack &&
            site->displaced[site->displaced_count - 1].kind == INSTRUCTION_CALL)
            refuse(server, site, "it starts with a call, and the process has a shadow stack");
        else if (!stub_write(site, at, parcel + offset, patch))
            refuse(server, site, "there is no room for its stub within reach");
        else
            g_ptr_array_add(server->sent, site);
    }
    mailbox->patch_count = server->sent->len;
}

static void take_outcome(struct server *server, const struct agent_mailbox *mailbox)
{
    if (mailbox->failure) {
        const char *reason = arena_printf(server->inventory->arena,
                                          "its module could not be "
                                          "patched: %s",
                                          g_strerror(mailbox->failure));
        FOR_EACH(struct site, site, server->module->sites)
            refuse(server, site, reason);
        return;
    }
    FOR_EACH(struct site, site, server->sent) {
        if (!patches(server)[site_index].is_applied)
            refuse(server, site, "its code in memory differs from the file's");
        else if (site->function)
            site->function->method = METHOD_PATCH;
    }
}

static void *serve(void *data)
{
    struct server *server = data;
    struct agent_mailbox *mailbox = &server->shared->mailbox;
    while (!g_atomic_int_get(&server->is_stopping)) {
        uint32_t request = __atomic_load_n(&mailbox->request, __ATOMIC_ACQUIRE);
        if (request == REQUEST_NONE) {
            syscall(SYS_futex, &mailbox->request, FUTEX_WAIT, request,
                    &(struct timespec){0, PATIENCE_NS});
            continue;
        }
        if (request == REQUEST_PLAN)
            plan(server, mailbox);
        else if (request == REQUEST_CODE && server->module)
            write_code(server, mailbox);
        else if (request == REQUEST_DONE && server->module)
            take_outcome(server, mailbox);
        else if (request == REQUEST_EXEC)
            mailbox->follows = successor_is_followed(server->inventory, mailbox->owner,
                                                     mailbox->program_fd, mailbox->follows);
        __atomic_store_n(&mailbox->request, REQUEST_NONE, __ATOMIC_RELEASE);
        syscall(SYS_futex, &mailbox->request, FUTEX_WAKE, INT_MAX);
    }
    return NULL;
}

static void server_free(struct server *server)
{
    g_ptr_array_unref(server->sent);
    g_free(server);
}

struct server *server_start(struct inventory *inventory, struct agent_shared *shared,
                            GError **error)
{
    struct server *server = g_new(struct server, 1);
    *server = (struct server){inventory, shared, .sent = g_ptr_array_new()};
    int cause = thread_start(&server->thread, serve, server);
    if (!cause)
        return server;
    fail_errno(error, cause, "cannot start a thread");
    server_free(server);
    return NULL;
}

void server_stop(struct server *server)
{
    g_atomic_int_set(&server->is_stopping, true);
    syscall(SYS_futex, &server->shared->mailbox.request, FUTEX_WAKE, INT_MAX);
    pthread_join(server->thread, NULL);
    server->shared->is_closed = true;
    successors_tell(server->inventory);
    server_free(server);
}
