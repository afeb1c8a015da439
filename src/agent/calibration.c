/* Measures the agent's own cost, on empty functions that take the same path as patched ones. */
#include "agent/calibration.h"

#include "agent/agent.h"

enum { ROUNDS = 15, CALLS = 128, INSTRUCTIONS_PER_TURN = 4 };

_Static_assert(CALIBRATION_PASSED == (ROLE_CALLS_ONLY | 2), "the assembler has no enums");

struct trial {
    int64_t all[AGENT_MOST_VALUES], inside[AGENT_MOST_VALUES];
};

static void add_totals(const struct thread *thread, struct trial *trial, int sign)
{
    const struct agent_record *callee =
        agent_record_at(agent.shared, *records_find(thread, 0, CALIBRATION_TIMED));
    for (unsigned i = 0; i <= agent.event_count; i++) {
        trial->all[i] += sign * thread->account->totals[i];
        trial->inside[i] += sign * callee->totals[i].exclusive;
    }
}

/* Totals advance only in hooks, so a hook stands at each end. */
static void try(const struct thread *thread, void (*callee)(void), struct trial *trial)
{
    calibration_loop(1, calibration_passed);
    add_totals(thread, trial, -1);
    calibration_loop(CALLS, callee);
    calibration_loop(1, calibration_passed);
    add_totals(thread, trial, 1);
}

static int64_t median_per_call(int64_t *samples)
{
    for (int i = 1; i < ROUNDS; i++) {
        for (int j = i; j > 0 && samples[j] < samples[j - 1]; j--) {
            int64_t swapped = samples[j];
            samples[j] = samples[j - 1];
            samples[j - 1] = swapped;
        }
    }
    return samples[ROUNDS / 2] > 0 ? (samples[ROUNDS / 2] + CALLS / 2) / CALLS : 0;
}

static void forget(const struct thread *thread, uint32_t word)
{
    uint32_t offset = *records_find(thread, 0, word % AGENT_MOST_FUNCTIONS);
    uint8_t *record = (uint8_t *)agent_record_at(agent.shared, offset);
    for (size_t i = offsetof(struct agent_record, reasons);
         offset && i < agent_record_size(agent.event_count); i++)
        record[i] = 0;
}

void calibrate(void)
{
    static struct trial bare[ROUNDS], timed[ROUNDS], passed[ROUNDS];
    static int64_t samples[COST_KINDS][ROUNDS];
    struct thread *thread = thread_attach();
    if (!thread || !records_add(thread, 0, CALIBRATION_TIMED))
        return;
    for (int round = 0; round < ROUNDS; round++) {
        try(thread, calibration_bare, &bare[round]);
        try(thread, calibration_passed, &passed[round]);
        if (!agent_has_shadow_stack())
            try(thread, calibration_timed, &timed[round]);
    }
    for (unsigned i = 0; i <= agent.event_count; i++) {
        for (int round = 0; round < ROUNDS; round++) {
            /* The hook at the end is in each trial once; of the rest, the return is the callee's.
             */
            int64_t loop = bare[round].all[i], pass = passed[round].all[i] - loop;
            int64_t inside = timed[round].inside[i] - (loop - pass / CALLS) / INSTRUCTIONS_PER_TURN;
            samples[COST_PASS][round] = pass;
            samples[COST_RETURN][round] = inside;
            samples[COST_CALL][round] = timed[round].all[i] - loop - inside;
        }
        for (int kind = 0; kind < COST_KINDS; kind++)
            agent.shared->costs[kind][i] = agent.costs[kind][i] = median_per_call(samples[kind]);
    }
    forget(thread, CALIBRATION_TIMED);
    forget(thread, CALIBRATION_PASSED);
}
