#include "profile/recorder.h"

#include <sys/utsname.h>

#include "bpf/profile_sample.h"
#include "os/os.h"
#include "symbols/builds.h"
#include "symbols/elf_file.h"
#include "symbols/procfs.h"

static const char cut_mark[] = MARK_CUT, lost_mark[] = MARK_LOST, unsampled_mark[] = MARK_UNSAMPLED;

enum { RECENT_THREADS = 16 };

/* What is written once, or counted, under a key of three words. */
struct entry {
    uint64_t key[3];
    uint64_t value;
};

/* A thread's next stack mostly starts as its last one did. Both arrays have the outermost first. */
struct recent_stack {
    pid_t pid;
    uint64_t time;
    size_t depth;
    uint64_t frames[PROFILE_USER_FRAMES];
    uint32_t stacks[PROFILE_USER_FRAMES];
};

struct recent_task {
    pid_t pid;
    uint64_t time;
    uint32_t number;
};

struct recorder {
    struct store *store;
    struct spaces *spaces;
    const struct plan *plan;
    struct naming *naming;
    time_t began;
    GString *records;
    GPtrArray *modules;
    GHashTable *module_numbers, *locations, *stacks, *objects, *tasks;
    GHashTable *counts; /* since the last flush */
    GArray *unnamed;
    uint64_t sample_count;
    uint64_t kept[PROFILE_MOST_CHANNELS], lost[PROFILE_MOST_CHANNELS]; /* events */
    struct recent_stack recent[RECENT_THREADS];
    struct recent_task recent_tasks[RECENT_THREADS];
};

static guint hash_entry(const void *entry)
{
    const uint64_t *key = entry, odd = UINT64_C(0x9e3779b97f4a7c15);
    return (guint)(((key[0] * odd + key[1]) * odd + key[2]) * odd >> 32);
}

static gboolean entries_equal(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(struct entry, value)) == 0;
}

static GHashTable *new_entries(void)
{
    return g_hash_table_new_full(hash_entry, entries_equal, g_free, NULL);
}

/* A new entry's value is 0. */
static uint64_t *value_of(GHashTable *entries, uint64_t first, uint64_t second, uint64_t third)
{
    struct entry wanted = {{first, second, third}, 0};
    struct entry *entry = g_hash_table_lookup(entries, &wanted);
    if (!entry)
        g_hash_table_add(entries, entry = g_memdup2(&wanted, sizeof wanted));
    return &entry->value;
}

/* Entries are numbered from 1 as they come. Returns whether this one is new. */
static bool enter(GHashTable *entries, uint64_t first, uint64_t second, uint64_t third,
                  uint32_t *number)
{
    uint64_t *value = value_of(entries, first, second, third);
    bool is_new = !*value;
    *number = *value = is_new ? g_hash_table_size(entries) : *value;
    return is_new;
}

static void free_module(void *module)
{
    jit_map_free(((struct recorded_module *)module)->jit_map);
    g_free(module);
}

static void write_header(struct recorder *recorder, const char *command, const char *method)
{
    struct utsname system;
    uname(&system);
    RECORD(recorder->records,
           RECORD_RUN, [RUN_COMMAND].text = command, [RUN_HOST].text = system.nodename,
           [RUN_MACHINE].text = system.machine, [RUN_RELEASE].text = system.release,
           [RUN_BEGAN].number = g_get_real_time() * 1000, [RUN_METHOD].text = method);
    for (unsigned i = 0; i < recorder->plan->channel_count; i++) {
        const struct channel *channel = &recorder->plan->channels[i];
        const struct planned_event *event = &recorder->plan->events[channel->event];
        if (!channel->request.takes_stacks)
            continue;
        g_autofree char *precision = g_strconcat(
            channel_describe_precision(channel), event->lacks_kernel ? "; user mode only" : "",
            event->alias_of ? "; counted as " : NULL, event->alias_of, NULL);
        RECORD(recorder->records, RECORD_EVENT, [EVENT_NAME].text = event->name,
               [EVENT_IS_TIME].number = event_kind(event->spec.event) == EVENT_CLOCK,
               [EVENT_PERIOD].number = channel->period, [EVENT_PRECISION].text = precision,
               [EVENT_LACKS_KERNEL].number = event->lacks_kernel,
               [EVENT_HAS_DATA].number = event->has_data);
    }
    store_add_block(recorder->store, recorder->records);
}

