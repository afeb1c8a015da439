/* A thread's records in shared memory, and its private index of them. */
#include "agent/agent.h"

enum { FIRST_INDEX_SIZE = 1024 };

static struct agent_chunk *take_chunk(const struct agent_chunk *first)
{
    struct agent_shared *shared = agent.shared;
    uint32_t number = shared->is_full
                          ? AGENT_MOST_CHUNKS
                          : __atomic_fetch_add(&shared->chunk_count, 1, __ATOMIC_RELAXED);
    if (number >= AGENT_MOST_CHUNKS) {
        shared->is_full = true;
        return NULL;
    }
    struct agent_chunk *chunk = (struct agent_chunk *)shared->chunks[number];
    chunk->first = first ? first->first : number;
    chunk->used = sizeof *chunk;
    return chunk;
}

static size_t index_size(const struct thread *thread)
{
    return thread->index ? thread->index_mask + 1 : 0;
}

static bool grow_index(struct thread *thread)
{
    uint32_t *old = thread->index;
    size_t old_size = index_size(thread), size = old ? 2 * old_size : FIRST_INDEX_SIZE;
    uint32_t *index = system_map(0, size * sizeof *index, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1);
    if (!index) {
        agent.shared->is_full = true;
        return false;
    }
    uint64_t mask = system_block_signals(UINT64_MAX);
    thread->index = index;
    thread->index_mask = size - 1;
    for (size_t i = 0; i < old_size; i++) {
        const struct agent_record *record = agent_record_at(agent.shared, old[i]);
        if (old[i])
            *records_find(thread, record->caller, record->function) = old[i];
    }
    system_free(old, old_size * sizeof *old);
    system_block_signals(mask);
    return true;
}

struct agent_record *records_add(struct thread *thread, uint32_t caller, uint32_t function)
{
    uint32_t size = agent_record_size(agent.event_count),
             offset = *records_find(thread, caller, function);
    if (offset)
        return agent_record_at(agent.shared, offset);
    struct agent_record *outermost = NULL;
    if (caller != AGENT_OUTERMOST && !(outermost = records_add(thread, AGENT_OUTERMOST, function)))
        return NULL;
    if (thread->record_count >= index_size(thread) / 4 && !grow_index(thread))
        return NULL;
    struct agent_chunk *chunk = thread->chunk;
    if (chunk->used + size > AGENT_CHUNK_SIZE && !(chunk = take_chunk(thread->account)))
        return NULL;
    thread->chunk = chunk;
    struct agent_record *record = (struct agent_record *)((uint8_t *)chunk + chunk->used);
    record->caller = caller;
    record->function = function;
    record->link = outermost ? record_offset(outermost) : 0;
    __atomic_store_n(&chunk->used, chunk->used + size, __ATOMIC_RELEASE);
    thread->record_count++;
    *records_find(thread, caller, function) = record_offset(record);
    return record;
}

bool records_begin(struct thread *thread)
{
    thread->account = thread->chunk = take_chunk(NULL);
    return thread->account && grow_index(thread);
}

void records_end(struct thread *thread)
{
    system_free(thread->index, index_size(thread) * sizeof *thread->index);
    thread->index = NULL;
    thread->record_count = 0;
}
