#include "profile/experiment.h"

#include "profile/labels.h"
#include "profile/module_files.h"
#include "profile/store.h"

struct loading {
    struct profile *profile;
    GArray *function_numbers; /* from the file's, among which a function may come twice, to ours */
    GHashTable *functions;
    struct wire_field fields[MOST_FIELDS]; /* of the record in hand */
};

static uint64_t number(const struct loading *loading, unsigned field)
{
    return loading->fields[field].value;
}

static const char *text_or(const struct loading *loading, unsigned field, const char *otherwise)
{
    struct wire_span bytes = loading->fields[field].bytes;
    return bytes.at ? g_string_chunk_insert_len(loading->profile->text, (const char *)bytes.at,
                                                (gssize)bytes.size)
                    : otherwise;
}

static bool refers_to(uint64_t index, const GArray *array)
{
    return index > 0 && index < array->len;
}

#define APPEND(loading, kind, ...)                                                                 \
    (g_array_append_vals((loading)->profile->kind##s, &(struct profile_##kind){__VA_ARGS__}, 1) != \
     NULL)

static bool take_run(struct loading *loading)
{
    struct profile *profile = loading->profile;
    profile->command = text_or(loading, RUN_COMMAND, "");
    profile->host = text_or(loading, RUN_HOST, "");
    profile->machine = text_or(loading, RUN_MACHINE, "");
    profile->release = text_or(loading, RUN_RELEASE, "");
    profile->method = text_or(loading, RUN_METHOD, "");
    profile->began_ns = number(loading, RUN_BEGAN);
    return true;
}

static bool take_event(struct loading *loading)
{
    return loading->profile->events->len < PROFILE_MOST_EVENTS &&
           APPEND(loading, event, text_or(loading, EVENT_NAME, ""),
                  text_or(loading, EVENT_PRECISION, ""), number(loading, EVENT_PERIOD),
                  number(loading, EVENT_IS_TIME), number(loading, EVENT_LACKS_KERNEL),
                  number(loading, EVENT_HAS_DATA));
}

static bool take_module(struct loading *loading)
{
    uint64_t kind = number(loading, MODULE_KIND);
    return APPEND(loading, module, kind <= MODULE_MARK ? kind : MODULE_GENERATED,
                  text_or(loading, MODULE_NAME, ""), text_or(loading, MODULE_PATH, NULL),
                  text_or(loading, MODULE_BUILD_ID, ""), number(loading, MODULE_SIZE),
                  number(loading, MODULE_MODIFIED));
}

static bool take_location(struct loading *loading)
{
    return refers_to(number(loading, LOCATION_MODULE), loading->profile->modules) &&
           APPEND(loading, location, .module = number(loading, LOCATION_MODULE),
                  .address = number(loading, LOCATION_ADDRESS),
                  .is_return = number(loading, LOCATION_IS_RETURN));
}

static bool take_stack(struct loading *loading)
{
    const GArray *stacks = loading->profile->stacks;
    uint64_t back = number(loading, STACK_BACK_TO_CALLER);
    return back < stacks->len &&
           refers_to(number(loading, STACK_LOCATION), loading->profile->locations) &&
           APPEND(loading, stack, back ? stacks->len - back : 0, number(loading, STACK_LOCATION));
}

static bool take_counts(struct loading *loading, GArray *samples, const GArray *subjects)
{
    struct profile_sample sample = {number(loading, SAMPLES_EVENT),
                                    number(loading, SAMPLES_SUBJECT),
                                    number(loading, SAMPLES_WEIGHT), number(loading, SAMPLES_COUNT),
                                    number(loading, SAMPLES_TASK)};
    return sample.event < loading->profile->events->len && refers_to(sample.subject, subjects) &&
           sample.task < loading->profile->tasks->len && g_array_append_val(samples, sample);
}

static bool take_samples(struct loading *loading)
{
    return take_counts(loading, loading->profile->samples, loading->profile->stacks);
}

static bool take_accesses(struct loading *loading)
{
    return take_counts(loading, loading->profile->accesses, loading->profile->objects);
}

static bool take_task(struct loading *loading)
{
    return APPEND(loading, task, text_or(loading, TASK_PROGRAM, "<unknown>"),
                  number(loading, TASK_PID));
}

static bool take_object(struct loading *loading)
{
    return APPEND(loading, object, text_or(loading, OBJECT_SYMBOL, NULL),
                  text_or(loading, OBJECT_MAPPING, NULL), number(loading, OBJECT_PAGE_SIZE));
}

static uint32_t enter_function(struct loading *loading, struct profile_function function)
{
    struct profile *profile = loading->profile;
    g_autofree char *unknown =
        function.name ? NULL : g_strconcat("<unknown> in ", function.module, NULL);
    if (unknown)
        function =
            (struct profile_function){.name = g_string_chunk_insert_const(profile->text, unknown),
                                      .module = function.module,
                                      .file = ""};
    g_autofree char *key = g_strjoin("/", function.module, function.file, function.name, NULL);
    uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(loading->functions, key));
    if (known)
        return known;
    g_hash_table_insert(loading->functions, g_steal_pointer(&key),
                        GUINT_TO_POINTER(profile->functions->len));
    return g_array_append_val(profile->functions, function)->len - 1;
}

