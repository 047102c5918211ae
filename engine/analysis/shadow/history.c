/*
 * The writes that a conflicted cell has had. A read is judged against all of them: it may get the value of any write
 * that it is not ordered after, and of any that no later write has replaced. That is harmless only if they all agree.
 */
#include "engine/analysis/exemptions.h"
#include "engine/analysis/shadow/cell.h"

/* Of one agent's writes at one site, this many are kept: enough to show a change of value, and where a run began. */
enum { KEPT_PER_SITE = 3 };

enum likeness contents_compare(const struct shadow *shadow, const struct contents *a, const struct contents *b,
                               uint32_t address, uint32_t size_bytes, bool by_design)
{
    if (a->source && a->source == b->source)
        return SAME;
    enum likeness likeness = SAME;
    for (uint32_t byte = address % GROUP_BYTES; byte < address % GROUP_BYTES + size_bytes; byte++) {
        if (!((a->known & b->known) >> byte & 1))
            likeness = NOT_KNOWN;
        else if (a->bytes[byte] != b->bytes[byte])
            return DIFFERENT;
    }
    return by_design && (likeness == NOT_KNOWN || shadow->with_data) ? DIFFERENT : likeness;
}

/* Copies from different places agree only by luck, and so do writes that were meant to follow each other. */
static enum likeness compare(const struct visit *visit, const struct past_write *a, const struct past_write *b,
                             bool in_order)
{
    return contents_compare(visit->shadow, &a->contents, &b->contents, visit->conflict.address,
                            visit->conflict.size_bytes,
                            in_order || stamp_is_async(a->stamp) || stamp_is_async(b->stamp));
}

static uint32_t first_agent(const struct past_write *write)
{
    return write->stamp.agent & -WARP_LANES;
}

static uint32_t missed_lanes(const struct visit *visit, const struct past_write *write, uint32_t lanes)
{
    return lanes ? actor_misses(visit->actor, first_agent(write), lanes, write->stamp.time) : 0;
}

/* The stamp of the first of some of its lanes. */
static struct stamp stamp_of(const struct past_write *write, uint32_t lanes)
{
    struct stamp stamp = write->stamp;
    int distance = __builtin_ctz(lanes) - stamp.agent % WARP_LANES;
    stamp.agent += distance;
    stamp.thread += distance;
    return stamp;
}

static struct past_write *record(const struct visit *visit, uint32_t index)
{
    visit->shadow->effort++;
    return index ? &visit->shadow->writes.at[index] : NULL;
}

#define FOR_WRITES(write, visit, first) \
    for (struct past_write * (write) = record(visit, first); (write); (write) = record(visit, (write)->next))

/* The writes that the reader is not ordered after. `meant` is the newest one that it is, or NULL. */
static void check_missed(struct visit *visit, const struct past_write *meant)
{
    /* An atomic changes the value, so writing the old one again is not harmless to it. */
    if (meant)
        visit->conflict.rival = stamp_of(meant, meant->lanes & ~missed_lanes(visit, meant, meant->lanes));
    bool may_agree = meant && !meant->met_rival && visit->conflict.role != ROLE_ATOMIC &&
                     !cell_is_updated(visit->shadow, visit->cell);
    FOR_WRITES (write, visit, visit->cell->history) {
        uint32_t missed = missed_lanes(visit, write, write->lanes);
        enum likeness likeness = !missed          ? SAME
                                 : !may_agree     ? DIFFERENT
                                 : write == meant ? SAME
                                                  : compare(visit, write, meant, !meant->live);
        visit->conflict.in_doubt = likeness == NOT_KNOWN;
        visit->conflict.concurrent = meant && meant->live && write->live & missed;
        if (likeness != SAME)
            visit_announce(visit, CONFLICT_AFTER_WRITE, stamp_of(write, missed));
    }
    visit->conflict.in_doubt = false;
}

static uint32_t lanes_in_force(const struct visit *visit, const struct past_write *write)
{
    return write->live & ~missed_lanes(visit, write, write->live);
}

/* Compares a write that is in force with the older ones that are. */
static void check_rivals(struct visit *visit, const struct past_write *newer)
{
    FOR_WRITES (older, visit, newer->next) {
        uint32_t lanes = lanes_in_force(visit, older);
        enum likeness likeness = lanes ? compare(visit, older, newer, false) : SAME;
        if (exempt(EXEMPT_EQUAL_WRITES, likeness == SAME))
            continue;
        visit->conflict.in_doubt = likeness == NOT_KNOWN;
        visit->conflict.rival = stamp_of(newer, lanes_in_force(visit, newer));
        visit_announce(visit, CONFLICT_CLASHED, stamp_of(older, lanes));
    }
    visit->conflict.in_doubt = false;
}

/* Whether a newer write in force has the same site. Its rivals, which include this write, stand for this one's. */
static bool has_deputy(const struct visit *visit, const struct past_write *write)
{
    FOR_WRITES (newer, visit, visit->cell->history) {
        if (newer == write)
            break;
        if (newer->stamp.site == write->stamp.site && lanes_in_force(visit, newer))
            return true;
    }
    return false;
}

