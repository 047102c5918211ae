/* Turns the shadow's conflicts into notes in a detect pass, and into causes in a taint pass. */
#include "engine/analysis/taint_pass.h"

#include <string.h>

#include "engine/analysis/global/global.h"
#include "engine/analysis/shadow/padding.h"
#include "engine/analysis/watch.h"
#include "engine/ir/source.h"

/* Past this many, the bad reads at one pair of sites share a witness. */
enum { CAUSES_WITH_OWN_WITNESS = 8192 };

static bool is_strong(const struct insn *insn)
{
    return (insn->op == OP_STORE || insn->op == OP_POLL || insn->op == OP_ATOMIC) && insn->memory.strength != WEAK;
}

/* Whether strong accesses of two blocks are not so for each other. */
static bool are_out_of_scope(const struct address_space *space, struct stamp a, struct stamp b)
{
    const struct cluster_record *cluster = space->cluster;
    const struct insn *first = insn_of(cluster->state, a.site), *second = insn_of(cluster->state, b.site);
    return space->shadow.checks_scopes && is_strong(first) && is_strong(second) &&
           (first->memory.scope == SCOPE_BLOCK || second->memory.scope == SCOPE_BLOCK) &&
           cluster->warps[a.thread / WARP_LANES].cta != cluster->warps[b.thread / WARP_LANES].cta;
}

/* Those that meet only because scopes are checked, such as two async reductions. */
static bool are_updates_or_polls(const struct conflict *conflict)
{
    return (conflict->role == ROLE_ATOMIC || conflict->role == ROLE_POLL) &&
           (conflict->earlier_role == ROLE_ATOMIC || conflict->earlier_role == ROLE_POLL);
}

/* Flags and atomics are meant to race. Two volatile accesses that steer nothing are ordinary ones. */
static bool are_meant_to_race(const struct address_space *space, struct stamp a, struct stamp b, bool polls)
{
    const struct cluster_record *cluster = space->cluster;
    const struct insn *first = insn_of(cluster->state, a.site), *second = insn_of(cluster->state, b.site);
    return !are_out_of_scope(space, a, b) && is_strong(first) && is_strong(second) &&
           (first->memory.strength == STRONG || second->memory.strength == STRONG || polls);
}

static bool in_one_warp(struct stamp a, struct stamp b)
{
    return a.thread / WARP_LANES == b.thread / WARP_LANES;
}

/* Whether any lane of the actor's warp knows that any lane of the other's has come as far. */
static bool warps_are_in_order(const struct actor *actor, struct stamp earlier)
{
    struct actor lane = *actor;
    for (unsigned i = 0; i < WARP_LANES; i++) {
        lane.known = actor->warp->clock[i]->at;
        if (actor_misses(&lane, earlier.agent & -WARP_LANES, ALL_LANES, earlier.time) != ALL_LANES)
            return true;
    }
    return false;
}

/* Cooperative groups finds its scratch filled, and within a warp orders its use of it by shuffles. */
static bool is_orderly_scratch(const struct cluster_record *cluster, const struct actor *actor,
                               const struct conflict *conflict)
{
    const struct code *code = cluster->program->code;
    if (!code->uses_reserved_shared || conflict->address >= code->layout.reserved_bytes)
        return false;
    /* What the writers of a clash knew is no longer known by warp. */
    return conflict->kind == CONFLICT_UNWRITTEN || conflict->kind == CONFLICT_CLASHED ||
           in_one_warp(actor->stamp, conflict->earlier) || warps_are_in_order(actor, conflict->earlier);
}