static bool take_function(struct loading *loading)
{
    uint32_t ours = enter_function(
        loading, (struct profile_function){.name = text_or(loading, FUNCTION_NAME, NULL),
                                           .module = text_or(loading, FUNCTION_MODULE, ""),
                                           .file = text_or(loading, FUNCTION_FILE, ""),
                                           .line = number(loading, FUNCTION_LINE)});
    return g_array_append_val(loading->function_numbers, ours);
}

static bool take_source(struct loading *loading)
{
    return refers_to(number(loading, SOURCE_MODULE), loading->profile->modules) &&
           APPEND(loading, source, text_or(loading, SOURCE_PATH, ""),
                  text_or(loading, SOURCE_CHECKSUM, ""), text_or(loading, SOURCE_TEXT, NULL),
                  number(loading, SOURCE_MODULE));
}

static bool take_description(struct loading *loading)
{
    struct profile *profile = loading->profile;
    struct wire_span numbers = loading->fields[DESCRIPTION_FRAMES].bytes;
    uint32_t first = profile->frames->len;
    for (uint64_t function, source, line; numbers.size;) {
        if (!wire_take_varint(&numbers, &function) || !wire_take_varint(&numbers, &source) ||
            !wire_take_varint(&numbers, &line) || !refers_to(function, loading->function_numbers) ||
            source >= profile->sources->len ||
            !APPEND(loading, frame, g_array_index(loading->function_numbers, uint32_t, function),
                    source, line))
            return false;
    }
    if (!refers_to(number(loading, DESCRIPTION_LOCATION), profile->locations))
        return false;
    struct profile_location *location =
        PROFILE_AT(profile, location, number(loading, DESCRIPTION_LOCATION));
    location->has_symbol = number(loading, DESCRIPTION_HAS_SYMBOL);
    location->offset = number(loading, DESCRIPTION_OFFSET);
    location->first_frame = first;
    location->frame_count = profile->frames->len - first;
    return true;
}

static bool take_note(struct loading *loading)
{
    g_ptr_array_add(loading->profile->notes, g_strdup(text_or(loading, NOTE_TEXT, "")));
    return true;
}

static bool take_progress(struct loading *loading)
{
    loading->profile->duration_ns = number(loading, PROGRESS_DURATION);
    loading->profile->is_whole = number(loading, PROGRESS_IS_FINAL);
    return true;
}

static bool take_block(struct wire_span records, void *data)
{
    static bool (*const takers[])(struct loading *) = {
        [RECORD_RUN] = take_run,           [RECORD_EVENT] = take_event,
        [RECORD_MODULE] = take_module,     [RECORD_LOCATION] = take_location,
        [RECORD_STACK] = take_stack,       [RECORD_SAMPLES] = take_samples,
        [RECORD_OBJECT] = take_object,     [RECORD_ACCESSES] = take_accesses,
        [RECORD_FUNCTION] = take_function, [RECORD_SOURCE] = take_source,
        [RECORD_NOTE] = take_note,         [RECORD_DESCRIPTION] = take_description,
        [RECORD_PROGRESS] = take_progress, [RECORD_TASK] = take_task,
    };
    struct loading *loading = data;
    for (struct wire_field record, field; wire_take_field(&records, &record);) {
        if (record.number >= G_N_ELEMENTS(takers) || !takers[record.number])
            continue;
        memset(loading->fields, 0, sizeof loading->fields);
        while (wire_take_field(&record.bytes, &field))
            if (field.number < MOST_FIELDS)
                loading->fields[field.number] = field;
        if (record.bytes.size || !takers[record.number](loading))
            return false;
    }
    return records.size == 0;
}