struct recorder *recorder_new(struct store *store, struct spaces *spaces, struct naming *naming,
                              const struct plan *plan, const char *command, const char *method)
{
    struct recorder *recorder = g_new0(struct recorder, 1);
    recorder->store = store;
    recorder->spaces = spaces;
    recorder->plan = plan;
    recorder->naming = naming;
    recorder->began = time(NULL);
    recorder->records = g_string_new(NULL);
    recorder->modules = g_ptr_array_new_with_free_func(free_module);
    recorder->module_numbers = new_entries();
    recorder->locations = new_entries();
    recorder->stacks = new_entries();
    recorder->objects = new_entries();
    recorder->tasks = new_entries();
    recorder->counts = new_entries();
    recorder->unnamed = g_array_new(false, false, sizeof(struct unnamed));
    write_header(recorder, command, method);
    return recorder;
}

void recorder_free(struct recorder *recorder)
{
    if (recorder->naming)
        g_free(naming_finish(recorder->naming));
    g_string_free(recorder->records, true);
    g_ptr_array_unref(recorder->modules);
    g_hash_table_unref(recorder->module_numbers);
    g_hash_table_unref(recorder->locations);
    g_hash_table_unref(recorder->stacks);
    g_hash_table_unref(recorder->objects);
    g_hash_table_unref(recorder->tasks);
    g_hash_table_unref(recorder->counts);
    g_array_unref(recorder->unnamed);
    g_free(recorder);
}

static void write_module(struct recorder *recorder, struct recorded_module *module)
{
    const struct binary *binary = module->binary;
    struct build_id id = module->kind == MODULE_KERNEL ? build_of_running_kernel()
                         : binary                      ? *binary_build_id(binary)
                                                       : (struct build_id){0};
    g_autofree char *id_text = build_id_format(&id);
    module->origin.modified_ns = binary ? file_modified_ns(binary_status(binary)) : 0;
    RECORD(recorder->records,
           RECORD_MODULE, [MODULE_KIND].number = module->kind, [MODULE_NAME].text = module->name,
           [MODULE_PATH].text = binary ? binary_path(binary) : NULL,
           [MODULE_BUILD_ID].text = id.size ? id_text : NULL,
           [MODULE_SIZE].number = binary ? binary_status(binary)->st_size : 0,
           [MODULE_MODIFIED].number = module->origin.modified_ns);
}

/* A module's name is its identity too: it lives as long as the spaces, and is no other's. */
static const struct recorded_module *module_of(struct recorder *recorder, enum module_kind kind,
                                               const char *name, struct binary *binary, pid_t pid)
{
    uint32_t number;
    if (!enter(recorder->module_numbers, (uintptr_t)name, (uintptr_t)binary, pid, &number))
        return recorder->modules->pdata[number - 1];
    struct recorded_module module = {
        kind, {number, 0}, name, binary, pid ? jit_map_new(pid, recorder->began) : NULL};
    write_module(recorder, &module);
    g_ptr_array_add(recorder->modules, g_memdup2(&module, sizeof module));
    return recorder->modules->pdata[number - 1];
}

static uint32_t push(struct recorder *recorder, uint32_t caller,
                     const struct recorded_module *module, uint64_t address, bool is_return)
{
    uint32_t location, stack;
    if (enter(recorder->locations, module->origin.module, address, is_return, &location)) {
        RECORD(recorder->records, RECORD_LOCATION, [LOCATION_MODULE].number = module->origin.module,
               [LOCATION_ADDRESS].number = address, [LOCATION_IS_RETURN].number = is_return);
        g_array_append_vals(recorder->unnamed, &(struct unnamed){module, location, address}, 1);
    }
    if (enter(recorder->stacks, caller, location, 0, &stack))
        RECORD(recorder->records,
               RECORD_STACK, [STACK_BACK_TO_CALLER].number = caller ? stack - caller : 0,
               [STACK_LOCATION].number = location);
    return stack;
}

static uint32_t mark_stack(struct recorder *recorder, const char *mark)
{
    return push(recorder, 0, module_of(recorder, MODULE_MARK, mark, NULL, 0), 0, false);
}

static uint32_t push_user_frame(struct recorder *recorder, uint32_t caller,
                                const struct sample *sample, uint64_t frame)
{
    static const char anonymous[] = "[anon]";
    if (frame & (FRAME_CUT | FRAME_MORE))
        caller = mark_stack(recorder, cut_mark);
    if (!FRAME_ADDRESS(frame))
        return caller;
    bool is_return = !(frame & FRAME_EXACT);
    uint64_t address = FRAME_ADDRESS(frame) - is_return;
    struct place place;
    spaces_find(recorder->spaces, sample->pid, sample->time, address, &place);
    /* Generated code may also lie in a file that is no ELF file, such as a memfd. */
    const struct recorded_module *module =
        place.binary ? module_of(recorder, MODULE_FILE, place.module, place.binary, 0)
                     : module_of(recorder, MODULE_GENERATED,
                                 place.module ? place.module : anonymous, NULL, sample->pid);
    return push(recorder, caller, module, place.binary ? place.link_address : address, is_return);
}

