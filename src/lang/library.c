#include "lang/library.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "base/embed.h"
#include "bpf/faults.h"
#include "lang/names.h"
#include "lang/parser.h"

static const struct builtin_variable {
    const char *name;
    const struct type *type; /* NULL for a string */
    enum builtin builtin;
    int value;
} builtins[] = {
    {"arg0", &type_long, BUILTIN_ARGUMENT, 0},
    {"arg1", &type_long, BUILTIN_ARGUMENT, 1},
    {"arg2", &type_long, BUILTIN_ARGUMENT, 2},
    {"arg3", &type_long, BUILTIN_ARGUMENT, 3},
    {"arg4", &type_long, BUILTIN_ARGUMENT, 4},
    {"arg5", &type_long, BUILTIN_ARGUMENT, 5},
    {"arg6", &type_long, BUILTIN_ARGUMENT, 6},
    {"arg7", &type_long, BUILTIN_ARGUMENT, 7},
    {"arg8", &type_long, BUILTIN_ARGUMENT, 8},
    {"arg9", &type_long, BUILTIN_ARGUMENT, 9},
    {"args", &type_void, BUILTIN_ARGUMENT, 0},
    {"caller", &type_ulong, BUILTIN_CALLER, 0},
    {"cpu", &type_int, BUILTIN_CPU, 0},
    {"epid", &type_uint, BUILTIN_EPID, 0},
    {"errno", &type_int, BUILTIN_ARGUMENT, ARGUMENT_ERRNO},
    {"execname", NULL, BUILTIN_EXECNAME, 0},
    {"gid", &type_uint, BUILTIN_GID, 0},
    {"id", &type_uint, BUILTIN_ID, 0},
    {"pid", &type_int, BUILTIN_PID, 0},
    {"probefunc", NULL, BUILTIN_PROBEFUNC, 0},
    {"probemod", NULL, BUILTIN_PROBEMOD, 0},
    {"probename", NULL, BUILTIN_PROBENAME, 0},
    {"probeprov", NULL, BUILTIN_PROBEPROV, 0},
    {"stackdepth", &type_uint, BUILTIN_STACKDEPTH, 0},
    {"tid", &type_int, BUILTIN_TID, 0},
    {"timestamp", &type_ulong, BUILTIN_TIMESTAMP, 0},
    {"ucaller", &type_ulong, BUILTIN_UCALLER, 0},
    {"uid", &type_uint, BUILTIN_UID, 0},
    {"uregs", &type_void, BUILTIN_UREGS, 0},
    {"ustackdepth", &type_uint, BUILTIN_USTACKDEPTH, 0},
    {"vtimestamp", &type_ulong, BUILTIN_VTIMESTAMP, 0},
    {"walltimestamp", &type_long, BUILTIN_WALLTIMESTAMP, 0},
    {"__cpus", &type_void_pointer, BUILTIN_CPU_TABLE, 0},
    {"__task", &type_void_pointer, BUILTIN_TASK, 0},
    {"__periods", &type_ulong, BUILTIN_ARGUMENT, ARGUMENT_PERIODS},
    {"__data_address", &type_ulong, BUILTIN_ARGUMENT, ARGUMENT_DATA_ADDRESS},
    {"__page_size", &type_ulong, BUILTIN_ARGUMENT, ARGUMENT_PAGE_SIZE},
    {"__latency", &type_ulong, BUILTIN_ARGUMENT, ARGUMENT_LATENCY},
    {"__data_source", &type_ulong, BUILTIN_ARGUMENT, ARGUMENT_DATA_SOURCE},
};

/* Each name has a space on both sides. */
static const struct {
    const struct type *type;
    const char *names;
} typedefs[] = {
    {&type_bool, " bool _Bool "},
    {&type_char, " int8_t s8 __s8 "},
    {&type_uchar, " uint8_t u8 __u8 uchar_t u_char "},
    {&type_short, " int16_t s16 __s16 "},
    {&type_ushort, " uint16_t u16 __u16 ushort_t u_short ushort "},
    {&type_int, " int32_t s32 __s32 pid_t id_t processorid_t chipid_t lgrp_id_t psetid_t "},
    {&type_uint, " uint32_t u32 __u32 uint_t u_int uint uid_t gid_t dev_t ipaddr_t "},
    {&type_long, " int64_t s64 __s64 intptr_t ptrdiff_t ssize_t off_t loff_t time_t hrtime_t "
                 "intmax_t longlong_t "},
    {&type_ulong, " uint64_t u64 __u64 uintptr_t size_t ulong_t u_long ulong uintmax_t "
                  "u_longlong_t "},
    {&type_void_pointer, " __builtin_va_list "},
};

#define FROM_C(name) \
    {                \
#name, name  \
    }

