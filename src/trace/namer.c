#include "trace/namer.h"

#include <malloc.h>
#include <string.h>

#include "base/text.h"
#include "bpf/unwind_walk.h"
#include "lang/options.h"
#include "symbols/code_reader.h"
#include "symbols/lines.h"

/* Each holds a descriptor. */
enum { MOST_IDLE_READERS = 128 };
#define READERS_LIFE_NS UINT64_C(10000000000)

struct namer {
    struct kernel_symbols *kernel;
    struct spaces *spaces;
    struct unwinder *unwinder;
    GHashTable *readers; /* a binary's code_reader, for code without symbols */
    uint64_t readers_until;
    bool has_told_of_kernel;
};

struct namer *namer_new(void)
{
    struct namer *namer = g_new0(struct namer, 1);
    namer->kernel = kernel_symbols_new();
    namer->readers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)code_reader_free);
    return namer;
}

void namer_free(struct namer *namer)
{
    kernel_symbols_free(namer->kernel);
    g_hash_table_unref(namer->readers);
    unwinder_free(namer->unwinder);
    g_clear_pointer(&namer->spaces, spaces_free);
    g_free(namer);
}

struct kernel_symbols *namer_kernel_symbols(struct namer *namer)
{
    return namer->kernel;
}

bool namer_watch_processes(struct namer *namer, pid_t target, GError **error)
{
    namer->spaces = spaces_watch(error);
    /* A brief command can end before the watcher comes to it. */
    if (namer->spaces && target)
        spaces_learn(namer->spaces, target);
    return namer->spaces != NULL;
}

struct unwinder *namer_start_unwinder(struct namer *namer, struct loader *loader,
                                      const struct btf *kernel, GError **error)
{
    namer->unwinder = unwinder_start(loader, namer->spaces, kernel, error);
    return namer->unwinder;
}

void namer_tidy(struct namer *namer, uint64_t time)
{
    if (!namer->spaces)
        return;
    for (char *warning; (warning = spaces_next_warning(namer->spaces)); g_free(warning))
        diagnose("%s", warning);
    for (char *warning; namer->unwinder && (warning = unwinder_next_warning(namer->unwinder));
         g_free(warning))
        diagnose("%s", warning);
    if (g_hash_table_size(namer->readers) > MOST_IDLE_READERS || time > namer->readers_until) {
        g_hash_table_remove_all(namer->readers);
        /* A large program's tables leave holes, which malloc would otherwise keep. */
        if (namer->readers_until)
            malloc_trim(0);
        namer->readers_until = time + READERS_LIFE_NS;
    }
    if (namer->unwinder)
        unwinder_forget_before(namer->unwinder, time);
    spaces_take_back_places(namer->spaces);
    spaces_forget_before(namer->spaces, time);
}

static struct place resolve(struct namer *namer, struct address_owner owner, uint64_t address)
{
    struct place place = {0};
    g_autoptr(GError) error = NULL;
    if (owner.pid >= 0) {
        spaces_resolve(namer->spaces, owner.pid, owner.time, address, &place);
    } else if (address && !kernel_symbols_resolve(namer->kernel, address, &place, &error) &&
               !namer->has_told_of_kernel) {
        diagnose("%s", error->message);
        namer->has_told_of_kernel = true;
    }
    return place;
}

/* A name is on one line, whatever a file calls it. */
static void append_name(GString *out, const char *name)
{
    text_append_inert(out, name, strlen(name), "");
}

static void append_hex(GString *out, uint64_t value)
{
    g_string_append(out, "0x");
    text_append_number(out, value, 16);
}

static void append_place(GString *out, struct place place, uint64_t address,
                         enum symbol_detail detail)
{
    if (place.module)
        append_name(out, place.module);
    if (place.module && detail == SYMBOL_MODULE)
        return;
    if (place.module)
        g_string_append_c(out, '`');
    if (!place.function) {
        append_hex(out, address);
        return;
    }
    append_name(out, place.function);
    if (detail != SYMBOL_FUNCTION && place.offset) {
        g_string_append_c(out, '+');
        append_hex(out, place.offset);
    }
}

/* One number for a whole function that has no symbol, the same in every process. */
static uint64_t start_of_nameless(struct namer *namer, struct place place)
{
    struct code_reader *reader = g_hash_table_lookup(namer->readers, place.binary);
    if (!reader && (reader = code_reader_open(place.binary, NULL)))
        g_hash_table_insert(namer->readers, place.binary, reader);
    return reader ? code_reader_extent(reader, place.link_address).start : place.link_address;
}

void namer_append(struct namer *namer, GString *out, struct address_owner owner, uint64_t address,
                  enum symbol_detail detail)
{
    struct place place = resolve(namer, owner, address);
    struct source_line line;
    if (detail == SYMBOL_FUNCTION && place.binary && !place.function)
        address = start_of_nameless(namer, place);
    if (detail == SYMBOL_LINE && binary_line(place.binary, place.link_address, &line)) {
        append_name(out, line.file);
        g_string_append_printf(out, ":%d", line.number);
    } else {
        append_place(out, place, address, detail);
    }
}

/* A return address may lie just past the function that made the call. */
static struct place resolve_frame(struct namer *namer, struct address_owner owner, uint64_t address,
                                  bool is_return)
{
    struct place place = resolve(namer, owner, address - is_return);
    place.offset += is_return;
    return place;
}

static void append_frame(GString *out, struct place place, uint64_t address)
{
    append_place(out, place, address, SYMBOL_ADDRESS);
    g_string_append_c(out, '\n');
}

static void append_user_stack(struct namer *namer, GString *out, struct address_owner owner,
                              const uint64_t *frames, uint64_t count, uint64_t most, bool wants_top)
{
    uint64_t whole[STACK_FRAME_LIMIT], shown = 0;
    memcpy(whole, frames, count * sizeof *frames);
    count = unwinder_redeem(namer->unwinder, whole, count, most);
    for (; shown < count && FRAME_ADDRESS(whole[shown]); shown++) {
        uint64_t address = FRAME_ADDRESS(whole[shown]);
        append_frame(out, resolve_frame(namer, owner, address, !(whole[shown] & FRAME_EXACT)),
                     address);
    }
    uint64_t last = count && !(wants_top && shown == most) ? whole[count - 1] : 0;
    if (last & FRAME_CUT)
        g_string_append(out, "[stack cut off]\n");
    else if (last & FRAME_MORE)
        g_string_append(out, "[more frames than ustackframes]\n");
}

void namer_append_stack(struct namer *namer, GString *out, struct address_owner owner,
                        const uint64_t *frames, uint64_t count, uint64_t most, bool wants_top)
{
    if (owner.pid >= 0) {
        append_user_stack(namer, out, owner, frames, count, most, wants_top);
        return;
    }
    for (uint64_t i = 0; i < count; i++)
        append_frame(out, resolve_frame(namer, owner, frames[i], i > 0), frames[i]);
}