static bool is_in_kernel(uint64_t address)
{
    return address >> 63;
}

static uint32_t user_stack(struct recorder *recorder, const struct sample *sample)
{
    struct recent_stack *recent = &recorder->recent[(unsigned)sample->tid % RECENT_THREADS];
    bool is_same = recent->pid == sample->pid &&
                   spaces_are_steady(recorder->spaces, MIN(recent->time, sample->time),
                                     MAX(recent->time, sample->time));
    uint32_t stack = 0;
    for (size_t i = 0; i < sample->user_depth; i++) {
        uint64_t frame = sample->user_frames[sample->user_depth - 1 - i];
        /* A precise sample knows better than the interrupt that followed it. */
        if (i + 1 == sample->user_depth && !is_in_kernel(sample->pc))
            frame = sample->pc | FRAME_EXACT | (frame & FRAME_CUT);
        is_same = is_same && i < recent->depth && recent->frames[i] == frame;
        if (!is_same)
            recent->stacks[i] = push_user_frame(recorder, stack, sample, frame);
        recent->frames[i] = frame;
        stack = recent->stacks[i];
    }
    recent->pid = sample->pid;
    recent->time = sample->time;
    recent->depth = sample->user_depth;
    return stack;
}

static uint32_t stack_of(struct recorder *recorder, const struct sample *sample)
{
    uint32_t stack = user_stack(recorder, sample);
    if (!is_in_kernel(sample->pc))
        return stack ? stack
                     : push_user_frame(recorder, 0, sample, sample->pc | FRAME_EXACT | FRAME_CUT);
    /* A user event's interrupt may come only after the thread has entered the kernel. */
    if (stack && sample->channel->request.mode == EVENT_MODE_USER)
        return stack;
    static const char name[] = "vmlinux";
    const struct recorded_module *kernel = module_of(recorder, MODULE_KERNEL, name, NULL, 0);
    for (size_t i = sample->kernel_depth; i > 1; i--)
        stack = push(recorder, stack, kernel, sample->kernel_frames[i - 1] - 1, true);
    return push(recorder, stack, kernel, sample->pc, false);
}

static uint32_t object_named(struct recorder *recorder, const char *symbol, const char *mapping,
                             uint64_t page_size)
{
    uint32_t number;
    if (enter(recorder->objects, (uintptr_t)symbol, (uintptr_t)mapping, page_size, &number))
        RECORD(recorder->records, RECORD_OBJECT, [OBJECT_SYMBOL].text = symbol,
               [OBJECT_MAPPING].text = mapping, [OBJECT_PAGE_SIZE].number = page_size);
    return number;
}

static uint32_t object_of(struct recorder *recorder, const struct sample *sample)
{
    struct place place = {.module = "[kernel]"};
    if (!is_in_kernel(sample->data_address))
        spaces_find_data(recorder->spaces, sample->pid, sample->time, sample->data_address, &place);
    return object_named(recorder,
                        place.binary ? binary_variable_at(place.binary, place.link_address) : NULL,
                        place.module, sample->page_size);
}

/* Kernel threads have no file. Nor has a process in the midst of an exec. */
static char *name_without_file(pid_t pid)
{
    return pid ? os_read_text("/proc/%d/comm", procfs_task(pid, pid)) : g_strdup("<Idle>");
}

static uint32_t task_of(struct recorder *recorder, const struct sample *sample)
{
    struct recent_task *recent = &recorder->recent_tasks[(unsigned)sample->pid % RECENT_THREADS];
    if (recent->number && recent->pid == sample->pid &&
        spaces_are_steady(recorder->spaces, MIN(recent->time, sample->time),
                          MAX(recent->time, sample->time)))
        return recent->number;
    const char *program = spaces_program(recorder->spaces, sample->pid, sample->time);
    *recent = (struct recent_task){.pid = sample->pid, .time = sample->time};
    if (enter(recorder->tasks, sample->pid, (uintptr_t)program, 0, &recent->number)) {
        g_autofree char *name = program ? g_strdup(program) : name_without_file(sample->pid);
        RECORD(recorder->records,
               RECORD_TASK, [TASK_PROGRAM].text = name, [TASK_PID].number = sample->pid);
    }
    return recent->number;
}

