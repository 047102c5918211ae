/* Every access to every byte, and the races, unwritten reads and missing proxy fences among them. */
#include "tests/oracle/reference/state.h"

/* A fault that counts only if the read's value is used. */
struct suspicion {
    struct fault fault;
    const struct access *rival; /* in a race of writes, the earlier one */
    struct suspicion *next;
};

struct access *access_new(struct machine *m, const struct thread *t, struct place place, uint32_t size_bytes)
{
    struct access *access = ARENA_NEW(m->arena, struct access, 1);
    access->statement = current(m, t);
    access->epoch = now(t);
    access->block = t->block;
    access->iteration = t->iteration;
    access->space = place.memory->object->space;
    access->memory = place.memory;
    access->offset = place.offset;
    access->size_bytes = size_bytes;
    return access;
}

static unsigned byte_bit(const struct access *access, uint32_t offset)
{
    return 1u << (offset - access->offset);
}

static uint8_t byte_of(const struct access *access, uint64_t bits, uint32_t offset)
{
    return (uint8_t)(bits >> 8 * (offset - access->offset));
}

/* docs/rules.md: between the lanes of a warp, across instructions, a race is a warning. */
static enum demand race_demand(const struct machine *m, const struct access *one, const struct access *other)
{
    const uint32_t warp = m->threads[one->epoch.thread].index / WARP_LANES;
    const bool same_warp = one->block == other->block && warp == m->threads[other->epoch.thread].index / WARP_LANES;
    const bool same_instruction = one->statement == other->statement && one->iteration == other->iteration;
    return same_warp && !same_instruction && !one->copy && !other->copy ? DEMAND_WARNING : DEMAND_ERROR;
}

static struct fault race(const struct machine *m, const struct access *one, const struct access *write)
{
    const unsigned plain = one->space == SPACE_SHARED ? BREACH_SHARED_RACE : BREACH_GLOBAL_RACE;
    struct fault fault = {plain, 0, line_of(m, one->statement), line_of(m, write->statement),
                          race_demand(m, one, write)};
    if (!one->copy && !write->copy)
        return fault;
    fault.also = plain;
    fault.breaches = BREACH_OVERWRITE;
    if (!one->writes && write->copy)
        fault.breaches |= BREACH_READ_BEFORE_WAIT;
    else if (!one->writes)
        fault.breaches |= plain | BREACH_PROXY_FENCE; /* a bulk store's source, which is written late or early */
    return fault;
}

static void suspect(struct machine *m, struct suspicion **list, struct fault fault, const struct access *rival)
{
    for (struct suspicion *known = *list; known; known = known->next)
        if (fault_absorb(&known->fault, fault))
            return;
    struct suspicion *added = ARENA_NEW(m->arena, struct suspicion, 1);
    *added = (struct suspicion){fault, rival, *list};
    *list = added;
}

/* Within a block the race must be reported only if what it left is used, or stays in global memory. */
static void writes_conflict(struct machine *m, const struct access *earlier, struct access *later, uint32_t offset)
{
    if (byte_of(earlier, earlier->written, offset) == byte_of(later, later->written, offset))
        return;
    struct fault fault = race(m, earlier, later);
    if (later->block == earlier->block) {
        suspect(m, &later->write_races, fault, earlier);
        fault.demand = DEMAND_NOTHING;
    }
    fault_add(m, fault);
}

static unsigned breach_of_unwritten(const struct access *read)
{
    return read->space == SPACE_GLOBAL ? BREACH_GLOBAL_UNINITIALIZED : BREACH_SHARED_UNINITIALIZED;
}

static void read_conflicts(struct machine *m, struct access *read, const struct access *write, uint32_t offset)
{
    struct fault fault = race(m, read, write);
    read->raced |= byte_bit(read, offset);
    if (read->unwritten & byte_bit(read, offset))
        fault.also |= breach_of_unwritten(read);
    else if (byte_of(read, read->settled, offset) == byte_of(write, write->written, offset))
        fault.demand = DEMAND_NOTHING; /* it reads the same whichever comes first */
    suspect(m, &read->suspicions, fault, NULL);
}

/* 8.6: the fence may be anywhere on the way from the write to the copy. */
static void require_proxy_fence(struct machine *m, const struct thread *t, const struct access *write)
{
    const struct block *block = &m->blocks[t->block];
    for (size_t i = block->proxy_fences.count; i-- > 0;)
        if (knows(block->proxy_fences.at[i].clock, write->epoch) && knows(t->clock, block->proxy_fences.at[i].epoch))
            return;
    fault_add(m, (struct fault){BREACH_PROXY_FENCE, 0, line_of(m, current(m, t)), line_of(m, write->statement),
                                DEMAND_ERROR});
}

