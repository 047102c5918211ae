#include "preload/basis.h"

struct fit basis_fit(const struct trial *trial)
{
    struct fit fit = {.resident_blocks = trial->facts.occupancy.resident_blocks};
    fit.has_cluster = launch_cluster(&trial->facts.shape, &trial->facts.kernel, fit.cluster);
    return fit;
}

/* Nothing tells us when device data or the host's mappings change, and a rehearsal that broke off names no premises. */
static bool holds_for_once(const struct trial *trial)
{
    return (trial->rehearsal.read_device_data && trial->stream) || trial->answers.said_unmapped ||
           !trial->rehearsal.argument_use;
}

/* More room or other memory would change these verdicts, which the engine's conditions on pointers do not express. */
static bool rests_on_exact_memory(const struct trial *trial)
{
    const struct rehearsal *rehearsal = &trial->rehearsal;
    for (size_t i = 0; i < rehearsal->finding_count; i++)
        if (rehearsal->findings[i].rule == RULE_GLOBAL_OUT_OF_BOUNDS || rehearsal->findings[i].rule == RULE_DEADLOCK)
            return true;
    for (size_t i = 0; i < rehearsal->pinned_count; i++)
        if (rehearsal->pinned[i].freed)
            return true;
    /* A wait that was left to others to end is a deadlock in memory that they cannot write. */
    return trial->answers.was_asked_unmapped ||
           (trial->answers.said_outside_writers && rehearsal->reason && kernel_may_poll(trial->function->kernel));
}

struct basis basis_of(const struct trial *trial)
{
    struct basis basis = {.fit = basis_fit(trial), .attribute_generation = trial->attribute_generation};
    if (function_is_rehearsed(trial->function)) {
        basis.rehearsal = &trial->rehearsal;
        basis.is_for_once = holds_for_once(trial);
        basis.generation = rests_on_exact_memory(trial) ? trial->allocations_generation : 0;
    }
    return basis;
}