static const struct {
    const char *name;
    int value;
} constants[] = {
    {"NULL", 0},
    {"DTRACEFLT_UNKNOWN", FAULT_NONE},
    {"DTRACEFLT_BADADDR", FAULT_BAD_ADDRESS},
    {"DTRACEFLT_BADALIGN", 2},
    {"DTRACEFLT_ILLOP", FAULT_ILLEGAL},
    {"DTRACEFLT_DIVZERO", FAULT_DIVIDE_BY_ZERO},
    {"DTRACEFLT_NOSCRATCH", FAULT_NO_SCRATCH},
    {"DTRACEFLT_BADSIZE", FAULT_BAD_SIZE},
    {"DTRACEFLT_BADINDEX", FAULT_BAD_INDEX},
    FROM_C(AF_UNIX),
    FROM_C(AF_INET),
    FROM_C(AF_INET6),
    FROM_C(AF_NETLINK),
    FROM_C(AF_PACKET),
    FROM_C(ARPHRD_ETHER),
    FROM_C(ARPHRD_INFINIBAND),
    FROM_C(IPPROTO_ICMP),
    FROM_C(IPPROTO_TCP),
    FROM_C(IPPROTO_UDP),
    FROM_C(O_ACCMODE),
    FROM_C(O_RDONLY),
    FROM_C(O_WRONLY),
    FROM_C(O_RDWR),
    FROM_C(O_APPEND),
    FROM_C(O_CLOEXEC),
    FROM_C(O_CREAT),
    FROM_C(O_DIRECTORY),
    FROM_C(O_DSYNC),
    FROM_C(O_EXCL),
    FROM_C(O_NOCTTY),
    FROM_C(O_NOFOLLOW),
    FROM_C(O_NONBLOCK),
    FROM_C(O_SYNC),
    FROM_C(O_TRUNC),
    FROM_C(AT_FDCWD),
    FROM_C(PROT_READ),
    FROM_C(PROT_WRITE),
    FROM_C(PROT_EXEC),
    FROM_C(CLD_EXITED),
    FROM_C(CLD_KILLED),
    FROM_C(CLD_DUMPED),
};

EMBED(process_library, "src/lang/library/process.d");
EMBED(cpu_library, "src/lang/library/cpu.d");
EMBED(signal_library, "src/lang/library/signal.d");
EMBED(cpc_library, "src/lang/library/cpc.d");
#ifdef __x86_64__
EMBED(register_library, "src/lang/library/registers_x86_64.d");
#else
EMBED(register_library, "src/lang/library/registers_arm64.d");
#endif

static const struct {
    const char *text;
    const char *names; /* globs */
} written_in_d[] = {
    {process_library, "curthread curpsinfo curlwpsinfo psinfo_t lwpsinfo_t ppid timestruc_t "
                      "SSLEEP SRUN SZOMB SSTOP SONPROC"},
    {cpu_library, "curcpu cpuinfo_t chip lgrp"},
    {signal_library, "siginfo_t"},
    {cpc_library, "cpcinfo_t"},
    {register_library, "R_*"},
};

static const struct builtin_variable *find_builtin(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(builtins); i++)
        if (strcmp(name, builtins[i].name) == 0)
            return &builtins[i];
    return NULL;
}

bool library_is_builtin(const char *name)
{
    return find_builtin(name) != NULL;
}

static bool find_constant(const char *name, int64_t *value)
{
    for (size_t i = 0; i < G_N_ELEMENTS(constants); i++) {
        *value = constants[i].value;
        if (strcmp(name, constants[i].name) == 0)
            return true;
    }
    for (*value = 1; *value < 256; ++*value) {
        if (name[0] == 'E' && g_strcmp0(name, strerrorname_np((int)*value)) == 0)
            return true;
        if (g_str_has_prefix(name, "SIG") && g_strcmp0(name + 3, sigabbrev_np((int)*value)) == 0)
            return true;
    }
    return false;
}

static bool find_in_tables(struct program *program, const char *name, struct definition *found)
{
    const struct builtin_variable *builtin = find_builtin(name);
    if (builtin) {
        *found = (struct definition){.meaning = MEANS_BUILTIN,
                                     .type = builtin->type ? builtin->type : program->string,
                                     .builtin = builtin->builtin,
                                     .value = builtin->value};
        return true;
    }
    g_autofree char *word = g_strconcat(" ", name, " ", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(typedefs); i++) {
        if (strstr(typedefs[i].names, word)) {
            name = arena_printf(program->arena, "%s", name);
            *found = (struct definition){
                .meaning = MEANS_TYPE, .type = type_alias(program->arena, typedefs[i].type, name)};
            return true;
        }
    }
    *found = (struct definition){.meaning = MEANS_CONSTANT, .type = &type_int};
    return g_ascii_isupper(name[0]) && find_constant(name, &found->value);
}

static bool is_among(const char *name, const char *globs)
{
    g_auto(GStrv) each = g_strsplit(globs, " ", -1);
    for (char **glob = each; *glob; glob++)
        if (fnmatch(*glob, name, 0) == 0)
            return true;
    return false;
}

void library_define(struct program *program, const char *name)
{
    struct definition definition;
    if (find_in_tables(program, name, &definition)) {
        names_define(program, SCOPE_GLOBAL, name, definition, (struct location){0});
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(written_in_d); i++) {
        if (program->names->library_loaded >> i & 1 || !is_among(name, written_in_d[i].names))
            continue;
        program->names->library_loaded |= 1U << i;
        parse_library(program, written_in_d[i].text);
    }
}

void library_suggest(struct suggestion *suggestion)
{
    static const char *const others[] = {"curthread", "curpsinfo", "curlwpsinfo", "curcpu", "ppid"};
    for (size_t i = 0; i < G_N_ELEMENTS(builtins); i++)
        suggestion_consider(suggestion, builtins[i].name);
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        suggestion_consider(suggestion, others[i]);
}