static bool is_excused(const struct address_space *space, const struct actor *actor, const struct conflict *conflict)
{
    const struct cluster_record *cluster = space->cluster;
    bool polls = conflict->role == ROLE_POLL || conflict->earlier_role == ROLE_POLL;
    switch (conflict->kind) {
    case CONFLICT_AFTER_WRITE:
    case CONFLICT_AFTER_READ:
        if (are_meant_to_race(space, actor->stamp, conflict->earlier, polls) ||
            (space->shadow.checks_scopes && are_updates_or_polls(conflict) &&
             !are_out_of_scope(space, actor->stamp, conflict->earlier)))
            return true;
        break;
    case CONFLICT_CLASHED:
        if (are_meant_to_race(space, conflict->rival, conflict->earlier, false))
            return true;
        break;
    case CONFLICT_UNFENCED_WRITE:
        if (space->shadow.is_global && !insn_of(cluster->state, actor->stamp.site)->memory.noncoherent)
            return stamp_is_async(conflict->earlier) || contested_is_fenced(cluster, actor, conflict->earlier);
        break;
    default:
        break;
    }
    return !space->shadow.is_global && exempt(EXEMPT_LIBRARY_SCRATCH, is_orderly_scratch(cluster, actor, conflict));
}

static bool runs_in_step(const struct code *code, struct stamp a, struct stamp b)
{
    return in_one_warp(a, b) && a.site != b.site && !stamp_is_async(a) && !stamp_is_async(b) &&
           !code_on_two_sides(code, a.site, b.site);
}

/* The bad reads at one pair of sites. */
struct site_pair {
    struct suspect *suspect;
    struct cause *newest;
};

static struct suspect *suspect_for(struct cluster_record *cluster, const struct cause *cause, uint64_t traits)
{
    struct analysis *group = cluster->group;
    const struct launch_state *state = cluster->state;
    uint64_t key = hash_mix(traits, source_place(insn_of(state, cause->read.site)));
    if (cause->write.time)
        key = hash_mix(key, source_place(insn_of(state, cause->write.site)));
    if (cause->earlier_write.time)
        key = hash_mix(key, source_place(insn_of(state, cause->earlier_write.site)));
    struct suspect *suspect = table_get(&group->suspects.by_key, key);
    if (suspect)
        return suspect;
    suspect = ARENA_NEW(group->notes, struct suspect, 1);
    *suspect = (struct suspect){key, (uint32_t)group->suspects.all.count, .is_followed = group->suspects.follows_new};
    table_put(&group->suspects.by_key, group->notes, key, suspect);
    return *LIST_PUSH(group->notes, group->suspects.all) = suspect;
}

bool cause_is_in_tensor_memory(const struct cluster_record *cluster, const struct cause *cause)
{
    return cause->kind <= CAUSE_UNFENCED && cause->rank != GLOBAL_RANK &&
           cause->address >= cluster->state->tensor_start;
}

const void *cause_subject(const struct cluster_record *cluster, const struct cause *cause)
{
    if (cause_is_in_tensor_memory(cluster, cause))
        return &cluster->state->tensor_start;
    return cause->region || cause->kind == CAUSE_UNDEFINED
               ? (const void *)cause->region
               : (const void *)launch_variable_at(cluster->state, cause->address);
}

static struct site_pair *site_pair_for(struct cluster_record *cluster, const struct cause *cause, unsigned flags)
{
    const void *subject = cause->sighting ? (const void *)cause->sighting->region : cause_subject(cluster, cause);
    bool is_refill = cause->had_value && !cause->write_begun && stamp_is_async(cause->write);
    uint64_t traits =
        hash_mix((uintptr_t)subject, cause->kind << 8 | (flags & CAUSE_MOVED) << 2 | cause->in_step << 1 | is_refill);
    uint64_t key = hash_mix(hash_mix(traits, (uint64_t)cause->read.site << 32 | cause->write.site),
                            (uint64_t)cause->earlier_write.site << 2 | cause->had_value << 1 |
                                in_one_warp(cause->read, cause->write));
    struct site_pair *pair = table_get(&cluster->taint_pass->by_sites, key);
    if (!pair) {
        pair = ARENA_NEW(cluster->arena, struct site_pair, 1);
        pair->suspect = suspect_for(cluster, cause, traits);
        table_put(&cluster->taint_pass->by_sites, cluster->arena, key, pair);
    }
    return pair;
}

