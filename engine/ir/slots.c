/*
 * PTX names thousands of registers, most of them for a few instructions. Sharing slots keeps a warp in the cache.
 * A register holds its slot from its first mention to its last, and through every loop that it may be carried round.
 */
#include "engine/ir/program.h"

struct lifetime {
    uint32_t first, last; /* steps, from 1 */
    bool may_be_carried;
    uint32_t slot;
    uint32_t next_starting, next_ending; /* lists by step, of registers from 1 */
};

struct allocator {
    struct step *steps;
    uint32_t first, count;
    uint32_t first_register;
    struct lifetime *lifetimes;
    uint32_t *loop_first, *loop_last; /* by step: the span of the outermost loop round it, or the step itself */
    uint32_t *run_first;              /* by step: the start of the straight run that it lies in */
};

static void find_spans(struct allocator *allocator, struct arena *scratch)
{
    uint32_t count = allocator->count;
    bool *starts_run = ARENA_NEW(scratch, bool, (size_t)count + 2);
    for (uint32_t s = 1; s <= count; s++)
        allocator->loop_last[s] = s;
    for (uint32_t s = 1; s <= count; s++) {
        const struct step *step = &allocator->steps[s - 1];
        for (uint32_t i = 0; i < step->target_count; i++) {
            uint32_t target = step->targets[i] - allocator->first + 1;
            starts_run[target] = true;
            if (target <= s)
                allocator->loop_last[target] = s;
        }
    }
    for (uint32_t s = 1; s <= count;) {
        uint32_t first = s, last = s;
        for (; s <= last; s++)
            last = allocator->loop_last[s] > last ? allocator->loop_last[s] : last;
        for (uint32_t inside = first; inside <= last; inside++) {
            allocator->loop_first[inside] = first;
            allocator->loop_last[inside] = last;
        }
    }
    for (uint32_t s = 1; s <= count; s++)
        allocator->run_first[s] = starts_run[s] ? s : allocator->run_first[s - 1];
}

static void mention(struct allocator *allocator, uint32_t operand, uint32_t step, bool overwrites)
{
    if (!is_register(operand))
        return;
    struct lifetime *lifetime = &allocator->lifetimes[operand - allocator->first_register];
    if (!lifetime->first) {
        lifetime->first = step;
        lifetime->may_be_carried = !overwrites;
    }
    lifetime->last = step;
    lifetime->may_be_carried |= allocator->run_first[step] > lifetime->first;
}

static void find_lifetimes(struct allocator *allocator)
{
    for (uint32_t s = 1; s <= allocator->count; s++) {
        const struct step *step = &allocator->steps[s - 1];
        mention(allocator, step->guard, s, false);
        for (uint32_t i = 0; i < step->source_count; i++)
            mention(allocator, step->sources[i], s, false);
        for (uint32_t i = 0; i < step->result_count; i++)
            mention(allocator, step->results[i], s,
                    step->guard == NONE && step->op != OP_SMEAR && step->op != OP_BYPASS);
    }
}

static void rename_operand(const struct allocator *allocator, uint32_t *operand)
{
    if (is_register(*operand))
        *operand = allocator->lifetimes[*operand - allocator->first_register].slot;
}

/* Registers that cannot be carried are dropped: their slots hold other things by the end of an iteration. */
static void rename_inputs(const struct allocator *allocator, struct iteration *iteration)
{
    size_t kept = 0;
    for (size_t i = 0; i < iteration->inputs.count; i++) {
        const struct lifetime *lifetime = &allocator->lifetimes[iteration->inputs.at[i] - allocator->first_register];
        if (lifetime->may_be_carried)
            iteration->inputs.at[kept++] = lifetime->slot;
    }
    iteration->inputs.count = kept;
}

static uint32_t last_use_of(const struct allocator *allocator, const struct step *step)
{
    if (step->result_count != 1 || step->results[0] == NONE)
        return NONE;
    const struct lifetime *lifetime = &allocator->lifetimes[step->results[0] - allocator->first_register];
    const bool is_new = &allocator->steps[lifetime->first - 1] == step;
    return is_new && !lifetime->may_be_carried ? allocator->first + lifetime->last - 1 : NONE;
}

static void rename_step(const struct allocator *allocator, struct step *step)
{
    step->last_use = last_use_of(allocator, step);
    for (uint32_t i = 0; step->op == OP_ALU && i < step->result_count; i++)
        for (uint32_t j = 0; j < step->source_count; j++)
            step->overlaps |= step->results[i] == step->sources[j];
    if (step->iteration)
        rename_inputs(allocator, step->iteration);
    rename_operand(allocator, &step->guard);
    for (uint32_t i = 0; i < step->source_count; i++)
        rename_operand(allocator, &step->sources[i]);
    for (uint32_t i = 0; i < step->result_count; i++)
        rename_operand(allocator, &step->results[i]);
}

uint32_t slots_assign(struct program *program, const struct function *function, uint32_t first, uint32_t end,
                      uint32_t first_slot, struct arena *scratch)
{
    size_t by_step = (size_t)end - first + 2;
    struct allocator allocator = {.steps = &program->steps.at[first],
                                  .first = first,
                                  .count = end - first,
                                  .first_register = function->first_register,
                                  .lifetimes = ARENA_NEW(scratch, struct lifetime, function->register_count),
                                  .loop_first = ARENA_NEW(scratch, uint32_t, by_step),
                                  .loop_last = ARENA_NEW(scratch, uint32_t, by_step),
                                  .run_first = ARENA_NEW(scratch, uint32_t, by_step)};
    find_spans(&allocator, scratch);
    find_lifetimes(&allocator);

    uint32_t *starting = ARENA_NEW(scratch, uint32_t, by_step), *ending = ARENA_NEW(scratch, uint32_t, by_step);
    for (uint32_t r = 0; r < function->register_count; r++) {
        struct lifetime *lifetime = &allocator.lifetimes[r];
        uint32_t from = lifetime->may_be_carried ? allocator.loop_first[lifetime->first] : lifetime->first;
        uint32_t to = lifetime->may_be_carried ? allocator.loop_last[lifetime->last] : lifetime->last;
        lifetime->next_starting = starting[from];
        lifetime->next_ending = ending[to];
        starting[from] = ending[to] = r + 1;
    }
    uint32_t *free_slots = ARENA_NEW(scratch, uint32_t, function->register_count);
    uint32_t free_count = 0, end_slot = first_slot;
    for (uint32_t s = 1; s <= allocator.count; s++) {
        for (uint32_t r = starting[s]; r; r = allocator.lifetimes[r - 1].next_starting)
            allocator.lifetimes[r - 1].slot = free_count ? free_slots[--free_count] : end_slot++;
        rename_step(&allocator, &allocator.steps[s - 1]);
        for (uint32_t r = ending[s]; r; r = allocator.lifetimes[r - 1].next_ending)
            free_slots[free_count++] = allocator.lifetimes[r - 1].slot;
    }
    return end_slot;
}
