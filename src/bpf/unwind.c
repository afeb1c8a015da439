/* Walks the current thread's user stack. symbols/unwinder.h tells the whole story. */
#include "bpf/runtime.h"
#include "bpf/unwind_maps.h"

ROUTINE uint64_t unwind_move_window(uint64_t place, uint64_t address);

INLINE bool read_stack(struct unwind_walk *walk, uint64_t address, uint64_t *to)
{
    struct unwind_work *work = (struct unwind_work *)walk;
    if (address - work->window_start >= work->window_reach &&
        !unwind_move_window(work->place, address))
        return false;
    *to = *(uint64_t *)&work->window[masked(address - work->window_start, UNWIND_WINDOW - 1)];
    return true;
}

#define UNWIND_READ read_stack
#include "bpf/unwind_step.h"

enum {
    RULE_NOT_LOADED = UNWIND_MOST_RULES,
    RULE_NO_CODE,
    RED_ZONE = 128,
    SAVED_BELOW = 64, /* registers lie this near to the return address, mostly */
    VM_EXEC = 4,
    NANOSECOND_BITS = (1 << 30) - 1,
    DEEPEST_TREE = 7,
    MOST_STALE_CALLS = 4,
    STEP_SLOT_SIZE = UNWIND_ARM64 ? 8 : 128,
};

/* How lib/maple_tree.c marks a pointer to a node, and how many pivots each type of node has. */
enum { MAPLE_LEAF = 1, MAPLE_WITH_GAPS = 3, MAPLE_PIVOTS = 15, MAPLE_PIVOTS_WITH_GAPS = 9 };
#define MAPLE_TYPE(node) ((node) >> 3 & 15)
#define MAPLE_ADDRESS(node) ((node) & ~UINT64_C(255))

#define FIELD(object, name) read_kernel((object) + CONSTANT(UNWIND_##name), 8)
/* The same without a call, through a pointer whose type the verifier knows. */
#define MEMBER(type, object, name) (*(type *)((const char *)(object) + CONSTANT(UNWIND_##name)))

INLINE struct unwind_work *work_at(uint64_t work)
{
    return aligned_at(work);
}

INLINE struct unwind_mapping *current_mapping(struct unwind_work *work)
{
    return &work->mappings[masked(work->current, UNWIND_MAPPINGS - 1)];
}

INLINE struct unwind_shared *unwind_shared(void)
{
    return LINKED(struct unwind_shared *, UNWIND_SHARED);
}

/* It keeps to the page of the word that is wanted, since the next may not be readable. */
ROUTINE uint64_t unwind_move_window(uint64_t place, uint64_t address)
{
    struct unwind_work *work = work_at(place);
    uint64_t page = CONSTANT(UNWIND_PAGE_SIZE), into_page = address & page - 1;
    uint64_t below = into_page < SAVED_BELOW ? into_page : SAVED_BELOW;
    uint64_t end = (address + WORD - 1 | page - 1) + 1;
    uint64_t size =
        end - (address - below) < UNWIND_WINDOW ? end - (address - below) : UNWIND_WINDOW;
    work->window_start = address - below;
    bool is_read = !bpf_probe_read_user(work->window, masked(size - 1, UNWIND_WINDOW - 1) + 1,
                                        (void *)work->window_start);
    work->window_reach = is_read ? size - (WORD - 1) : 0;
    return is_read;
}

/* A node is its parent, its pivots, of which the unused are 0, and its children. */
ROUTINE uint64_t unwind_choose_child(uint64_t place, uint64_t type, uint64_t address)
{
    const uint64_t *words = work_at(place)->tree_node;
    uint64_t pivots = type == MAPLE_WITH_GAPS ? MAPLE_PIVOTS_WITH_GAPS : MAPLE_PIVOTS, child = 0;
    while (child < pivots && words[1 + child] - 1 < address - 1)
        child++;
    return words[masked(1 + pivots + child, 31)];
}

/*
 * The struct vm_area_struct around an address, which becomes the current mapping; or 0.
 * bpf_find_vma() works once per interrupt, and not while the process maps memory. So the tree is
 * read without a lock, and the answer checked.
 */
ROUTINE uint64_t unwind_find_area(uint64_t place, uint64_t address)
{
    struct unwind_work *work = work_at(place);

    uint64_t node = FIELD(work->mm, MM_ROOT);
#pragma nounroll
    for (int level = 0; level < DEEPEST_TREE; level++) {
        bpf_probe_read_kernel(work->tree_node, sizeof work->tree_node, (void *)MAPLE_ADDRESS(node));
        uint64_t type = MAPLE_TYPE(node);
        node = unwind_choose_child(place, type, address);
        if (type == MAPLE_LEAF)
            break;
    }
    work->current = work->found++;
    struct unwind_mapping *mapping = current_mapping(work);
    mapping->start = FIELD(node, AREA_START);
    mapping->size = FIELD(node, AREA_END) - mapping->start;
    return FIELD(node, AREA_MM) == work->mm && address - mapping->start < mapping->size ? node : 0;
}

