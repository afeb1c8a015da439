#include "profile/ledger.h"

#include <stdlib.h>

static void free_row(void *row)
{
    g_free(((struct ledger_row *)row)->name);
    g_free(row);
}

static struct ledger_row *add_row(struct ledger *ledger, const char *name)
{
    struct ledger_row *row = g_new0(struct ledger_row, 1);
    row->name = g_strdup(name);
    g_ptr_array_add(ledger->rows, row);
    return row;
}

static struct ledger_row *row_named(struct ledger *ledger, const char *name)
{
    struct ledger_row *row = ledger_find(ledger, name);
    if (!row) {
        row = add_row(ledger, name);
        g_hash_table_insert(ledger->by_name, row->name, row);
    }
    return row;
}

static struct ledger *ledger_new(void)
{
    struct ledger *ledger = g_new0(struct ledger, 1);
    ledger->rows = g_ptr_array_new_with_free_func(free_row);
    ledger->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    add_row(ledger, TOTAL_NAME);
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    g_hash_table_unref(ledger->by_name);
    g_ptr_array_unref(ledger->rows);
    g_free(ledger->by_frame);
    g_free(ledger);
}

/* Each event had one chance in `weight` to be sampled, which makes the count binomial. */
static void credit(struct ledger_row *row, enum extent extent, const struct profile_sample *sample)
{
    struct amount *amount = &row->amounts[sample->event][extent];
    uint64_t events = sample->weight * sample->count;
    amount->value += events;
    amount->variance += (double)events * ((double)sample->weight - 1);
}

static void credit_both(struct ledger_row *row, const struct profile_sample *sample)
{
    credit(row, EXCLUSIVE, sample);
    credit(row, INCLUSIVE, sample);
}

void ledger_list_stack(const struct ledger *ledger, const struct profile *profile, uint32_t stack,
                       GPtrArray *rows)
{
    g_ptr_array_set_size(rows, 0);
    for (; stack; stack = PROFILE_AT(profile, stack, stack)->caller) {
        const struct profile_location *location =
            PROFILE_AT(profile, location, PROFILE_AT(profile, stack, stack)->location);
        for (uint32_t i = 0; i < location->frame_count; i++)
            if (ledger->by_frame[location->first_frame + i])
                g_ptr_array_add(rows, ledger->by_frame[location->first_frame + i]);
    }
}

/* The innermost named frame of the sample's own location: a caller's is never exclusive. */
static struct ledger_row *leaf_of(const struct ledger *ledger, const struct profile *profile,
                                  uint32_t stack)
{
    const struct profile_location *location =
        PROFILE_AT(profile, location, PROFILE_AT(profile, stack, stack)->location);
    for (uint32_t i = 0; i < location->frame_count; i++)
        if (ledger->by_frame[location->first_frame + i])
            return ledger->by_frame[location->first_frame + i];
    return NULL;
}

/* Once a profile is narrowed to some processes, most locations have no sample. */
static bool *find_sampled_locations(const struct profile *profile)
{
    bool *locations = g_new0(bool, profile->locations->len);
    g_autofree bool *stacks = g_new0(bool, profile->stacks->len);
    FOR_EACH_SAMPLE(sample, profile->samples)
        stacks[sample->subject] = true;
    for (guint i = profile->stacks->len; --i > 0;) {
        const struct profile_stack *stack = PROFILE_AT(profile, stack, i);
        stacks[stack->caller] |= stacks[i];
        locations[stack->location] |= stacks[i];
    }
    return locations;
}

struct ledger *ledger_of_stacks(const struct profile *profile, frame_namer *namer, const void *data)
{
    struct ledger *ledger = ledger_new();
    ledger->by_frame = g_new0(struct ledger_row *, profile->frames->len);
    g_autoptr(GString) name = g_string_new(NULL);
    g_autofree bool *is_sampled = find_sampled_locations(profile);
    for (guint i = 1; i < profile->locations->len; i++) {
        const struct profile_location *location = PROFILE_AT(profile, location, i);
        for (uint32_t at = location->first_frame;
             is_sampled[i] && at < location->first_frame + location->frame_count; at++) {
            namer(g_string_truncate(name, 0), profile, location, PROFILE_AT(profile, frame, at),
                  data);
            ledger->by_frame[at] = name->len ? row_named(ledger, name->str) : NULL;
        }
    }
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    uint64_t serial = 0;
    FOR_EACH_SAMPLE(sample, profile->samples) {
        struct ledger_row *leaf = leaf_of(ledger, profile, sample->subject);
        serial++;
        credit_both(ledger->rows->pdata[0], sample);
        if (leaf)
            credit(leaf, EXCLUSIVE, sample);
        ledger_list_stack(ledger, profile, sample->subject, rows);
        for (guint i = 0; i < rows->len; i++) {
            struct ledger_row *row = rows->pdata[i];
            if (row->last_sample != serial)
                credit(row, INCLUSIVE, sample);
            row->last_sample = serial;
        }
    }
    return ledger;
}

