/*
 * Asynchronous copies and mbarriers. A copy's accesses are recorded when it is issued, and happen before nothing until
 * a thread has waited for it. Its bytes move when the schedule lets it land.
 */
#include "tests/oracle/reference/state.h"

enum { BULK_ALIGN = 16, MBARRIER_BYTES = 8, COPY_ELEMENT_BYTES = 4 };

static void complete_phase_if_due(struct mbarrier *mbarrier)
{
    if (mbarrier->pending || mbarrier->bytes_pending)
        return;
    mbarrier->phase++;
    mbarrier->pending = mbarrier->expected;
    mbarrier->completed = mbarrier->arrived;
}

static void land(struct copy *copy)
{
    const uint32_t size_bytes = copy->statement->element_bytes;
    if (copy->landed)
        return;
    copy->landed = true;
    for (uint32_t i = 0; copy->to.memory && i < size_bytes; i++) {
        const uint32_t to = copy->to.offset + i;
        copy->to.memory->contents[to] = copy->from.memory ? copy->from.memory->contents[copy->from.offset + i] : 0;
        copy->to.memory->bytes[to].taint = copy->taints[i / COPY_ELEMENT_BYTES];
    }
    if (copy->mbarrier) {
        copy->phase = copy->mbarrier->phase;
        copy->mbarrier->bytes_pending -= size_bytes;
        complete_phase_if_due(copy->mbarrier);
    }
}

static struct access *copy_access(struct machine *m, const struct thread *t, struct copy *copy, struct place place)
{
    struct access *access = access_new(m, t, place, COPY_ELEMENT_BYTES);
    access->copy = copy;
    return access;
}

static void record_copy(struct machine *m, const struct thread *t, struct copy *copy)
{
    const uint32_t elements = copy->statement->element_bytes / COPY_ELEMENT_BYTES;
    struct place to = copy->to, from = copy->from;
    copy->taints = ARENA_NEW(m->arena, taint, elements);
    for (uint32_t i = 0; i < elements; i++, to.offset += COPY_ELEMENT_BYTES, from.offset += COPY_ELEMENT_BYTES) {
        if (from.memory) {
            struct access *read = copy_access(m, t, copy, from);
            read->reads = true;
            access_record(m, t, read);
            copy->taints[i] = taint_of_loaded(m, read);
        }
        if (to.memory) {
            struct access *write = copy_access(m, t, copy, to);
            write->writes = true;
            write->written = place_peek(from, COPY_ELEMENT_BYTES);
            access_record(m, t, write);
            if (write->space == SPACE_GLOBAL)
                reference_use(m, copy->taints[i], USE_COPIED_OUT);
        }
    }
}

/* NULL if it has not been initialised. */
static struct mbarrier *mbarrier_at(struct machine *m, struct thread *t, struct pointer pointer)
{
    const struct place place = place_of(m, t, pointer, MBARRIER_BYTES, MBARRIER_BYTES);
    const struct block *block = &m->blocks[t->block];
    for (size_t i = block->mbarriers.count; i-- > 0;) {
        struct mbarrier *mbarrier = block->mbarriers.at[i];
        if (mbarrier->place.memory != place.memory || mbarrier->place.offset != place.offset)
            continue;
        if (!knows(t->clock, mbarrier->init))
            fault_add(m,
                      (struct fault){BREACH_MBARRIER, 0, line_of(m, current(m, t)), mbarrier->init_line, DEMAND_ERROR});
        return mbarrier;
    }
    return NULL;
}

void step_copy(struct machine *m, struct thread *t)
{
    const struct statement *s = current(m, t);
    const uint32_t align = s->op == OP_CP_ASYNC ? s->element_bytes : BULK_ALIGN;
    struct copy *copy = ARENA_NEW(m->arena, struct copy, 1);
    copy->statement = s;
    copy->to = place_of(m, t, s->at, s->element_bytes, align);
    reference_use(m, value_of(t, s->in[0]).taint, USE_FULL);
    if (!s->in[0].kind || value_of(t, s->in[0]).bits)
        copy->from = place_of(m, t, s->from, s->element_bytes, align);
    record_copy(m, t, copy);
    if (s->op == OP_BULK_LOAD) {
        copy->mbarrier = mbarrier_at(m, t, s->mbarrier);
        *LIST_PUSH(m->arena, m->blocks[t->block].bulk_loads) = copy;
    } else {
        struct async_groups *groups = s->op == OP_CP_ASYNC ? &t->cp_async : &t->bulk_stores;
        copy->group = groups->committed;
        *LIST_PUSH(m->arena, groups->copies) = copy;
    }
    if (!m->schedule.late_copies)
        land(copy);
}

