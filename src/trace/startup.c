#include "trace/startup.h"

#include <errno.h>
#include <link.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "os/os.h"
#include "symbols/code_reader.h"
#include "symbols/dynamic_linker.h"
#include "symbols/procfs.h"

#ifdef __x86_64__
enum { TRAP_SIZE = 1, TRAP = 0xcc, REGISTER_WORDS = 27 };
#else
enum { TRAP_SIZE = 4, REGISTER_WORDS = 34 };
#define TRAP 0xd4200000
#endif

/* Addresses in the process. */
struct landmarks {
    uint64_t stop;  /* where to put a breakpoint */
    uint64_t state; /* of a struct r_debug; 0 if the first stop will do */
};

/* `linker` is 0 in a program that is linked statically. */
static bool read_auxiliary_vector(pid_t pid, uint64_t *linker, uint64_t *entry, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/auxv", procfs_task(pid, pid));
    g_autoptr(GString) bytes = os_read_bytes(path);
    if (!bytes)
        return fail_errno(error, errno, "cannot read %s", path);
    const Elf64_auxv_t *entries = (const void *)bytes->str;
    for (size_t i = 0; i < bytes->len / sizeof *entries; i++) {
        if (entries[i].a_type == AT_BASE)
            *linker = entries[i].a_un.a_val;
        else if (entries[i].a_type == AT_ENTRY)
            *entry = entries[i].a_un.a_val;
    }
    return true;
}

static bool find_hook(const struct code_mapping *mapping, uint64_t base,
                      struct landmarks *landmarks, GError **error)
{
    g_autofree char *path = code_mapping_reachable_path(mapping);
    g_autoptr(GError) trouble = NULL;
    struct binary *binary = path ? binary_open(path, &trouble) : NULL;
    struct code_reader *linker = binary ? code_reader_open(binary, &trouble) : NULL;
    uint64_t address;
    if (linker && code_reader_find_symbol(linker, DYNAMIC_LINKER_HOOK, &address)) {
        landmarks->stop = base + address;
        if (code_reader_find_symbol(linker, DYNAMIC_LINKER_STATE, &address))
            landmarks->state = base + address;
    }
    g_clear_pointer(&linker, code_reader_free);
    binary_unref(binary);
    return !trouble || !os_is_shortage(trouble->code) || fail(error, "%s", trouble->message);
}

static bool find_landmarks(pid_t pid, uint64_t base, struct landmarks *landmarks, GError **error)
{
    g_autoptr(GArray) mappings = procfs_mappings(pid, error);
    for (guint i = 0; mappings && i < mappings->len; i++) {
        const struct code_mapping *mapping = &g_array_index(mappings, struct code_mapping, i);
        if (mapping->start >= base)
            return find_hook(mapping, base, landmarks, error);
    }
    return mappings;
}

/* Signals that come before the next trap are passed on. */
static bool resume(pid_t pid, enum __ptrace_request how, bool *has_ended)
{
    int status = 0;
    for (long passed = 0; ptrace(how, pid, NULL, passed) == 0 && waitpid(pid, &status, 0) == pid;
         passed = WSTOPSIG(status)) {
        *has_ended = !WIFSTOPPED(status);
        if (*has_ended || WSTOPSIG(status) == SIGTRAP)
            return !*has_ended;
    }
    return false;
}

static bool run_to(pid_t pid, uint64_t address, bool *has_ended)
{
    uint64_t registers[REGISTER_WORDS];
    struct iovec all = {registers, sizeof registers};
    errno = 0;
    uint64_t original = ptrace(PTRACE_PEEKTEXT, pid, address, NULL);
    uint64_t trapped = original >> 8 * TRAP_SIZE << 8 * TRAP_SIZE | TRAP;
    if (errno || ptrace(PTRACE_POKETEXT, pid, address, trapped) != 0 ||
        !resume(pid, PTRACE_CONT, has_ended) ||
        ptrace(PTRACE_POKETEXT, pid, address, original) != 0 ||
        ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &all) != 0)
        return false;
    registers[USER_PC] = address;
    return ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &all) == 0;
}

static bool is_consistent(pid_t pid, uint64_t state)
{
    return !state || (int)ptrace(PTRACE_PEEKDATA, pid, state + offsetof(struct r_debug, r_state),
                                 NULL) == RT_CONSISTENT;
}

bool startup_map_libraries(pid_t pid, bool *has_ended, GError **error)
{
    /* Without a hook, the entry point is the first place that is known to be late enough. */
    struct landmarks landmarks = {0};
    uint64_t base = 0;
    if (!read_auxiliary_vector(pid, &base, &landmarks.stop, error))
        return false;
    if (!base)
        return true;
    if (!find_landmarks(pid, base, &landmarks, error))
        return false;
    while (run_to(pid, landmarks.stop, has_ended)) {
        if (is_consistent(pid, landmarks.state))
            return true;
        if (!resume(pid, PTRACE_SINGLESTEP, has_ended))
            break;
    }
    if (*has_ended)
        return fail(error, "the command ended before its libraries were loaded");
    return fail_errno(error, errno, "cannot run process %d until its libraries are loaded", pid);
}
