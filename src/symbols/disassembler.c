#include "symbols/disassembler.h"

#include <capstone.h>
#include <dlfcn.h>

#define LIBRARY "libcapstone.so." G_STRINGIFY(CS_API_MAJOR)
#define CALL(disassembler, name) ((__typeof__(name) *)dlsym((disassembler)->library, #name))

struct disassembler {
    void *library;
    csh handle;
    bool is_arm64;
};

struct disassembler *disassembler_open(const char *machine, GError **error)
{
    struct disassembler it = {dlopen(LIBRARY, RTLD_LAZY), 0, g_str_equal(machine, "aarch64")};
    if (!it.library) {
        fail(error, "disassembling needs Capstone; install it (%s)", dlerror());
        return NULL;
    }
    if (CALL(&it, cs_open)(it.is_arm64 ? CS_ARCH_ARM64 : CS_ARCH_X86,
                           it.is_arm64 ? CS_MODE_ARM : CS_MODE_64, &it.handle) != CS_ERR_OK) {
        fail(error, LIBRARY " was built without support for %s", machine);
        return NULL;
    }
    if (!it.is_arm64)
        CALL(&it, cs_option)(it.handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    return g_memdup2(&it, sizeof it);
}

void disassembler_free(struct disassembler *disassembler)
{
    CALL(disassembler, cs_close)(&disassembler->handle);
    g_free(disassembler);
}

size_t disassemble(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
                   uint64_t address, GString *text)
{
    cs_insn *decoded;
    if (CALL(disassembler, cs_disasm)(disassembler->handle, bytes, size, address, 1, &decoded)) {
        g_string_printf(text, "%-7s %s", decoded->mnemonic, decoded->op_str);
        size = decoded->size;
        CALL(disassembler, cs_free)(decoded, 1);
        return size;
    }
    size = MIN(size, disassembler->is_arm64 ? 4U : 1U);
    g_string_assign(text, ".byte  ");
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(text, " 0x%02x", bytes[i]);
    return size;
}
