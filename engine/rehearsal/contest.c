/* Settles whether the overlaps between blocks are races: a few first, as one will usually do, and then all. */
#include "engine/rehearsal/rehearsal.h"

enum { FIRST_FEW = 8, FEW_BYTES = 256 };

struct contest {
    struct attempt *attempt;
    struct roster coupled;
    const struct overlap *overlaps;
    size_t count;
};

static bool ran_whole(const struct group *group)
{
    return !group->out_of_steps && !group->gap.text[0];
}

/* Returns whether they were all followed to their ends. */
static bool trace_units(const struct contest *contest, struct group *group, enum pass pass)
{
    struct attempt *attempt = contest->attempt;
    const struct watches *watches = group->watched;
    struct roster roster = contest->coupled;
    uint64_t scan_steps = attempt->program->coupled ? attempt->steps : attempt->costliest_unit;
    /* A trace cuts no laps. */
    roster.budget_steps = examine_trace_steps(attempt, attempt->cut_laps ? UINT64_MAX : scan_steps);
    if (attempt->program->coupled) {
        examine_pass(attempt, attempt->workers[0], roster, group, pass);
        return ran_whole(group);
    }
    const struct stretch *stretches = watches->stretches.at;
    bool whole = true;
    for (size_t i = 0; i < watches->stretches.count && !group->out_of_steps; i++)
        if (!i || stretches[i].unit != stretches[i - 1].unit) {
            examine_pass(attempt, attempt->workers[0], (struct roster){&stretches[i].unit, 1, roster.budget_steps},
                         group, pass);
            whole &= ran_whole(group);
        }
    return whole;
}

static enum race_outcome judge_pass(const struct contest *contest, struct arena *notes, enum pass pass)
{
    struct worker *worker = contest->attempt->workers[0];
    struct watches watches = {.arena = notes};
    struct group group = {.notes = notes, .watched = &watches};
    if (setjmp(worker->escape))
        return RACE_IN_DOUBT;
    watch_overlaps(&watches, contest->overlaps, contest->count);
    volatile bool whole = trace_units(contest, &group, pass);
    if (setjmp(worker->escape))
        return RACE_IN_DOUBT;
    watch_finish(&watches);
    enum race_outcome worst = watches.overflowed || !whole ? RACE_IN_DOUBT : RACE_HARMLESS;
    for (size_t i = 0; i < contest->count; i++) {
        enum race_outcome outcome =
            global_race_judge(&(struct block_race){contest->attempt->world, worker, &watches, &contest->overlaps[i]});
        worst = outcome > worst ? outcome : worst;
    }
    return worst;
}

static enum race_outcome judge(const struct contest *contest)
{
    enum race_outcome outcome = RACE_IN_DOUBT;
    for (enum pass pass = PASS_TRACE; outcome == RACE_IN_DOUBT && pass <= PASS_TRACE_WITH_DATA; pass++) {
        struct arena notes = {.cap_bytes = MAX_GROUP_BYTES, .escape = &contest->attempt->workers[0]->escape};
        outcome = judge_pass(contest, &notes, pass);
        arena_release(&notes);
    }
    return outcome;
}

/* Neighbours tend to have the same cause, so these are spread out. Reads make better witnesses, and come first. */
static size_t choose_few(const struct overlaps *overlaps, struct overlap few[FIRST_FEW])
{
    size_t count = 0, share = (overlaps->list.count + FIRST_FEW / 2 - 1) / (FIRST_FEW / 2);
    for (unsigned writes = 0; writes < 2; writes++)
        for (size_t i = 0, due = 0; i < overlaps->list.count; i++) {
            struct overlap overlap = overlaps->list.at[i];
            if (i < due || touch_writes(overlap.other.touch) != writes)
                continue;
            due = i + share;
            overlap.end = overlap.end - overlap.address > FEW_BYTES ? overlap.address + FEW_BYTES : overlap.end;
            few[count++] = overlap;
        }
    return count;
}

void contest_overlaps(struct attempt *attempt, struct roster coupled, const struct overlaps *overlaps)
{
    struct overlap few[FIRST_FEW];
    enum race_outcome outcome = RACE_HARMLESS;
    if (overlaps->list.count > FIRST_FEW)
        outcome = judge(&(struct contest){attempt, coupled, few, choose_few(overlaps, few)});
    if (outcome != RACE_PROVED && overlaps->list.count)
        outcome = judge(&(struct contest){attempt, coupled, overlaps->list.at, overlaps->list.count});
    if (outcome == RACE_IN_DOUBT)
        attempt_gap(attempt, 0,
                    "two blocks touch the same global bytes, and whether that matters could not be worked out");
    else if (outcome == RACE_HARMLESS && overlaps->gave_up)
        attempt_gap(attempt, 0, "too many blocks touch the same global bytes for all pairs to be compared");
}