static void complete(struct loading *loading, bool wants_kernel_lines)
{
    struct profile *profile = loading->profile;
    g_autoptr(GString) records = g_string_new(NULL);
    struct describer *describer =
        describer_new(records, loading->function_numbers->len - 1, profile->sources->len - 1);
    modules_describe_missing(profile, wants_kernel_lines, describer);
    describer_free(describer);
    take_block((struct wire_span){(uint8_t *)records->str, records->len}, loading);

    for (guint i = 1; i < profile->locations->len; i++) {
        struct profile_location *location = PROFILE_AT(profile, location, i);
        const struct profile_module *module = PROFILE_AT(profile, module, location->module);
        if (location->frame_count)
            continue;
        struct profile_function function = {.name =
                                                module->kind == MODULE_MARK ? module->name : NULL,
                                            .module = module->name,
                                            .file = ""};
        location->first_frame = profile->frames->len;
        location->frame_count =
            APPEND(loading, frame, .function = enter_function(loading, function));
    }
}

static GArray *new_array(size_t element_size, guint blanks)
{
    return g_array_set_size(g_array_new(false, true, element_size), blanks);
}

static struct profile *new_profile(void)
{
    struct profile profile = {
        .events = new_array(sizeof(struct profile_event), 0),
        .modules = new_array(sizeof(struct profile_module), 1),
        .functions = new_array(sizeof(struct profile_function), 1),
        .sources = new_array(sizeof(struct profile_source), 1),
        .frames = new_array(sizeof(struct profile_frame), 0),
        .locations = new_array(sizeof(struct profile_location), 1),
        .stacks = new_array(sizeof(struct profile_stack), 1),
        .objects = new_array(sizeof(struct profile_object), 1),
        .tasks = new_array(sizeof(struct profile_task), 1),
        .samples = g_array_sized_new(false, false, sizeof(struct profile_sample), 1),
        .accesses = g_array_sized_new(false, false, sizeof(struct profile_sample), 1),
        .notes = g_ptr_array_new_with_free_func(g_free),
        .text = g_string_chunk_new(65536),
    };
    return g_memdup2(&profile, sizeof profile);
}

struct profile *experiment_load(const char *path, bool wants_kernel_lines, GError **error)
{
    g_autoptr(GArray) function_numbers = new_array(sizeof(uint32_t), 1);
    g_autoptr(GHashTable) functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct profile *profile = new_profile();
    struct loading loading = {profile, function_numbers, functions, {{0}}};
    if (!store_read(path, take_block, &loading, error) ||
        !((profile->command && profile->events->len) ||
          fail(error, "%s is cut short or damaged before its first sample", path))) {
        experiment_free(profile);
        return NULL;
    }
    if (!profile->is_whole)
        g_ptr_array_add(profile->notes,
                        g_strdup_printf("the experiment ends early, after %.1f s and without its "
                                        "final account: collect is still running, was killed or "
                                        "ran out of space, or the file is damaged",
                                        (double)profile->duration_ns / 1e9));
    complete(&loading, wants_kernel_lines);
    label_functions(profile);
    note_marks(profile);
    return profile;
}

void experiment_free(struct profile *profile)
{
    if (!profile)
        return;
    GArray *arrays[] = {profile->events, profile->modules,   profile->functions, profile->sources,
                        profile->frames, profile->locations, profile->stacks,    profile->objects,
                        profile->tasks,  profile->samples,   profile->accesses};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_ptr_array_unref(profile->notes);
    g_string_chunk_free(profile->text);
    g_free(profile);
}
