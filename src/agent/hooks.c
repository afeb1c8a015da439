/* What runs at each entry and return. */
#include "agent/agent.h"

/* Each hook is compiled twice: for time alone, without loops, and for any number of events. */
#define SPECIALISED static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)

/* A signal handler may jump out of a hook, so stores happen in an order that is safe to cut. */
#define IN_ORDER() __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* Charges the running function with what has happened since the last reading. */
SPECIALISED void charge(struct thread *thread, enum agent_cost cost, unsigned events)
{
    uint64_t values[AGENT_MOST_EVENTS], tick = agent_tick();
    if (events)
        counters_read(thread, values);
    struct agent_chunk *account = thread->account;
    struct agent_record *record = thread->top->record;
    int64_t change = (int64_t)(tick - account->last_tick) - agent.costs[cost][0];
    account->last_tick = tick;
    account->totals[0] += change;
    record->totals[0].exclusive += change;
    for (unsigned i = 0; i < events && !account->trouble; i++) {
        change = (int64_t)(values[i] - thread->counters.last[i]) - agent.costs[cost][1 + i];
        thread->counters.last[i] = values[i];
        account->totals[1 + i] += change;
        record->totals[1 + i].exclusive += change;
    }
}

/* After unusual work, a second reading keeps that from being charged to anybody. */
SPECIALISED void end_hook(struct thread *thread, bool was_slow, unsigned events)
{
    thread->account->running = record_offset(thread->top->record);
    if (RARELY(was_slow | (events && agent.reads_twice))) {
        if (events)
            counters_read(thread, thread->counters.last);
        thread->account->last_tick = agent_tick();
    }
    IN_ORDER();
    thread->busy = 0;
}

SPECIALISED void push_frame(struct thread *thread, uintptr_t key, struct agent_record *record,
                            unsigned events)
{
    struct agent_record *outermost = agent_record_at(agent.shared, record->link);
    bool is_recursive = outermost->link;
    thread->top[1] = (struct frame){key, record, is_recursive ? NULL : outermost};
    IN_ORDER();
    thread->top++;
    if (is_recursive)
        return;
    for (unsigned i = 0; i <= events; i++)
        outermost->totals[i].inclusive = thread->account->totals[i];
    IN_ORDER();
    outermost->link = record_offset(record);
}

SPECIALISED void pop_frame(struct thread *thread, unsigned events)
{
    struct agent_record *record = thread->top->record, *outermost = thread->top->outermost;
    if (outermost && outermost->link) {
        outermost->link = 0;
        IN_ORDER();
        for (unsigned i = 0; i <= events; i++)
            record->totals[i].inclusive +=
                thread->account->totals[i] - outermost->totals[i].inclusive;
    }
    IN_ORDER();
    thread->top--;
}

static void recharge(struct thread *thread, const int64_t *changes, int sign)
{
    for (unsigned i = 0; i <= agent.event_count; i++) {
        thread->account->totals[i] += sign * changes[i];
        thread->top->record->totals[i].exclusive += sign * changes[i];
    }
}

/* What has happened since a longjmp belongs to the function that it landed in. */
static void abandon_frames(struct thread *thread, uintptr_t below)
{
    int64_t since_jump[AGENT_MOST_VALUES];
    bool has_jumped = thread->jumper == thread->top->record;
    thread->jumper = NULL;
    for (unsigned i = 0; i < AGENT_MOST_VALUES; i++)
        since_jump[i] = has_jumped ? thread->account->totals[i] - thread->totals_at_jump[i] : 0;
    recharge(thread, since_jump, -1);
    while (thread->top->key < below) {
        thread->top->record->unreturned++;
        pop_frame(thread, agent.event_count);
    }
    recharge(thread, since_jump, 1);
}

static void note_jump(struct thread *thread)
{
    thread->jumper = thread->top->record;
    for (unsigned i = 0; i < AGENT_MOST_VALUES; i++)
        thread->totals_at_jump[i] = thread->account->totals[i];
    thread->frames_ready = thread->frames; /* so that the next entry takes the slow path */
}

/* Tail calls can go round for ever. Going back to the function's earlier frame bounds them. */
static bool rejoin_tail_calls(struct thread *thread, uintptr_t key, uint32_t function)
{
    for (const struct frame *frame = thread->top; frame->key == key; frame--) {
        if (frame->record->function != function)
            continue;
        while (thread->top > frame)
            pop_frame(thread, agent.event_count);
        return true;
    }
    return false;
}

static bool is_on_own_stack(const struct thread *thread, uintptr_t key)
{
    return key >= thread->stack_low && key <= thread->stack_high;
}

static void count_stray(uint32_t function)
{
    __atomic_fetch_add(&agent.shared->stray_calls[function], 1, __ATOMIC_RELAXED);
}

/* `thread` is NULL if its state is not at hand. */
static void play_roles(struct thread *thread, uint32_t word)
{
    struct agent_shared *shared = agent.shared;
    if (word & ROLE_LOADS)
        modules_update();
    if (word & ROLE_FORKS && thread)
        thread_forget_touches(thread);
    if (word & ROLE_JUMPS && thread)
        note_jump(thread);
    bool is_target = word & (ROLE_EXECS | ROLE_EXITS) && SYSTEM(getpid, 0) == shared->target;
    if (word & ROLE_EXECS && !(word & ROLE_FOLLOWS))
        shared->any_has_execed = true;
    if (word & ROLE_EXECS && is_target)
        shared->target_has_execed = true;
    if (word & ROLE_EXITS && is_target)
        shared->exit_tick = agent_tick();
}

