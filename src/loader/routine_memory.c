#include "loader/routine_memory.h"

#include <errno.h>

#include "base/bits.h"

bool routine_memory_create(struct loader *loader, const struct routine_memory_shape *shape,
                           struct routine_memory *memory, GError **error)
{
    struct linker *linker = loader_linker(loader);
    uint64_t mask = next_power_of_two(shape->state_bytes) - 1;
    linker_define_number(linker, "STATE_MASK", mask);
    linker_define_number(linker, "LENGTH_MASK", shape->longest_copy - 1);
    linker_define_number(linker, "RECORDS_WAKE_MARK", shape->wake_mark);
    memory->state = loader_memory(loader, "STATE", mask + 1 + shape->longest_copy, error);
    if (!memory->state)
        return false;
    struct map_shape buffer = {BPF_MAP_TYPE_RINGBUF, .entries = shape->buffer_bytes};
    memory->records_fd = loader_map(loader, "RECORDS", buffer, error);
    if (memory->records_fd < 0)
        return false;
    memory->records = ring_buffer__new(memory->records_fd, shape->take_record, shape->data, NULL);
    return memory->records || fail_errno(error, errno, "cannot map the buffer for samples");
}