/* Finds what the read would get if no write raced with it. */
static void settle(struct machine *m, const struct thread *t, struct access *read, uint32_t offset)
{
    const struct history *h = read->memory->bytes[offset].writes;
    while (h && !happens_before(h->access, t->clock) && !morally_strong(h->access, read))
        h = h->earlier;
    const struct object *object = read->memory->object;
    const uint8_t *initial = object->initial;
    if (!h && (!initial || (offset >= object->unwritten_first && offset < object->unwritten_end))) {
        read->unwritten |= byte_bit(read, offset);
        return;
    }
    const uint64_t byte = h ? byte_of(h->access, h->access->written, offset) : initial[offset];
    read->settled |= byte << 8 * (offset - read->offset);
    for (const struct suspicion *each = h ? h->access->write_races : NULL; each; each = each->next)
        if (!each->rival->replaced)
            suspect(m, &read->suspicions, each->fault, NULL);
    if (h && !h->access->copy && read->statement->op == OP_BULK_STORE)
        require_proxy_fence(m, t, h->access);
}

static void compare_with(struct machine *m, const struct thread *t, struct access *access, const struct history *h,
                         uint32_t offset)
{
    for (; h; h = h->earlier) {
        struct access *earlier = h->access;
        const bool is_ordered = happens_before(earlier, t->clock);
        earlier->replaced |= is_ordered && earlier->writes && access->writes && !access->reads;
        if (is_ordered || morally_strong(earlier, access))
            continue;
        if (earlier->writes && access->writes)
            writes_conflict(m, earlier, access, offset);
        if (earlier->writes && access->reads)
            read_conflicts(m, access, earlier, offset);
        if (earlier->reads && access->writes)
            read_conflicts(m, earlier, access, offset);
    }
}

void access_record(struct machine *m, const struct thread *t, struct access *access)
{
    struct history *entries = ARENA_NEW(m->arena, struct history, access->size_bytes);
    if (access->reads) {
        access->taint = taint_of_read(m);
        *LIST_PUSH(m->arena, m->reads) = access;
    }
    if (access->writes && access->space == SPACE_GLOBAL)
        *LIST_PUSH(m->arena, m->global_writes) = access;
    for (uint32_t i = 0; i < access->size_bytes; i++) {
        const uint32_t offset = access->offset + i;
        struct byte *byte = &access->memory->bytes[offset];
        if (access->reads)
            settle(m, t, access, offset);
        compare_with(m, t, access, byte->writes, offset);
        if (access->writes)
            compare_with(m, t, access, byte->reads, offset);
        const struct history **list = access->writes ? &byte->writes : &byte->reads;
        entries[i] = (struct history){access, *list};
        *list = &entries[i];
    }
}

void report_last_writes(struct machine *m)
{
    for (size_t i = 0; i < m->global_writes.count; i++) {
        const struct access *write = m->global_writes.at[i];
        for (const struct suspicion *each = write->write_races; each; each = each->next)
            if (!write->replaced && !each->rival->replaced)
                fault_add(m, each->fault);
    }
}

/* PTX does not mark padding. A hole of under 8 bytes is taken for it if the load that copies it copies a member too. */
static bool is_padding(const struct machine *m, size_t index)
{
    const struct access *read = m->reads.at[index];
    const size_t elements = read->statement->elements;
    const size_t first = index - read->offset / read->size_bytes % elements;
    unsigned holes = 0;
    for (size_t i = first; i < first + elements && i < m->reads.count; i++)
        holes += (unsigned)__builtin_popcount(m->reads.at[i]->unwritten);
    return holes < 8 && holes < elements * read->size_bytes;
}

void report_bad_reads(struct machine *m)
{
    taint_settle(m);
    for (size_t i = 0; i < m->reads.count; i++) {
        const struct access *read = m->reads.at[i];
        const enum use use = m->taints.at[read->taint].use;
        if (use == USE_NONE)
            continue;
        for (struct suspicion *suspicion = read->suspicions; suspicion; suspicion = suspicion->next) {
            if (use == USE_PASSED_ON)
                suspicion->fault.demand = DEMAND_NOTHING;
            fault_add(m, suspicion->fault);
        }
        /* Global bytes that are only copied stay unwritten at their new place, for a later launch to answer for. */
        if (!(read->unwritten & ~read->raced) ||
            (use == USE_COPIED_OUT && (read->space == SPACE_GLOBAL || is_padding(m, i))))
            continue;
        fault_add(m, (struct fault){breach_of_unwritten(read), 0, line_of(m, read->statement), 0,
                                    use == USE_PASSED_ON ? DEMAND_NOTHING : DEMAND_ERROR});
    }
}
