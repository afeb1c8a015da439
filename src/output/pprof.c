/* Field numbers are those of profile.proto in github.com/google/pprof. */
#include <zlib.h>

#include "base/arena.h"
#include "base/text.h"
#include "output/profile.h"
#include "output/wire.h"

enum { SAMPLE_TYPE = 1, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING };
enum { TIME = 9, DURATION, PERIOD_TYPE, PERIOD, COMMENT, DEFAULT_SAMPLE_TYPE };
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES };
enum { ID = 1 };
enum { MAPPING_LIMIT = 3, MAPPING_FILE = 5, MAPPING_BUILD_ID, MAPPING_HAS_FUNCTIONS };
enum { LOCATION_MAPPING = 2, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_NAME = 2, FUNCTION_FILE = 4 };

enum { GZIP_WINDOW = 16 + MAX_WBITS, USUAL_MEMORY_LEVEL = 8 };

struct encoder {
    const struct profile *profile;
    GString *out, *message, *part;
    GHashTable *strings;
    GHashTable *functions; /* pprof's have one file each, so they are pairs of ours */
};

static uint64_t string_index(struct encoder *encoder, const char *text)
{
    text = text ? text : "";
    guint index = GPOINTER_TO_UINT(g_hash_table_lookup(encoder->strings, text));
    if (!index) {
        index = g_hash_table_size(encoder->strings) + 1;
        g_hash_table_insert(encoder->strings, (char *)text, GUINT_TO_POINTER(index));
        g_autoptr(GString) inert = g_string_new(NULL);
        text_append_inert(inert, text, strlen(text), "");
        wire_put_message(encoder->out, STRING, inert);
    }
    return index - 1;
}

static void put_string(struct encoder *encoder, GString *to, unsigned field, const char *text)
{
    wire_put_number(to, field, string_index(encoder, text));
}

static void put_type(struct encoder *encoder, unsigned field, const struct profile_event *event)
{
    put_string(encoder, encoder->message, VALUE_TYPE, event->name);
    put_string(encoder, encoder->message, VALUE_UNIT, event->is_time ? "nanoseconds" : "count");
    wire_put_message(encoder->out, field, encoder->message);
}

static uint64_t function_id(struct encoder *encoder, const struct profile_frame *frame)
{
    void *pair = GSIZE_TO_POINTER((uint64_t)frame->source << 32 | frame->function);
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(encoder->functions, pair));
    if (id)
        return id;
    id = g_hash_table_size(encoder->functions) + 1;
    g_hash_table_insert(encoder->functions, pair, GUINT_TO_POINTER(id));
    g_autoptr(GString) function = g_string_new(NULL);
    wire_put_number(function, ID, id);
    put_string(encoder, function, FUNCTION_NAME,
               PROFILE_AT(encoder->profile, function, frame->function)->label);
    put_string(encoder, function, FUNCTION_FILE,
               PROFILE_AT(encoder->profile, source, frame->source)->path);
    wire_put_message(encoder->out, FUNCTION, function);
    return id;
}

static void put_mapping(struct encoder *encoder, guint id)
{
    const struct profile_module *module = PROFILE_AT(encoder->profile, module, id);
    wire_put_number(encoder->message, ID, id);
    wire_put_number(encoder->message, MAPPING_LIMIT, UINT64_MAX);
    put_string(encoder, encoder->message, MAPPING_FILE, module->path ? module->path : module->name);
    put_string(encoder, encoder->message, MAPPING_BUILD_ID, module->build_id);
    /* Or pprof would look for names in whatever file has that path now. */
    wire_put_number(encoder->message, MAPPING_HAS_FUNCTIONS, true);
    wire_put_message(encoder->out, MAPPING, encoder->message);
}

static void put_location(struct encoder *encoder, guint id)
{
    const struct profile *profile = encoder->profile;
    const struct profile_location *location = PROFILE_AT(profile, location, id);
    enum module_kind kind = PROFILE_AT(profile, module, location->module)->kind;
    wire_put_number(encoder->message, ID, id);
    wire_put_number(encoder->message, LOCATION_MAPPING, kind == MODULE_MARK ? 0 : location->module);
    /* A profile is passed around, and where the kernel lies is a secret. */
    wire_put_number(encoder->message, LOCATION_ADDRESS,
                    kind == MODULE_KERNEL ? location->offset : location->address);
    for (uint32_t i = 0; i < location->frame_count; i++) {
        const struct profile_frame *frame = PROFILE_AT(profile, frame, location->first_frame + i);
        wire_put_number(encoder->part, LINE_FUNCTION, function_id(encoder, frame));
        wire_put_number(encoder->part, LINE_NUMBER, frame->line);
        wire_put_message(encoder->message, LOCATION_LINE, encoder->part);
    }
    wire_put_message(encoder->out, LOCATION, encoder->message);
}

static void put_sample(struct encoder *encoder, const struct profile_sample *sample)
{
    const struct profile *profile = encoder->profile;
    for (uint32_t at = sample->subject; at; at = PROFILE_AT(profile, stack, at)->caller)
        wire_put_varint(encoder->part, PROFILE_AT(profile, stack, at)->location);
    wire_put_message(encoder->message, SAMPLE_LOCATIONS, encoder->part);
    for (guint i = 0; i < profile->events->len; i++)
        wire_put_varint(encoder->part, i == sample->event ? sample->weight * sample->count : 0);
    wire_put_message(encoder->message, SAMPLE_VALUES, encoder->part);
    wire_put_message(encoder->out, SAMPLE, encoder->message);
}

static void append_gzipped(GString *out, const GString *plain)
{
    z_stream stream = {.next_in = (Bytef *)plain->str, .avail_in = plain->len};
    deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, USUAL_MEMORY_LEVEL,
                 Z_DEFAULT_STRATEGY);
    size_t start = out->len;
    stream.avail_out = deflateBound(&stream, plain->len);
    stream.next_out = (Bytef *)g_string_set_size(out, start + stream.avail_out)->str + start;
    deflate(&stream, Z_FINISH);
    g_string_truncate(out, start + stream.total_out);
    deflateEnd(&stream);
}

void profile_append_pprof(GString *out, const struct profile *profile, unsigned event)
{
    g_autoptr(GString) plain = g_string_new(NULL);
    g_autoptr(GString) message = g_string_new(NULL);
    g_autoptr(GString) part = g_string_new(NULL);
    g_autoptr(GHashTable) strings = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
    struct encoder encoder = {profile, plain, message, part, strings, functions};
    string_index(&encoder, "");
    for (guint i = 0; i < profile->events->len; i++)
        put_type(&encoder, SAMPLE_TYPE, PROFILE_AT(profile, event, i));
    put_type(&encoder, PERIOD_TYPE, PROFILE_AT(profile, event, event));
    wire_put_number(plain, PERIOD, PROFILE_AT(profile, event, event)->period);
    put_string(&encoder, plain, DEFAULT_SAMPLE_TYPE, PROFILE_AT(profile, event, event)->name);
    wire_put_number(plain, TIME, profile->began_ns);
    wire_put_number(plain, DURATION, profile->duration_ns);
    FOR_EACH(const char, note, profile->notes)
        put_string(&encoder, plain, COMMENT, note);
    for (guint i = 1; i < profile->modules->len; i++)
        if (PROFILE_AT(profile, module, i)->kind != MODULE_MARK)
            put_mapping(&encoder, i);
    for (guint i = 1; i < profile->locations->len; i++)
        put_location(&encoder, i);
    FOR_EACH_SAMPLE(sample, profile->samples)
        put_sample(&encoder, sample);
    append_gzipped(out, plain);
}
