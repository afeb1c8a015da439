#include "counters/sample.h"

#include <asm/perf_regs.h>

/* For each register that is asked for, in perf's order, its place in ptrace's. */
#ifdef __x86_64__
#define REGISTER_MASK (((1ULL << PERF_REG_X86_FLAGS) - 1) | 0xffULL << PERF_REG_X86_R8)
static const uint8_t places[] = {10, 5, 11, 12, 13, 14, 4, 19, 16, 9, 8, 7, 6, 3, 2, 1, 0};
#define PLACE_OF(index) places[index]
#else
#define REGISTER_MASK ((1ULL << PERF_REG_ARM64_MAX) - 1)
#define PLACE_OF(index) (index)
#endif

struct cursor {
    const uint64_t *word, *end;
    uint64_t sample_type;
    bool has_overrun;
};

void sample_ask_for_stack(struct perf_event_attr *attr, uint32_t bytes)
{
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user = REGISTER_MASK;
    attr->sample_stack_user = bytes;
}

static const uint64_t *take_words(struct cursor *cursor, uint64_t count)
{
    const uint64_t *first = cursor->word;
    cursor->has_overrun |= count > (uint64_t)(cursor->end - first);
    cursor->word += cursor->has_overrun ? 0 : count;
    return first;
}

/* 0 unless the sample has that field. */
static uint64_t take(struct cursor *cursor, uint64_t field)
{
    if (!(cursor->sample_type & field))
        return 0;
    const uint64_t *word = take_words(cursor, 1);
    return cursor->has_overrun ? 0 : *word;
}

static void take_stacks(struct cursor *cursor, struct perf_sample *sample)
{
    uint64_t depth = take(cursor, PERF_SAMPLE_CALLCHAIN);
    const uint64_t *frames = take_words(cursor, depth);
    bool has_context = depth && !cursor->has_overrun && *frames >= (uint64_t)PERF_CONTEXT_MAX;
    sample->kernel_frames = frames + has_context;
    sample->kernel_depth = depth - has_context;

    uint64_t abi = take(cursor, PERF_SAMPLE_REGS_USER);
    for (int i = 0; abi && i < __builtin_popcountll(REGISTER_MASK); i++)
        sample->registers[PLACE_OF(i)] = take(cursor, PERF_SAMPLE_REGS_USER);
    sample->has_registers = abi == PERF_SAMPLE_REGS_ABI_64;

    uint64_t words = take(cursor, PERF_SAMPLE_STACK_USER) / sizeof(uint64_t);
    sample->stack = take_words(cursor, words);
    uint64_t filled = words ? take(cursor, PERF_SAMPLE_STACK_USER) : 0;
    sample->stack_size = MIN(filled, words * sizeof(uint64_t));
}

/* In the order that linux/perf_event.h gives. */
bool sample_decode(uint64_t sample_type, const struct perf_event_header *record,
                   struct perf_sample *sample)
{
    const uint64_t *words = (const uint64_t *)record;
    struct cursor cursor = {words + 1, words + MAX(record->size / sizeof *words, 1), sample_type,
                            false};
    *sample = (struct perf_sample){0};
    take(&cursor, PERF_SAMPLE_IDENTIFIER);
    sample->pc = take(&cursor, PERF_SAMPLE_IP);
    uint64_t ids = take(&cursor, PERF_SAMPLE_TID);
    sample->pid = (pid_t)(uint32_t)ids;
    sample->tid = (pid_t)(ids >> 32);
    sample->time = take(&cursor, PERF_SAMPLE_TIME);
    sample->data_address = take(&cursor, PERF_SAMPLE_ADDR);
    sample->period = take(&cursor, PERF_SAMPLE_PERIOD);
    sample->reading.count = take(&cursor, PERF_SAMPLE_READ);
    sample->reading.enabled_ns = take(&cursor, PERF_SAMPLE_READ);
    sample->reading.running_ns = take(&cursor, PERF_SAMPLE_READ);
    take_stacks(&cursor, sample);
    sample->latency = take(&cursor, PERF_SAMPLE_WEIGHT);
    sample->source = take(&cursor, PERF_SAMPLE_DATA_SRC);
    sample->physical_address = take(&cursor, PERF_SAMPLE_PHYS_ADDR);
    sample->page_size = take(&cursor, PERF_SAMPLE_DATA_PAGE_SIZE);
    return !cursor.has_overrun;
}

/* The level is told twice, as a number and as flags, and some CPUs fill in only one of them. */
enum data_source sample_data_source(const struct perf_sample *sample)
{
    union perf_mem_data_src source = {.val = sample->source};
    bool is_memory = source.mem_lvl_num == PERF_MEM_LVLNUM_RAM;
    if (source.mem_lvl & (PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2) ||
        (is_memory && source.mem_remote))
        return SOURCE_REMOTE_MEMORY;
    return is_memory || source.mem_lvl & PERF_MEM_LVL_LOC_RAM ? SOURCE_LOCAL_MEMORY : SOURCE_OTHER;
}