void taint_bytes_read(struct cluster_record *cluster, struct datum *datum, uint64_t first, uint64_t count,
                      struct cause cause, unsigned flags)
{
    struct taint_pass *taint_pass = cluster->taint_pass;
    if (cause.rank == GLOBAL_RANK) {
        const struct contested_page *page = &cluster->contest->pages.at[cause.address / GLOBAL_PAGE_BYTES];
        cause.region = page->region;
        cause.global_address = page->address + cause.address % GLOBAL_PAGE_BYTES;
    }
    struct site_pair *pair = site_pair_for(cluster, &cause, flags);
    if (!pair->suspect->is_followed)
        return;
    if (!pair->newest || taint_pass->causes.count < CAUSES_WITH_OWN_WITNESS || flags & CAUSE_GUESS) {
        cause.suspect = pair->suspect;
        cause.label = (struct label){pair->suspect->key, pair->suspect->number,
                                     cause.region ? (uint32_t)cause.global_address : cause.address, false};
        pair->newest = arena_copy(cluster->arena, &cause, sizeof cause);
        *LIST_PUSH(cluster->arena, taint_pass->causes) = pair->newest;
    }
    pair->newest->count++;
    uint32_t bytes = datum_bytes(first, count);
    datum->causes = (bytes == datum->suspect ? causes_join : causes_pool)(
        datum->causes, causes_of(&taint_pass->lists, &pair->newest->label, flags));
    datum->suspect |= bytes;
    memset(datum->taint + first, UINT8_MAX, count);
}

static void taint_race(struct cluster_record *cluster, struct cause cause, bool in_doubt, bool between_warps)
{
    const struct code *code = cluster->program->code;
    bool clash = cause.kind == CAUSE_CLASH;
    cause.in_step = !between_warps && runs_in_step(code, clash ? cause.earlier_write : cause.read, cause.write);
    bool peeks = exempt(EXEMPT_PEEK, !clash && code_peeks(code, cause.read.site, cause.write.site));
    taint_bytes_read(cluster, cluster->taint_pass->incoming, cause.address - cluster->taint_pass->address,
                     cause.size_bytes, cause, (in_doubt ? CAUSE_UNSURE : 0) | (peeks ? CAUSE_GUESS : 0));
}

/* A copy that was issued over another still in flight clashes with it, and no wait before the read would cure that. */
static void taint_unordered(struct cluster_record *cluster, struct cause cause, struct stamp seen, bool concurrent,
                            bool in_doubt, bool between_warps)
{
    if (cause.had_value && concurrent && stamp_is_async(seen) && stamp_is_async(cause.write)) {
        cause.kind = CAUSE_CLASH;
        cause.earlier_write = seen;
    }
    taint_race(cluster, cause, in_doubt, between_warps);
}

static void taint_unwritten(struct address_space *space, struct cause cause)
{
    struct cluster_record *cluster = space->cluster;
    uint64_t first = cause.address - cluster->taint_pass->address;
    /* The shadow does not count an atomic as a write. What one left is as suspect as what it made it from. */
    if (!cluster_is_untouched(cluster->running, space->rank, cause.address))
        return;
    /* That a read which races with the first write finds nothing there is part of that race. */
    if (!(datum_bytes(first, cause.size_bytes) & ~cluster->taint_pass->awaited))
        return;
    const struct shared_variable *variable = launch_variable_at(cluster->state, cause.address);
    bool padding =
        variable && padding_is_at(&space->shadow, cluster->program->code, variable,
                                  launch_variable_bytes(cluster->state, variable), cause.address, cause.read.site);
    taint_bytes_read(cluster, cluster->taint_pass->incoming, first, cause.size_bytes, cause,
                     exempt(EXEMPT_PADDING, padding) ? CAUSE_MOVED : 0);
}

