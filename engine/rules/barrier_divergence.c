/* barrier-divergence: live threads do not all reach the same barrier or warp-wide instruction. */
#include "engine/rules/report/rule.h"

/* Warps may meet at a barrier by different instructions. It is a slip if one then comes to the other's instruction. */
struct pairing {
    uint32_t from, with; /* a warp's last barrier, and the other warps' plus 1 if that was another */
    uint32_t
        other_site[BLOCK_BARRIERS]; /* in a block's first warp: an instruction other than the first to come, plus 1 */
};

enum slip { STRAY_LANES, SPLIT_WARP, SKIPPED_BARRIER, REPEATED_ARRIVAL, RAGGED_COUNT, OTHER_COUNT };

static struct draft *begin(struct unit_record *unit, const struct event *event, enum slip slip, const struct step *step,
                           uint32_t lanes)
{
    struct draft *draft =
        draft_uncut(unit, RULE_BARRIER_DIVERGENCE, 0, (uint64_t)step->site << 8 | slip, __builtin_popcount(lanes));
    if (draft)
        draft_site_now(draft, &unit->warps[event->warp], step->site, first_lane(lanes), "reached");
    return draft;
}

static void check_lanes(struct unit_record *unit, const struct event *event)
{
    struct draft *draft = begin(unit, event, STRAY_LANES, event->step, event->lanes);
    if (!draft)
        return;
    draft_message(draft, "only lanes 0x%08x of a warp reach `%s`; the others %s", event->lanes,
                  event->step->insn->ptx->mnemonic->text,
                  event->absent ? "are alive and never come" : "go past it, or do not exist");
    draft_help(draft,
               event->step->insn->aligned
                   ? "every lane of the warp must execute it: move it out of the branch, and mask the results instead"
                   : "move it out of the branch, or name only the lanes that come in its mask");
}

static void explain_two_barriers(struct draft *draft, const char *who, struct stamp other, uint32_t site)
{
    if (!draft)
        return;
    draft_site(draft, other, "reached instead");
    draft_message(draft, "%s wait at different `__syncthreads()` calls, on %s and %s", who,
                  words_line(draft, other.site), words_line(draft, site));
    draft_help(draft, "move the barrier out of the branch or loop that only some threads take");
}

static void check_counts(struct unit_record *unit, const struct event *event, uint32_t first_warp)
{
    const struct block_barrier *barrier = event->barrier.state;
    const uint32_t threads = event->barrier.threads, whole = unit->world->block_warps * WARP_LANES;
    struct draft *draft;
    if (threads % WARP_LANES && (draft = begin(unit, event, RAGGED_COUNT, event->step, event->lanes))) {
        draft_message(draft, "a barrier counts %u threads, which is no multiple of the warp size", threads);
        draft_help(draft, "count whole warps: 32 threads for each one that takes part");
    }
    if (barrier->warps >> (event->warp - first_warp) & 1 &&
        (draft = begin(unit, event, REPEATED_ARRIVAL, event->step, event->lanes))) {
        draft_message(draft,
                      "a warp arrives at barrier %u again before it has completed, and is counted in place of another",
                      event->barrier.number);
        draft_help(draft, "after `bar.arrive`, wait on a second barrier for the other warps before arriving again");
    }
    if (barrier->arrived && threads != barrier->expected &&
        (draft = begin(unit, event, OTHER_COUNT, event->step, event->lanes))) {
        draft_site(draft, stamp_now(&unit->warps[first_warp + first_lane(barrier->warps)], barrier->site, 0),
                   "reached");
        draft_message(draft, "warps meet at one barrier with different thread counts: %u and %u",
                      threads ? threads : whole, barrier->expected ? barrier->expected : whole);
        draft_help(draft, "give every warp the same count, and give barriers with different members different numbers; "
                          "`__syncthreads()` uses number 0");
    }
}

/* An instruction's `number` says that it must be the same one in all threads. */
static void on_arrival(struct unit_record *unit, const struct event *event, struct pairing *pairings)
{
    const struct warp_record *warp = &unit->warps[event->warp];
    const struct step *step = event->step, *other = event->barrier.other;
    const struct block_barrier *barrier = event->barrier.state;
    struct pairing *own = &pairings[event->warp];
    if (other && other->insn->number)
        explain_two_barriers(begin(unit, event, SPLIT_WARP, other, event->barrier.other_lanes), "lanes of one warp",
                             stamp_now(warp, step->site, first_lane(event->lanes & ~event->barrier.other_lanes)),
                             other->site);
    check_counts(unit, event, warp->cta->warps->index);
    if (own->with == step->site + 1 && step->insn->number)
        explain_two_barriers(begin(unit, event, SKIPPED_BARRIER, step, event->lanes), "warps of one block",
                             stamp_now(warp, own->from, 0), step->site);
    own->with = 0;
    if (barrier->arrived && barrier->site != step->site && step->insn->number)
        pairings[warp->cta->warps->index].other_site[event->barrier.number] = step->site + 1;
}

static void on_completion(const struct event *event, struct pairing *block)
{
    const struct block_barrier *barrier = event->barrier.state;
    uint32_t *other_site = &block->other_site[event->barrier.number];
    FOR_LANES (index, *other_site && !barrier->expected ? barrier->warps : 0) {
        uint32_t site = event->barrier.sites[index];
        if (site == NONE)
            continue;
        block[index].from = site;
        block[index].with = site == barrier->site ? *other_site : barrier->site + 1;
    }
    *other_site = 0;
}

static void on_event(struct unit_record *unit, const struct event *event)
{
    struct pairing *pairings = rule_state(unit, RULE_BARRIER_DIVERGENCE, unit->warp_count * sizeof *pairings);
    if (event->kind == EVENT_PART_OF_WARP)
        check_lanes(unit, event);
    else if (event->kind == EVENT_BARRIER_ARRIVE)
        on_arrival(unit, event, pairings);
    else
        on_completion(event, &pairings[event->warp]);
}

const struct rule barrier_divergence = {ON(PART_OF_WARP) | ON(BARRIER_ARRIVE) | ON(BARRIER_COMPLETE),
                                        .on_event = on_event};