void history_read(struct visit *visit)
{
    const struct past_write *meant = NULL;
    FOR_WRITES (write, visit, visit->cell->history)
        if (missed_lanes(visit, write, write->lanes) != write->lanes) {
            meant = write;
            break;
        }
    visit->conflict.had_value = meant;
    check_missed(visit, meant);
    FOR_WRITES (write, visit, visit->cell->history) {
        uint32_t lanes = lanes_in_force(visit, write);
        if (!lanes)
            continue;
        FOR_LANES (lane, visit->actor->async_proxy ? lanes : 0)
            visit_check_fence(visit, stamp_of(write, 1U << lane));
        if (write->lost.time) {
            visit->conflict.rival = stamp_of(write, lanes);
            visit->conflict.earlier_role = ROLE_ATOMIC;
            visit_announce(visit, CONFLICT_CLASHED, write->lost);
            visit->conflict.earlier_role = ROLE_WRITE;
        }
        if (!has_deputy(visit, write))
            check_rivals(visit, write);
    }
}

bool history_is_concurrent(const struct visit *visit)
{
    FOR_WRITES (write, visit, visit->cell->history)
        if (missed_lanes(visit, write, write->live))
            return true;
    return false;
}

static uint32_t create(struct shadow *shadow, struct past_write write)
{
    uint32_t index = shadow->free_writes;
    if (index) {
        shadow->free_writes = shadow->writes.at[index].next;
    } else {
        if (!shadow->writes.count)
            *LIST_PUSH(shadow->arena, shadow->writes) = (struct past_write){0};
        index = (uint32_t)shadow->writes.count;
        (void)LIST_PUSH(shadow->arena, shadow->writes);
    }
    shadow->writes.at[index] = write;
    return index;
}

/* Forgets those of the agent's writes at this site that the new one makes redundant, and records that are left empty.
 */
static void prune(const struct visit *visit, const struct past_write *new)
{
    struct past_write *own[KEPT_PER_SITE];
    unsigned count = 0;
    FOR_WRITES (write, visit, visit->cell->history)
        if (count < KEPT_PER_SITE && write->lanes & new->lanes &&first_agent(write) == first_agent(new) &&
            write->stamp.site == new->stamp.site)
            own[count++] = write;
    bool in_run = count > 1 && compare(visit, new, own[0], false) == SAME && compare(visit, new, own[1], false) == SAME;
    struct past_write *redundant = in_run ? own[0] : count == KEPT_PER_SITE ? own[count - 1] : NULL;
    if (!redundant)
        return;
    redundant->live &= ~new->lanes;
    if (redundant->lanes &= ~new->lanes)
        return;
    struct shadow *shadow = visit->shadow;
    uint32_t *link = &visit->cell->history;
    while (&shadow->writes.at[*link] != redundant)
        link = &shadow->writes.at[*link].next;
    uint32_t index = *link;
    *link = redundant->next;
    redundant->next = shadow->free_writes;
    shadow->free_writes = index;
}

/* Lanes of one instruction that write the same share a record. */
static bool can_share(const struct visit *visit, const struct past_write *head, const struct past_write *new)
{
    return head && new->stamp.agent < visit->shadow->clocks->first_extra &&first_agent(head) == first_agent(new) &&
           head->stamp.site == new->stamp.site && head->stamp.time == new->stamp.time && !(head->lanes & new->lanes) &&
           head->lost.site == new->lost.site && !head->lost.time == !new->lost.time &&
           head->met_rival == new->met_rival &&compare(visit, head, new, false) == SAME;
}

void history_write(struct visit *visit, struct stamp lost)
{
    struct cell *cell = visit->cell;
    uint32_t lane = 1U << visit->actor->stamp.agent % WARP_LANES;
    struct past_write new = {
        .lanes = lane, .live = lane, .stamp = visit->actor->stamp, .lost = lost, .contents = *visit->conflict.contents};
    FOR_WRITES (write, visit, cell->history) {
        write->live = missed_lanes(visit, write, write->live);
        new.met_rival |= write->live &&compare(visit, write, &new, false) == DIFFERENT;
    }
    prune(visit, &new);
    struct past_write *head = record(visit, cell->history);
    if (can_share(visit, head, &new)) {
        head->lanes |= lane;
        head->live |= lane;
        return;
    }
    new.next = cell->history;
    cell->history = create(visit->shadow, new);
}

uint32_t history_copy(struct shadow *shadow, uint32_t from)
{
    uint32_t first = 0, last = 0;
    for (; from; from = shadow->writes.at[from].next) {
        struct past_write write = shadow->writes.at[from];
        write.next = 0;
        uint32_t copy = create(shadow, write);
        *(last ? &shadow->writes.at[last].next : &first) = copy;
        last = copy;
    }
    return first;
}