static void taint_pass_read(struct address_space *space, const struct actor *actor, const struct conflict *conflict)
{
    struct cluster_record *cluster = space->cluster;
    struct cause cause = {.read = actor->stamp,
                          .write = conflict->earlier,
                          .rank = space->rank,
                          .address = conflict->address,
                          .size_bytes = conflict->size_bytes,
                          .had_value = conflict->had_value};
    if (conflict->kind == CONFLICT_UNWRITTEN) {
        cause.kind = CAUSE_UNWRITTEN;
        taint_unwritten(space, cause);
    } else if (conflict->kind == CONFLICT_UNFENCED_WRITE) {
        cause.kind = CAUSE_UNFENCED;
        taint_bytes_read(cluster, cluster->taint_pass->incoming, cause.address - cluster->taint_pass->address,
                         cause.size_bytes, cause, 0);
    } else if (conflict->kind == CONFLICT_CLASHED) {
        cause.kind = CAUSE_CLASH;
        cause.write = conflict->rival;
        cause.earlier_write = conflict->earlier;
        taint_race(cluster, cause, conflict->in_doubt, false);
    } else {
        cause.kind = CAUSE_UNORDERED;
        cause.write_begun = actor_sees(actor, cause.write.thread, cause.write.issued);
        /* Lanes that ran in step would still not know which of two warps wrote last. */
        const bool between_warps = conflict->concurrent && !in_one_warp(conflict->rival, conflict->earlier);
        taint_unordered(cluster, cause, conflict->rival, conflict->concurrent, conflict->in_doubt, between_warps);
    }
}

void taint_pass_suspect(struct cluster_record *cluster, uint64_t kind, uint64_t sites)
{
    struct analysis *group = cluster->group;
    if (!cluster->suspicion) {
        cluster->suspicion = ARENA_NEW(group->notes, struct suspicion, 1);
        table_put(&group->suspicions, group->notes, cluster->id, cluster->suspicion);
        cluster_keep_iterations(cluster->running, true);
    }
    uint64_t key = hash_mix(hash_mix(1, kind), sites);
    if (!table_get(&group->conflicts, key)) {
        table_put(&group->conflicts, group->arena, key, group);
        group->signature += key;
    }
}

void taint_pass_undefined(struct cluster_record *cluster, const struct event *event)
{
    if (!cluster->taint_pass)
        taint_pass_suspect(cluster, CAUSE_UNDEFINED, event->step->site);
    else if (event->exchange.value && !cluster->group->watched)
        taint_bytes_read(cluster, event->exchange.value, 0, sizeof(uint32_t),
                         (struct cause){.kind = CAUSE_UNDEFINED,
                                        .read = event_stamp(cluster, event),
                                        .address = event->exchange.source},
                         event->exchange.source == NONE ? CAUSE_UNSURE : 0);
}

static void note_conflict(struct address_space *space, const struct actor *actor, const struct conflict *conflict)
{
    struct cluster_record *cluster = space->cluster;
    taint_pass_suspect(cluster, (uint64_t)(conflict->kind + 1) << 8,
                       (uint64_t)actor->stamp.site << 32 | conflict->earlier.site);
    if (conflict->kind == CONFLICT_AFTER_READ)
        late_writes_note(&cluster->suspicion->late_writes, space, actor, conflict);
}

void taint_pass_conflict(void *context, const struct actor *actor, const struct conflict *conflict)
{
    struct address_space *space = context;
    struct cluster_record *cluster = space->cluster;
    if (cluster->group->watched || is_excused(space, actor, conflict))
        return;
    if (conflict->role == ROLE_WRITE && conflict->kind != CONFLICT_AFTER_READ) {
        if (!cluster->taint_pass)
            cluster->group->on_unfenced_reuse(cluster, actor->stamp, conflict->earlier, conflict->address);
        return;
    }
    /* One access to a word that all threads race on has thousands of conflicts. */
    cluster_charge(cluster->running, 1);
    if (!cluster->taint_pass)
        note_conflict(space, actor, conflict);
    else if (conflict->kind == CONFLICT_AFTER_READ && cluster->suspicion && !cluster->group->suspects.knows_late_values)
        late_writes_fill(&cluster->suspicion->late_writes, space, actor, conflict);
    else if (conflict->kind != CONFLICT_AFTER_READ && cluster->taint_pass->incoming)
        taint_pass_read(space, actor, conflict);
}

