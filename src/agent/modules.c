/* Asks cpctrace how to patch each module that the dynamic linker lists, and does so. */
#include <errno.h>
#include <link.h>
#include <linux/futex.h>
#include <time.h>

#include "agent/agent.h"

#ifdef __x86_64__
enum { REACH = 0x7f000000 };
#else
enum { REACH = 0x7f00000 };
#endif
enum { MOST_MODULES = 4096, STEP = 1 << 16, PATIENCE_NS = 100000000, LOCK_WAIT_NS = 200000 };

/* The dynamic linker's lock guards these. */
static struct module {
    const void *dynamic_section;
    void *stubs;
    size_t stubs_size;
} modules[MOST_MODULES];
static unsigned module_count;

static bool is_gone(int pid)
{
    return SYSTEM(kill, pid, 0) == -ESRCH;
}

static bool is_served(void)
{
    return !agent.shared->is_closed && !is_gone(agent.shared->server);
}

static bool take_mailbox(struct agent_mailbox *mailbox)
{
    int pid = SYSTEM(getpid, 0);
    while (is_served()) {
        int owner = __atomic_load_n(&mailbox->owner, __ATOMIC_RELAXED);
        if ((!owner || (is_gone(owner) && !mailbox->request)) &&
            __atomic_compare_exchange_n(&mailbox->owner, &owner, pid, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED))
            return true;
        SYSTEM(nanosleep, (long)&(struct timespec){0, LOCK_WAIT_NS});
    }
    return false;
}

static bool ask(struct agent_mailbox *mailbox, enum agent_request request)
{
    __atomic_store_n(&mailbox->request, request, __ATOMIC_RELEASE);
    SYSTEM(futex, (long)&mailbox->request, FUTEX_WAKE, 1);
    while (__atomic_load_n(&mailbox->request, __ATOMIC_ACQUIRE) == request) {
        if (!is_served())
            return false;
        SYSTEM(futex, (long)&mailbox->request, FUTEX_WAIT, request,
               (long)&(struct timespec){0, PATIENCE_NS});
    }
    return true;
}

static void *map_at(uintptr_t address, size_t size)
{
    return system_map(address & -(uintptr_t)STEP, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
}

/* Below the module if possible. Above, as far away as can be, since the heap grows there. */
static void *map_within_reach(uintptr_t low, uintptr_t high, size_t size)
{
    void *stubs = NULL;
    for (uintptr_t end = low; !stubs && end >= size + STEP && high - end + size < REACH;
         end -= STEP)
        stubs = map_at(end - size, size);
    for (uintptr_t start = low + REACH - size; !stubs && start > high; start -= STEP)
        stubs = start + size < agent.stack_floor ? map_at(start, size) : NULL;
    return stubs;
}

static void copy(void *to, const uint8_t *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)to)[i] = from[i];
}

static int protect(uintptr_t start, uintptr_t end, int protection)
{
    uintptr_t page = start & -agent.page_size;
    return -SYSTEM(mprotect, page, end - page, protection);
}

static void publish_code(uintptr_t start, uintptr_t end)
{
#ifdef __aarch64__
    uint64_t geometry;
    __asm__("mrs %0, ctr_el0" : "=r"(geometry));
    uintptr_t data_line = 4 << (geometry >> 16 & 15), code_line = 4 << (geometry & 15);
    for (uintptr_t line = start & -data_line; line < end; line += data_line)
        __asm__ volatile("dc cvau, %0" : : "r"(line) : "memory");
    __asm__ volatile("dsb ish" : : : "memory");
    for (uintptr_t line = start & -code_line; line < end; line += code_line)
        __asm__ volatile("ic ivau, %0" : : "r"(line) : "memory");
    __asm__ volatile("dsb ish; isb" : : : "memory");
#else
    (void)start;
    (void)end;
#endif
}

/* A debugger or a kernel probe may have got there first. */
static void apply(struct agent_patch *patch)
{
    uint8_t *code = (uint8_t *)patch->address;
    for (unsigned i = 0; i < patch->size; i++)
        if (code[i] != patch->before[i])
            return;
    copy(code, patch->after, patch->size);
    publish_code(patch->address, patch->address + patch->size);
    patch->is_applied = true;
}

static int apply_run(struct agent_patch *first, const struct agent_patch *last)
{
    uintptr_t start = first->address, end = last->address + last->size;
    int failure = protect(start, end, PROT_READ | PROT_WRITE | PROT_EXEC);
    if (failure)
        return failure;
    for (struct agent_patch *patch = first; patch <= last; patch++)
        apply(patch);
    return protect(start, end, PROT_READ | PROT_EXEC);
}

/*
 * No other thread can be in a module that is still being loaded. The stubs go first: a process that
 * may not make memory executable must find that out while its code is whole.
 */
static int install(const struct agent_mailbox *mailbox)
{
    struct agent_patch *patches = (void *)(agent.shared->parcel + mailbox->stubs_size);
    copy((void *)mailbox->stubs, agent.shared->parcel, mailbox->stubs_size);
    publish_code(mailbox->stubs, mailbox->stubs + mailbox->stubs_size);
    int failure =
        protect(mailbox->stubs, mailbox->stubs + mailbox->stubs_size, PROT_READ | PROT_EXEC);
    for (unsigned first = 0, end; !failure && first < mailbox->patch_count; first = end) {
        /* Across a wider gap there may be data, or nothing. */
        end = first + 1;
        while (end < mailbox->patch_count &&
               patches[end].address - patches[end - 1].address <= agent.page_size)
            end++;
        failure = apply_run(&patches[first], &patches[end - 1]);
    }
    return failure;
}

static void patch_module(const struct link_map *map, struct module *module)
{
    struct agent_mailbox *mailbox = &agent.shared->mailbox;
    if (!take_mailbox(mailbox))
        return;
    mailbox->bias = map->l_addr;
    mailbox->dynamic_section = (uintptr_t)map->l_ld;
    mailbox->entry_routine = (uintptr_t)agent_entry;
    mailbox->has_shadow_stack = agent_has_shadow_stack();
    if (ask(mailbox, REQUEST_PLAN) && mailbox->stubs_size) {
        module->stubs_size = mailbox->stubs_size;
        module->stubs = map_within_reach(mailbox->low, mailbox->high, mailbox->stubs_size);
        mailbox->stubs = (uintptr_t)module->stubs;
        mailbox->failure = module->stubs && ask(mailbox, REQUEST_CODE) ? install(mailbox) : ENOMEM;
        ask(mailbox, REQUEST_DONE);
    }
    __atomic_store_n(&mailbox->owner, 0, __ATOMIC_RELEASE);
}

static void forget_unloaded(void)
{
    for (unsigned i = module_count; i-- > 0;) {
        const struct link_map *map = _r_debug.r_map;
        while (map && map->l_ld != modules[i].dynamic_section)
            map = map->l_next;
        if (map)
            continue;
        system_free(modules[i].stubs, modules[i].stubs_size);
        modules[i] = modules[--module_count];
    }
}

void modules_update(void)
{
    uint64_t mask = system_block_signals(UINT64_MAX);
    forget_unloaded();
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        unsigned i = 0;
        while (i < module_count && modules[i].dynamic_section != map->l_ld)
            i++;
        if (i < module_count || i == MOST_MODULES || !map->l_ld)
            continue;
        modules[module_count++] = (struct module){map->l_ld, NULL, 0};
        patch_module(map, &modules[i]);
    }
    system_block_signals(mask);
}