/* Brings the frames up to date. Returns why the call cannot have one, or 0. */
static enum agent_reason make_way(struct thread *thread, uintptr_t key, bool is_tail_call)
{
    uintptr_t dead_below = key + !is_tail_call;
    if (agent.shared->calls_only)
        return agent.shared->calls_only;
    /* A signal stack can be an array on the thread's own. */
    if (!is_on_own_stack(thread, key) ||
        (thread->top->key < dead_below && thread_is_on_signal_stack()))
        return REASON_OTHER_STACK;
    abandon_frames(thread, dead_below);
    if (thread->account->trouble)
        return REASON_NO_COUNTERS;
    return thread_prepare_frame(thread, key) ? 0 : REASON_NO_ROOM;
}

SPECIALISED bool enter(struct thread *thread, uint32_t word, uintptr_t key,
                       uintptr_t *return_address, unsigned events)
{
    uint32_t function = word % AGENT_MOST_FUNCTIONS;
    bool is_tail_call = *return_address == (uintptr_t)agent_return;
    bool has_own_return = (word == function) & !is_tail_call;
    charge(thread, COST_PASS - has_own_return * (COST_PASS - COST_CALL), events);

    bool is_slow = thread->top->key < key + !is_tail_call || key < thread->keys_ready ||
                   key > thread->stack_high || thread->top >= thread->frames_ready ||
                   agent.shared->calls_only || (events && thread->account->trouble);
    enum agent_reason reason = RARELY(is_slow) ? make_way(thread, key, is_tail_call) : 0;
    struct agent_record *caller = thread->top->record, *record;
    uint32_t offset = *records_find(thread, caller->function, function);
    is_slow |= !offset || word > (ROLE_CALLS_ONLY | function);
    record = RARELY(!offset) ? records_add(thread, caller->function, function)
                             : agent_record_at(agent.shared, offset);
    caller->calls_made++;
    if (RARELY(!record)) {
        count_stray(function);
        has_own_return = false;
    } else if (RARELY(reason || word != function)) {
        record->calls++;
        record->untimed++;
        record->reasons |= reason;
        has_own_return = false;
        play_roles(thread, word);
        /* It may look at its caller, so those that jumped to it end here. */
        if (is_tail_call && function) {
            *return_address = *return_address_of(key);
            while (thread->top->key == key)
                pop_frame(thread, events);
        }
    } else {
        record->calls++;
        if (has_own_return)
            *return_address_of(key) = *return_address;
        if (has_own_return || !rejoin_tail_calls(thread, key, function))
            push_frame(thread, key, record, events);
    }
    end_hook(thread, is_slow, events);
    return has_own_return;
}

/* A hook that seems to be running was interrupted, or else left for good by a handler's longjmp. */
static bool is_interrupting(const struct thread *thread, uintptr_t key)
{
    return !is_on_own_stack(thread, key) ||
           (is_on_own_stack(thread, thread->busy) && key < thread->busy) ||
           thread_is_on_signal_stack();
}

/* A thread that runs no measured function needs no state. */
SPECIALISED struct thread *attached_thread(bool is_measuring)
{
    struct thread *thread = current_thread;
    if (RARELY(!thread || thread->pid != *agent.pid))
        return is_measuring ? thread_attach() : NULL;
    return thread;
}

/* The hook ends first: after a vfork, its state goes on in the parent. */
__attribute__((noinline, cold)) static bool enter_exec(uint32_t word, uintptr_t key,
                                                       uintptr_t *return_address)
{
    agent_enter(word & ~ROLE_FOLLOWS & ~ROLE_EXECS, key, return_address);
    play_roles(NULL, word);
    exec_follow(key);
    return false;
}

bool agent_enter(uint32_t word, uintptr_t key, uintptr_t *return_address)
{
    if (RARELY(word & ROLE_FOLLOWS))
        return enter_exec(word, key, return_address);
    struct thread *thread = attached_thread(word % AGENT_MOST_FUNCTIONS);
    if (RARELY(!thread || (thread->busy && is_interrupting(thread, key)))) {
        count_stray(word % AGENT_MOST_FUNCTIONS);
        play_roles(NULL, word);
        return false;
    }
    thread->busy = key;
    IN_ORDER();
    return agent.event_count ? enter(thread, word, key, return_address, agent.event_count)
                             : enter(thread, word, key, return_address, 0);
}

SPECIALISED void leave(struct thread *thread, uintptr_t key, unsigned events)
{
    charge(thread, COST_RETURN, events);
    bool is_slow = thread->top->key < key;
    if (RARELY(is_slow))
        abandon_frames(thread, key);
    while (thread->top->key == key)
        pop_frame(thread, events);
    end_hook(thread, is_slow, events);
}

uintptr_t agent_leave(uintptr_t key)
{
    uintptr_t return_address = *return_address_of(key);
    struct thread *thread = attached_thread(true);
    if (RARELY(!thread || !is_on_own_stack(thread, key)))
        return return_address;
    thread->busy = key;
    IN_ORDER();
    if (agent.event_count)
        leave(thread, key, agent.event_count);
    else
        leave(thread, key, 0);
    return return_address;
}