/* Whether the read in hand would get another value if the late write came first. */
static enum likeness compare_late(const struct address_space *space, enum role role, const struct late_write *late,
                                  const struct cause *cause)
{
    const struct cluster_record *cluster = space->cluster;
    const struct shadow *shadow = &space->shadow;
    if (!cluster->group->suspects.knows_late_values || !cause->had_value || role == ROLE_ATOMIC || late->varies)
        return DIFFERENT;
    if (late->filled_in_pass != cluster->group->pass)
        return NOT_KNOWN;
    const struct datum *datum = cluster->taint_pass->incoming;
    struct contents read = {.source = shadow_last_source(shadow, cause->address)};
    for (uint32_t at = cause->address; at < cause->address + cause->size_bytes; at++) {
        read.bytes[at % GROUP_BYTES] = datum->value[at - cluster->taint_pass->address];
        read.known |= (~datum->unknown >> (at - cluster->taint_pass->address) & 1) << at % GROUP_BYTES;
    }
    /* Equal data is luck, unless the threads are all writing the one value. */
    return contents_compare(shadow, &read, &late->contents, cause->address, cause->size_bytes,
                            !late->concurrent || stamp_is_async(late->write));
}

static void taint_late(struct address_space *space, const struct actor *actor, enum role role,
                       const struct late_write *late, uint32_t from, uint32_t end)
{
    enum { EFFORT = 8 }; /* as of so many records */
    struct cluster_record *cluster = space->cluster;
    space->shadow.effort += EFFORT;
    if (are_meant_to_race(space, actor->stamp, late->write, role == ROLE_POLL))
        return;
    struct stamp last = shadow_last_write(&space->shadow, from);
    struct cause cause = {.kind = CAUSE_UNORDERED,
                          .read = actor->stamp,
                          .write = late->write,
                          .rank = space->rank,
                          .address = from,
                          .size_bytes = end - from,
                          .had_value =
                              (last.time || space->shadow.is_global) && actor_sees(actor, last.agent, last.time)};
    if (!runs_in_step(cluster->program->code, cause.read, cause.write))
        cluster->taint_pass->awaited |= datum_bytes(from - cluster->taint_pass->address, end - from);
    enum likeness likeness = compare_late(space, role, late, &cause);
    if (likeness != SAME)
        taint_unordered(cluster, cause, last, late->concurrent, likeness == NOT_KNOWN, false);
}

void taint_pass_late_writes(struct address_space *space, const struct actor *actor, enum role role, uint32_t first,
                            uint32_t size_bytes)
{
    struct cluster_record *cluster = space->cluster;
    const struct stamp read = actor->stamp;
    const uint32_t last_end = first + size_bytes;
    cluster->taint_pass->awaited = 0;
    if (!cluster->suspicion || !cluster->suspicion->late_writes.count)
        return;
    for (uint32_t group = first & -GROUP_BYTES; group < last_end; group += GROUP_BYTES) {
        const struct late_write *late =
            late_writes_from_now(&cluster->suspicion->late_writes, space, group, read.agent);
        for (; late && late->least_floor < read.time; late = late->later) {
            uint32_t from = late->address > first ? late->address : first, end = late->address + late->size_bytes;
            end = end < last_end ? end : last_end;
            space->shadow.effort++;
            if (late->serial != cluster->write_serial && from < end && read.time > late->floor)
                taint_late(space, actor, role, late, from, end);
        }
    }
}