ROUTINE uint64_t unwind_recall_mapping(uint64_t place, uint64_t address)
{
    struct unwind_work *work = work_at(place);
    for (uint64_t i = 0; i < UNWIND_MAPPINGS && i < work->found; i++) {
        if (address - work->mappings[i].start < work->mappings[i].size) {
            work->current = i;
            return true;
        }
    }
    return false;
}

/* Returns the rule for all of a mapping that has no table. */
ROUTINE uint64_t unwind_find_table(uint64_t place, uint64_t area)
{
    struct unwind_work *work = work_at(place);
    struct unwind_mapping *mapping = current_mapping(work);
    struct unwind_file_key *key = &work->request.file;
    mapping->file.levels = 0;
    if (!area || !(FIELD(area, AREA_FLAGS) & VM_EXEC))
        return RULE_NO_CODE;
    uint64_t file = FIELD(area, AREA_FILE);
    if (file) {
        uint64_t inode = FIELD(file, FILE_INODE);
        key->inode = FIELD(inode, INODE_NUMBER);
        key->size = FIELD(inode, INODE_SIZE);
        key->changed_seconds = FIELD(inode, INODE_SECONDS);
        key->changed_nanoseconds = FIELD(inode, INODE_NANOSECONDS) & NANOSECOND_BITS;
        mapping->file_offset = FIELD(area, AREA_PAGE) * CONSTANT(UNWIND_PAGE_SIZE);
    } else if (mapping->start == FIELD(work->mm, MM_VDSO)) {
        *key = (struct unwind_file_key){0};
        mapping->file_offset = 0;
    } else {
        return UNWIND_RULE_FRAME_POINTER;
    }
    const struct unwind_file *known = bpf_map_lookup_elem(LINKED(void *, UNWIND_FILES), key);
    if (!known)
        return RULE_NOT_LOADED;
    mapping->file = *known;
    return mapping->file.levels || bpf_ktime_get_ns() < mapping->file.retry_at ? UNWIND_RULE_UNKNOWN
                                                                               : RULE_NOT_LOADED;
}

/* The last row that starts at or before `offset`, without a branch for the verifier to follow. */
INLINE uint64_t unwind_search(const struct unwind_node *node, uint64_t offset)
{
    uint64_t row = 0;
#pragma unroll
    for (uint64_t half = UNWIND_NODE_ROWS / 2; half; half /= 2)
        row += masked((node->starts[row + half] - offset - 1) >> 32, half);
    return row;
}

INLINE volatile uint64_t *memory_of(uint64_t question)
{
    return &unwind_shared()
                ->remembered[masked(question * HASH_MULTIPLIER >> 40, UNWIND_REMEMBERED - 1)];
}

/* `question` is a table's number above an offset in its file. */
ROUTINE uint64_t unwind_search_table(uint64_t question, uint64_t levels)
{
    struct unwind_node_key key = {question >> 32, levels - 1, 0};
    for (int level = 0; level < UNWIND_MOST_LEVELS; level++) {
        const struct unwind_node *node = bpf_map_lookup_elem(LINKED(void *, UNWIND_NODES), &key);
        if (!node)
            break;
        uint64_t row = unwind_search(node, (uint32_t)question);
        if (key.level-- == 0) {
            *memory_of(question) = question << 16 | node->rules[row];
            return node->rules[row];
        }
        key.number = key.number * UNWIND_NODE_ROWS + row;
    }
    return UNWIND_RULE_UNKNOWN;
}

/* The number of the present frame's rule, or why it has none. */
INLINE uint64_t unwind_find_rule(struct unwind_work *work)
{
    struct unwind_mapping *mapping = current_mapping(work);
    uint64_t offset = unwind_address(&work->request.walk) - mapping->start + mapping->file_offset;
    if (!mapping->file.levels || offset >= UINT32_MAX)
        return mapping->uniform_rule;
    /* Searching misses the cache a dozen times, and the same callers come again and again. */
    uint64_t question = (uint64_t)mapping->file.table << 32 | offset;
    uint64_t answer = *memory_of(question);
    return answer >> 16 == question ? (uint16_t)answer
                                    : unwind_search_table(question, mapping->file.levels);
}

