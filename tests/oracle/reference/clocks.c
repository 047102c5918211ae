/*
 * Causality order (PTX ISA 8.9) as vector clocks. Fence-SC order is left out: it is settled at run time, so a program
 * that is right in every run cannot rely on it alone.
 */
#include "tests/oracle/reference/state.h"

void ticks_join(const struct machine *m, tick *into, const tick *other)
{
    const uint32_t count = other ? m->thread_count : 0;
    for (uint32_t i = 0; i < count; i++)
        into[i] = into[i] > other[i] ? into[i] : other[i];
}

const tick *ticks_joined(struct machine *m, const tick *one, const tick *other)
{
    if (!one || !other)
        return one ? one : other;
    tick *both = arena_copy(m->arena, one, m->thread_count * sizeof(tick));
    ticks_join(m, both, other);
    return both;
}

const tick *ticks_publish(struct machine *m, struct thread *t)
{
    const tick *copy = arena_copy(m->arena, t->clock, m->thread_count * sizeof(tick));
    t->clock[t->id]++;
    return copy;
}

void witness_add(struct machine *m, const struct witness **list, const struct thread *t)
{
    struct witness *witness = ARENA_NEW(m->arena, struct witness, 1);
    *witness = (struct witness){now(t), *list};
    *list = witness;
}

static bool knows_any(const tick *clock, const struct witness *witness)
{
    while (witness && !knows(clock, witness->epoch))
        witness = witness->next;
    return witness != NULL;
}

bool happens_before(const struct access *earlier, const tick *clock)
{
    /* 8.9.1.1: a copy is not in its thread's program order. */
    if (earlier->copy)
        return knows_any(clock, earlier->copy->waiters);
    if (knows(clock, earlier->epoch))
        return true;
    /* 8.9.5: a write also precedes whatever follows a read that observes it. */
    for (const struct access *write = earlier; write; write = write->next_update)
        if (knows_any(clock, write->readers))
            return true;
    return false;
}

/* 8.4.2: volatile is relaxed, at system scope. */
static enum scope scope_of(const struct statement *statement)
{
    return statement->order == ORDER_VOLATILE ? SCOPE_GPU : statement->scope;
}

/* Stricter than PTX: a volatile load that waits for nothing is taken for a plain one, so that a lost update is a race.
 */
static bool is_strong(const struct statement *statement)
{
    return statement->order != ORDER_WEAK &&
           (statement->order != ORDER_VOLATILE || statement->op != OP_LOAD || statement->until.kind);
}

bool morally_strong(const struct access *one, const struct access *other)
{
    if (!is_strong(one->statement) || !is_strong(other->statement))
        return false;
    if (one->offset != other->offset || one->size_bytes != other->size_bytes)
        return false;
    return one->block == other->block ||
           (scope_of(one->statement) == SCOPE_GPU && scope_of(other->statement) == SCOPE_GPU);
}

static bool acquires(const struct statement *statement)
{
    return statement->order == ORDER_ACQUIRE || statement->order >= ORDER_ACQ_REL;
}

static bool releases(const struct statement *statement)
{
    return statement->order >= ORDER_RELEASE;
}

static void acquire(const struct machine *m, struct thread *t, const tick *const gains[SCOPE_COUNT], enum scope scope)
{
    for (enum scope within = SCOPE_CTA; within <= scope; within++)
        ticks_join(m, t->clock, gains[within]);
}

void order_fence(struct machine *m, struct thread *t)
{
    const struct statement *fence = current(m, t);
    if (acquires(fence))
        acquire(m, t, t->observed, fence->scope);
    if (!releases(fence))
        return;
    t->fenced[SCOPE_CTA] = ticks_publish(m, t);
    t->fenced[fence->scope] = t->fenced[SCOPE_CTA];
}

/* The excused waits: any within a block, and between blocks a volatile load or an atomic. */
static void acquire_leniently(const struct machine *m, struct thread *t, const struct statement *wait,
                              const tick *const gains[SCOPE_COUNT])
{
    acquire(m, t, gains, wait->order == ORDER_VOLATILE || wait->op != OP_LOAD ? scope_of(wait) : SCOPE_CTA);
}

static void observe(struct machine *m, struct thread *t, struct access *read, struct access *write)
{
    /* An atomic that waits for nothing follows the write only in this run. */
    if (!read->writes || read->statement->until.kind)
        witness_add(m, &write->readers, t);
    m->answer.awaited_flag |= read->statement->until.kind != OPERAND_NONE;
    if (read->writes)
        write->next_update = read;
    /* 8.11.1: a reduction is no part of an acquire pattern. */
    if (!write->release || (read->statement->op == OP_ATOMIC_ADD && !read->statement->out[0].kind))
        return;
    const tick *const gains[SCOPE_COUNT] = {write->release->to_block[t->block], write->release->to_device};
    for (enum scope scope = SCOPE_CTA; scope < SCOPE_COUNT; scope++)
        t->observed[scope] = ticks_joined(m, t->observed[scope], gains[scope]);
    if (acquires(read->statement))
        acquire(m, t, gains, scope_of(read->statement));
    else if (m->schedule.lenient && read->statement->until.kind)
        acquire_leniently(m, t, read->statement, gains);
}

/* 8.8: a write releases what came before the thread's last fence, or before its last release of this location. */
static void release(struct machine *m, struct thread *t, struct access *write, const struct release *carried)
{
    const tick *gives[SCOPE_COUNT] = {t->fenced[SCOPE_CTA], t->fenced[SCOPE_GPU]};
    if (releases(write->statement))
        write->published = ticks_publish(m, t);
    else if (m->schedule.lenient)
        gives[SCOPE_CTA] = ticks_publish(m, t);
    for (const struct history *h = write->memory->bytes[write->offset].writes; h; h = h->earlier) {
        const struct access *own = h->access;
        if (own->published && own->epoch.thread == t->id)
            for (enum scope scope = SCOPE_CTA; scope < SCOPE_COUNT && scope <= own->statement->scope; scope++)
                gives[scope] = ticks_joined(m, gives[scope], own->published);
    }
    if (!gives[SCOPE_CTA]) {
        write->release = carried;
        return;
    }
    const size_t size_bytes = sizeof(struct release) + program_blocks(m->program) * sizeof(tick *);
    struct release *all = carried ? arena_copy(m->arena, carried, size_bytes) : arena_array(m->arena, 1, size_bytes);
    all->to_device = ticks_joined(m, all->to_device, gives[SCOPE_GPU]);
    all->to_block[t->block] = ticks_joined(m, all->to_block[t->block], gives[SCOPE_CTA]);
    write->release = all;
}

void order_strong_access(struct machine *m, struct thread *t, struct access *access, struct access *latest)
{
    const bool observes = access->reads && latest && morally_strong(access, latest);
    if (observes)
        observe(m, t, access, latest);
    /* 8.9.2: observation order runs on through atomics. */
    if (access->writes)
        release(m, t, access, observes ? latest->release : NULL);
}
