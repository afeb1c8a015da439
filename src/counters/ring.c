#include "counters/ring.h"

#include <unistd.h>

#include "os/os.h"

struct ring {
    struct perf_event_mmap_page *control;
    size_t mapped_size;
    const guint8 *data;
    size_t size;
    GByteArray *record;
};

struct ring *ring_map(int fd, size_t pages)
{
    size_t page = sysconf(_SC_PAGESIZE);
    guint8 *memory = os.mmap(fd, (pages + 1) * page, 0);
    if (!memory)
        return NULL;
    struct ring ring = {(void *)memory, (pages + 1) * page, memory + page, pages * page,
                        g_byte_array_new()};
    return g_memdup2(&ring, sizeof ring);
}

void ring_free(struct ring *ring)
{
    os.munmap(ring->control, ring->mapped_size);
    g_byte_array_unref(ring->record);
    g_free(ring);
}

const struct perf_event_header *ring_next(struct ring *ring)
{
    uint64_t tail = ring->control->data_tail;
    if (tail == __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE))
        return NULL;
    /* Records are aligned, so the end of the buffer can split one, but not its header. */
    size_t offset = tail % ring->size;
    size_t size = ((const struct perf_event_header *)(ring->data + offset))->size;
    size_t before_end = MIN(size, ring->size - offset);
    g_byte_array_set_size(ring->record, 0);
    g_byte_array_append(ring->record, ring->data + offset, before_end);
    g_byte_array_append(ring->record, ring->data, size - before_end);
    __atomic_store_n(&ring->control->data_tail, tail + size, __ATOMIC_RELEASE);
    return (const struct perf_event_header *)ring->record->data;
}