static void count(struct recorder *recorder, enum record_kind kind, const struct channel *channel,
                  uint32_t task, uint32_t subject, uint64_t weight, uint64_t samples)
{
    *value_of(recorder->counts, (uint64_t)kind << 32 | channel->event,
              (uint64_t)task << 32 | subject, weight) += samples;
}

void recorder_add(struct recorder *recorder, const struct sample *sample)
{
    const struct channel *channel = sample->channel;
    uint64_t weight = sample->periods * channel->period;
    recorder->kept[channel - recorder->plan->channels] += weight;
    recorder->sample_count += channel->request.takes_stacks;
    uint32_t task = task_of(recorder, sample);
    if (channel->request.takes_stacks)
        count(recorder, RECORD_SAMPLES, channel, task, stack_of(recorder, sample), weight, 1);
    if (channel->request.fields)
        count(recorder, RECORD_ACCESSES, channel, task, object_of(recorder, sample), weight, 1);
}

static void count_marked(struct recorder *recorder, const struct channel *channel, const char *mark,
                         uint64_t weight, uint64_t samples)
{
    if (samples && channel->request.takes_stacks)
        count(recorder, RECORD_SAMPLES, channel, 0, mark_stack(recorder, mark), weight, samples);
    if (samples && channel->request.fields)
        count(recorder, RECORD_ACCESSES, channel, 0, object_named(recorder, mark, NULL, 0), weight,
              samples);
}

void recorder_set_lost(struct recorder *recorder, const struct channel *channel,
                       uint64_t all_periods)
{
    uint64_t *lost = &recorder->lost[channel - recorder->plan->channels];
    uint64_t periods = all_periods - MIN(all_periods, *lost / channel->period);
    count_marked(recorder, channel, lost_mark, channel->period, periods);
    *lost += periods * channel->period;
}

void recorder_set_total(struct recorder *recorder, const struct channel *channel, uint64_t events)
{
    size_t index = channel - recorder->plan->channels;
    count_marked(recorder, channel, unsampled_mark, 1,
                 events - MIN(events, recorder->kept[index] + recorder->lost[index]));
}

void recorder_note(struct recorder *recorder, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    RECORD(recorder->records, RECORD_NOTE, [NOTE_TEXT].text = note);
    diagnose("%s", note);
}

uint64_t recorder_sample_count(const struct recorder *recorder)
{
    return recorder->sample_count;
}

void recorder_flush(struct recorder *recorder, uint64_t duration_ns)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, recorder->counts);
    for (struct entry *entry; g_hash_table_iter_next(&each, (void **)&entry, NULL);)
        RECORD(recorder->records,
               entry->key[0] >> 32, [SAMPLES_EVENT].number = (uint32_t)entry->key[0],
               [SAMPLES_SUBJECT].number = (uint32_t)entry->key[1],
               [SAMPLES_TASK].number = entry->key[1] >> 32, [SAMPLES_WEIGHT].number = entry->key[2],
               [SAMPLES_COUNT].number = entry->value);
    g_hash_table_remove_all(recorder->counts);
    RECORD(recorder->records, RECORD_PROGRESS, [PROGRESS_DURATION].number = duration_ns);
    store_add_block(recorder->store, recorder->records);
    naming_add(recorder->naming, recorder->unnamed);
    recorder->unnamed = g_array_new(false, false, sizeof(struct unnamed));
}

void recorder_finish(struct recorder *recorder, uint64_t duration_ns)
{
    recorder_flush(recorder, duration_ns);
    g_autofree char *trouble = naming_finish(g_steal_pointer(&recorder->naming));
    if (trouble)
        recorder_note(recorder, "%s", trouble);
    for (char *warning; (warning = spaces_next_warning(recorder->spaces)); g_free(warning))
        recorder_note(recorder, "%s", warning);
    for (unsigned i = 0; i < recorder->plan->channel_count; i++) {
        const struct channel *channel = &recorder->plan->channels[i];
        if (recorder->lost[i])
            diagnose("%s: %lu of %lu %s are in %s, as the buffer was full", channel->request.label,
                     recorder->lost[i], recorder->lost[i] + recorder->kept[i],
                     channel->request.takes_stacks ? "events" : "data addresses", lost_mark);
    }
    RECORD(recorder->records, RECORD_PROGRESS, [PROGRESS_DURATION].number = duration_ns,
           [PROGRESS_IS_FINAL].number = true);
    store_add_block(recorder->store, recorder->records);
}
