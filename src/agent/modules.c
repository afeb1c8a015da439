/* Asks cpctrace how to patch each module that the dynamic linker lists, and does so. */
#include <errno.h>
#include <link.h>

#include "agent/agent.h"

#ifdef __x86_64__
enum { REACH = 0x7f000000 };
#else
enum { REACH = 0x7f00000 };
#endif
enum { MOST_MODULES = 4096, STEP = 1 << 16 };

/* The dynamic linker's lock guards these. */
static struct module {
    const void *dynamic_section;
    void *stubs;
    size_t stubs_size;
} modules[MOST_MODULES];
static unsigned module_count;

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
    if (!mailbox_take(mailbox))
        return;
    mailbox->bias = map->l_addr;
    mailbox->dynamic_section = (uintptr_t)map->l_ld;
    mailbox->entry_routine = (uintptr_t)agent_entry;
    mailbox->has_shadow_stack = agent_has_shadow_stack();
    if (mailbox_ask(mailbox, REQUEST_PLAN) && mailbox->stubs_size) {
        module->stubs_size = mailbox->stubs_size;
        module->stubs = map_within_reach(mailbox->low, mailbox->high, mailbox->stubs_size);
        mailbox->stubs = (uintptr_t)module->stubs;
        mailbox->failure =
            module->stubs && mailbox_ask(mailbox, REQUEST_CODE) ? install(mailbox) : ENOMEM;
        mailbox_ask(mailbox, REQUEST_DONE);
    }
    mailbox_give_back(mailbox);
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

/* Debuggers and backtraces open libraries by name, and ours is now a descriptor of the program. */
void modules_rename_agent(void)
{
    static const char no_file[] = "[cpctrace]"; /* shorter than any path of the agent */
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
        if (map->l_ld == _DYNAMIC)
            copy(map->l_name, (const uint8_t *)no_file, sizeof no_file);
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