/*
 * A uprobe runs the instruction that it replaced in a page of the kernel's, and a return probe puts
 * an address in that page on the stack. The thread remembers the true ones.
 */
ROUTINE uint64_t unwind_undo_probe(uint64_t place)
{
    struct unwind_work *work = work_at(place);
    uint64_t *registers = work->request.walk.registers;
    uint64_t thread = FIELD(bpf_get_current_task(), TASK_PROBES);
    uint64_t into_slot = registers[UNWIND_PC] - FIELD(thread, PROBES_SLOT);
    if (into_slot < STEP_SLOT_SIZE)
        return FIELD(thread, PROBES_ADDRESS) + into_slot;
    /* The list runs from the innermost call out, as we do. */
    uint64_t sp_at_entry = registers[UNWIND_SP] - (UNWIND_ARM64 ? 0 : 8);
    if (!work->probed_call)
        work->probed_call = FIELD(thread, PROBES_RETURNS);
#pragma nounroll
    for (int i = 0; i < MOST_STALE_CALLS; i++) {
        if (FIELD(work->probed_call, RETURN_STACK) == sp_at_entry)
            return FIELD(work->probed_call, RETURN_ADDRESS);
        work->probed_call = FIELD(work->probed_call, RETURN_NEXT);
    }
    return 0;
}

/* How many pieces lie between the stack pointer and the top of the stack. */
INLINE uint64_t unwind_measure_stack(struct unwind_work *work)
{
    struct unwind_mapping *mapping = current_mapping(work);
    uint64_t sp = work->request.walk.registers[UNWIND_SP];
    work->request.address = (sp - RED_ZONE) & -(uint64_t)UNWIND_PIECE;

    uint64_t top = FIELD(work->mm, MM_STACK); /* arguments and environment lie above it */
    if (top < sp || top > mapping->start + mapping->size)
        top = mapping->start + mapping->size;
    uint64_t pieces = (top - work->request.address + UNWIND_PIECE - 1) / UNWIND_PIECE;
    /* Under pressure, many short copies finish more stacks than a few long ones. */
    uint64_t waiting = bpf_ringbuf_query(LINKED(void *, UNWIND_REQUESTS), 0);
    uint64_t most =
        waiting < UNWIND_REQUEST_BYTES / 2 ? UNWIND_MOST_PIECES : UNWIND_MOST_PIECES / 8;
    return pieces < most ? pieces : most;
}

/* Leaves the rest of the walk to cpctrace. Returns the frame that stands for it. */
ROUTINE uint64_t unwind_defer(uint64_t place, uint64_t stack_area)
{
    struct unwind_request *request = &work_at(place)->request;
    uint64_t frame = FRAME_ADDRESS(request->walk.registers[UNWIND_PC]) | FRAME_CUT |
                     request->walk.is_exact * FRAME_EXACT;
    if (!request->pid || unwind_shared()->is_full)
        return frame;
    uint64_t pieces = stack_area ? unwind_measure_stack(work_at(place)) : 0;
    uint32_t size = sizeof *request + masked(pieces, UINT8_MAX) * UNWIND_PIECE;
    struct {
        uint64_t opaque[2];
    } record;
    struct bpf_dynptr *pointer = (struct bpf_dynptr *)&record;
    if (bpf_ringbuf_reserve_dynptr(LINKED(void *, UNWIND_REQUESTS), size, 0, pointer)) {
        bpf_ringbuf_discard_dynptr(pointer, 0);
        __sync_fetch_and_add(&unwind_shared()->lost_copies, 1);
        return frame;
    }
    request->holes = 0;
#pragma nounroll
    for (uint64_t i = 0; i < UNWIND_MOST_PIECES; i++) {
        void *piece = bpf_dynptr_data(pointer, sizeof *request + i * UNWIND_PIECE, UNWIND_PIECE);
        if (!piece)
            break;
        uint64_t result =
            bpf_probe_read_user(piece, UNWIND_PIECE, (void *)(request->address + i * UNWIND_PIECE));
        request->holes |= masked(result >> 31, 1) << i;
    }
    request->time = bpf_ktime_get_ns();
    request->ticket = __sync_fetch_and_add(&unwind_shared()->tickets, 1);
    bpf_dynptr_write(pointer, 0, request, sizeof *request, 0);
    bpf_ringbuf_submit_dynptr(pointer, 0);
    return request->ticket | FRAME_DEFERRED;
}

INLINE uint64_t unwind_follow_rule(struct unwind_request *request, uint64_t number)
{
    return unwind_take_frame(&request->walk,
                             &unwind_shared()->rules[masked(number, UNWIND_MOST_RULES - 1)],
                             request->room == 1);
}