void step_wait_group(struct machine *m, struct thread *t, struct async_groups *groups)
{
    for (size_t i = 0; i < groups->copies.count; i++) {
        struct copy *copy = groups->copies.at[i];
        if (!copy->waiters && copy->group + current(m, t)->in[0].number < groups->committed) {
            land(copy);
            witness_add(m, &copy->waiters, t);
        }
    }
}

static void mbarrier_init(struct machine *m, struct thread *t)
{
    const struct statement *s = current(m, t);
    struct mbarrier *mbarrier = ARENA_NEW(m->arena, struct mbarrier, 1);
    mbarrier->place = place_of(m, t, s->at, MBARRIER_BYTES, MBARRIER_BYTES);
    mbarrier->init = now(t);
    mbarrier->init_line = line_of(m, s);
    mbarrier->expected = mbarrier->pending = (uint32_t)value_of(t, s->in[0]).bits;
    *LIST_PUSH(m->arena, m->blocks[t->block].mbarriers) = mbarrier;
}

static void mbarrier_arrive(struct machine *m, struct thread *t, struct mbarrier *mbarrier)
{
    if (!mbarrier->pending) {
        fault_add(m, (struct fault){BREACH_MBARRIER, 0, line_of(m, current(m, t)), 0, DEMAND_ERROR});
        return;
    }
    mbarrier->arrived = ticks_joined(m, mbarrier->arrived, ticks_publish(m, t));
    mbarrier->bytes_pending += (int64_t)value_of(t, current(m, t)->in[0]).bits;
    mbarrier->pending--;
    complete_phase_if_due(mbarrier);
}

static bool mbarrier_wait(struct machine *m, struct thread *t, const struct mbarrier *mbarrier)
{
    const struct block *block = &m->blocks[t->block];
    if (mbarrier->phase % 2 == value_of(t, current(m, t)->in[0]).bits)
        return false;
    ticks_join(m, t->clock, mbarrier->completed);
    for (size_t i = 0; i < block->bulk_loads.count; i++) {
        struct copy *copy = block->bulk_loads.at[i];
        if (copy->mbarrier == mbarrier && copy->landed && copy->phase < mbarrier->phase)
            witness_add(m, &copy->waiters, t);
    }
    return true;
}

bool step_mbarrier(struct machine *m, struct thread *t)
{
    const struct statement *s = current(m, t);
    reference_use(m, value_of(t, s->in[0]).taint, USE_FULL);
    if (s->op == OP_MBARRIER_INIT) {
        mbarrier_init(m, t);
        return true;
    }
    /* A use that comes before the init is held back until after it, where it is found to be unordered. */
    struct mbarrier *mbarrier = mbarrier_at(m, t, s->at);
    if (!mbarrier)
        return false;
    if (s->op == OP_MBARRIER_WAIT)
        return mbarrier_wait(m, t, mbarrier);
    mbarrier_arrive(m, t, mbarrier);
    return true;
}

bool land_bulk_loads(struct machine *m)
{
    bool any = false;
    for (uint32_t index = 0; index < program_blocks(m->program); index++) {
        const struct block *block = &m->blocks[index];
        size_t i = 0;
        while (i < block->bulk_loads.count && block->bulk_loads.at[i]->landed)
            i++;
        if (i < block->bulk_loads.count) {
            land(block->bulk_loads.at[i]);
            any = true;
        }
    }
    return any;
}

void report_copies_in_flight(struct machine *m, struct thread *t)
{
    for (size_t i = 0; i < t->bulk_stores.copies.count; i++) {
        const struct copy *copy = t->bulk_stores.copies.at[i];
        if (!copy->waiters)
            fault_add(m, (struct fault){BREACH_EXIT_IN_FLIGHT, 0, line_of(m, copy->statement), 0, DEMAND_ERROR});
    }
}