static char *name_object(const struct profile_object *object)
{
    if (!object->mapping)
        return g_strdup(object->symbol ? object->symbol : "<unknown>");
    GString *name = g_string_new(object->symbol);
    g_string_append_printf(name, "%s%s", object->symbol ? " in " : "", object->mapping);
    unsigned unit = (object->page_size >= 1 << 20) + (object->page_size >= 1 << 30);
    if (object->page_size)
        g_string_append_printf(name, ", %lu%c pages", object->page_size >> 10 * (unit + 1),
                               "KMG"[unit]);
    return g_string_free(name, false);
}

struct ledger *ledger_of_data(const struct profile *profile)
{
    struct ledger *ledger = ledger_new();
    FOR_EACH_SAMPLE(sample, profile->accesses) {
        const struct profile_object *object = PROFILE_AT(profile, object, sample->subject);
        g_autofree char *name = name_object(object);
        struct ledger_row *row = row_named(ledger, name);
        row->object = object;
        credit_both(row, sample);
        credit_both(ledger->rows->pdata[0], sample);
    }
    return ledger;
}

struct ledger *ledger_of_tasks(const struct profile *profile, bool joins_pids)
{
    struct ledger *ledger = ledger_new();
    g_autofree struct ledger_row **rows = g_new0(struct ledger_row *, profile->tasks->len);
    FOR_EACH_SAMPLE(sample, profile->samples) {
        if (!rows[sample->task]) {
            const struct profile_task *task = PROFILE_AT(profile, task, sample->task);
            g_autofree char *name = !sample->task ? g_strdup("<No-process>")
                                    : joins_pids
                                        ? g_strdup(task->program)
                                        : g_strdup_printf("%s, pid %u", task->program, task->pid);
            rows[sample->task] = row_named(ledger, name);
        }
        credit_both(rows[sample->task], sample);
        credit_both(ledger->rows->pdata[0], sample);
    }
    return ledger;
}

void name_by_function(GString *name, const struct profile *profile,
                      const struct profile_location *location, const struct profile_frame *frame,
                      const void *data)
{
    (void)location;
    const struct profile_function *function = PROFILE_AT(profile, function, frame->function);
    g_string_append(name, *(const bool *)data ? function->name : function->label);
}

static void append_line(GString *name, const struct profile *profile,
                        const struct profile_frame *frame)
{
    const char *path = PROFILE_AT(profile, source, frame->source)->path;
    if (path)
        g_string_append_printf(name, ", line %u in \"%s\"", frame->line,
                               strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
}

void name_by_line(GString *name, const struct profile *profile,
                  const struct profile_location *location, const struct profile_frame *frame,
                  const void *data)
{
    name_by_function(name, profile, location, frame, data);
    append_line(name, profile, frame);
}

void name_by_pc(GString *name, const struct profile *profile,
                const struct profile_location *location, const struct profile_frame *frame,
                const void *data)
{
    const struct profile_module *module = PROFILE_AT(profile, module, location->module);
    if (frame != profile_outermost(profile, location))
        return;
    if (location->has_symbol)
        name_by_function(name, profile, location, frame, data);
    else
        g_string_append(name, module->name);
    if (module->kind != MODULE_MARK)
        g_string_append_printf(name, " + 0x%lX",
                               (location->has_symbol ? location->offset : location->address) +
                                   location->is_return);
    append_line(name, profile, PROFILE_AT(profile, frame, location->first_frame));
}

static int compare_rows(const void *left, const void *right, void *data)
{
    const struct ledger_row *a = *(void *const *)left, *b = *(void *const *)right;
    const struct order *order = data;
    for (unsigned i = 0; !order->is_by_name && i < 2; i++) {
        uint64_t of_a = a->amounts[order->event][order->extent ^ i].value;
        uint64_t of_b = b->amounts[order->event][order->extent ^ i].value;
        if (of_a != of_b)
            return of_a > of_b ? -1 : 1;
    }
    return strcmp(a->name, b->name);
}

void ledger_sort(struct ledger *ledger, struct order order)
{
    qsort_r(ledger->rows->pdata + 1, ledger->rows->len - 1, sizeof(void *), compare_rows, &order);
}