/* It calls each routine itself: the kernel allows few nested calls, and little stack for them. */
static long unwind_add_frame(uint32_t index, const uint64_t *context)
{
    (void)index;
    uint64_t place = *context;
    struct unwind_work *work = work_at(place);
    struct unwind_walk *walk = &work->request.walk;
    if (walk->registers[UNWIND_PC] - work->probe_page < CONSTANT(UNWIND_PAGE_SIZE))
        walk->registers[UNWIND_PC] = unwind_undo_probe(place);
    uint64_t address = unwind_address(walk);
    const struct unwind_mapping *last = current_mapping(work);
    if (address - last->start >= last->size && !unwind_recall_mapping(place, address)) {
        uint64_t rule = unwind_find_table(place, unwind_find_area(place, address));
        current_mapping(work)->uniform_rule = rule;
        /* A table may come later. */
        if (!current_mapping(work)->file.levels && rule != UNWIND_RULE_FRAME_POINTER)
            work->space.mm = 0;
    }

    uint64_t rule = unwind_find_rule(work), frame = FRAME_CUT;
    if (rule < UNWIND_MOST_RULES)
        frame = unwind_follow_rule(&work->request, rule);
    else if (rule == RULE_NOT_LOADED)
        frame = unwind_defer(place, unwind_find_area(place, walk->registers[UNWIND_SP]));
    *(uint64_t *)at(work->next_frame) = frame;
    work->next_frame += sizeof frame;
    work->request.room--;
    return masked((rule >= UNWIND_MOST_RULES) | walk->is_done, 1);
}

INLINE bool is_32_bit(uint64_t mode)
{
    return UNWIND_ARM64 ? mode & 0x10 : (uint16_t)mode == 0x23;
}

/*
 * Since Linux 6.4 an address space counts the changes to its mappings. Its own address is used
 * again, so the process's start and the number of its execs tell the rest.
 */
INLINE void unwind_check_mappings(struct unwind_work *work, const void *task, const void *mm)
{
    const void *leader = MEMBER(const void *, task, TASK_LEADER);
    uint64_t address = *(volatile uint64_t *)&work->mm;
    struct unwind_space space = {
        CONSTANT(UNWIND_MM_CHANGES) ? address : 0,
        leader ? MEMBER(uint64_t, leader, TASK_STARTED) : 0,
        MEMBER(uint64_t, task, TASK_EXECS),
        CONSTANT(UNWIND_MM_CHANGES) ? MEMBER(uint32_t, mm, MM_CHANGES) : 0,
        unwind_shared()->tables_dropped,
    };
    if ((work->space.mm ^ address) | (work->space.process_started ^ space.process_started) |
        (work->space.execs ^ space.execs) | (work->space.changes ^ space.changes) |
        (work->space.tables_dropped ^ space.tables_dropped)) {
        work->space = space;
        work->found = work->current = work->mappings[0].size = 0;
    }
}

/*
 * Writes at most `depth` frames at `out`, and returns their number. `place` has room for a struct
 * unwind_work. The registers are those with which the thread last left user mode.
 */
ROUTINE uint64_t unwind_user_stack(uint64_t place, uint64_t out, uint64_t depth, uint64_t pid)
{
    struct unwind_work *work = work_at(place);
    struct unwind_walk *walk = &work->request.walk;
    struct task_struct *task = bpf_get_current_task_btf();
    const void *mm = MEMBER(const void *, task, TASK_MM);
    const uint64_t *registers = (uint64_t *)bpf_task_pt_regs(task);
    if (!mm || !registers[UNWIND_PC] || !depth)
        return 0;
#pragma unroll
    for (int i = 0; i < UNWIND_REGISTERS; i++)
        walk->registers[i] = registers[i];
    *(const void *volatile *)&work->mm = mm; /* it comes back as a number */
    if (is_32_bit(walk->registers[UNWIND_MODE])) {
        *(uint64_t *)at(out) = FRAME_ADDRESS(walk->registers[UNWIND_PC]) | FRAME_EXACT | FRAME_CUT;
        return 1;
    }
    unwind_begin(walk, CONSTANT(UNWIND_ADDRESS_MASK));
    unwind_check_mappings(work, task, mm);
    uint64_t probes = CONSTANT(UNWIND_MM_PROBES) ? MEMBER(uint64_t, mm, MM_PROBES) : 0;
    work->probe_page = probes ? FIELD(probes, PROBES_PAGE) : 0;
    work->request.pid = pid;
    work->request.room = depth;
    work->next_frame = out;
    work->place = place;
    work->window_reach = work->probed_call = 0;
    REPEAT(depth, unwind_add_frame, place);
    return depth - work->request.room;
}
