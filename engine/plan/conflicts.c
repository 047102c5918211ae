/* Settles whether the overlaps between blocks are races: a few of each allocation first, and then all. */
#include "engine/plan/rehearsal.h"

enum { FIRST_FEW = 8, FEW_BYTES = 256, CHEAP_BYTES = 64 << 10 };

struct overlap_check {
    struct attempt *attempt;
    struct roster coupled;
    const struct overlap *overlaps;
    size_t count;
    bool is_optional; /* it may stop once the launch has an error */
};

static void follow_together(struct following *following, enum pass pass)
{
    examine_pass(following->attempt, following->examiner, following->roster, following->group, pass);
    following->is_cut_short |= following->group->run.out_of_steps || following->group->run.gap.text[0];
}

/* Returns whether they were all followed to their ends. */
static bool follow_clusters(const struct overlap_check *check, struct examination *group, enum pass pass)
{
    struct attempt *attempt = check->attempt;
    const struct watches *watches = group->analysis.watched;
    struct following following = {attempt, attempt->examiners, check->coupled, group, .run = follow_together};
    uint64_t detect_steps = attempt->program->coupled ? attempt->steps : attempt->costliest_cluster;
    /* A taint pass cuts no iterations. */
    following.roster.budget_steps = examine_taint_steps(attempt, attempt->cut_iterations ? UINT64_MAX : detect_steps);
    if (attempt->program->coupled) {
        suspects_follow(&following, pass);
        return !following.is_cut_short;
    }
    const struct stretch *stretches = watches->stretches.at;
    for (size_t i = 0; i < watches->stretches.count; i++) {
        if (i && stretches[i].cluster == stretches[i - 1].cluster)
            continue;
        if (group->run.out_of_steps ||
            (attempt_has_budget(attempt) && group->steps > examine_taint_steps(attempt, UINT64_MAX)) ||
            (check->is_optional && examine_has_seen_enough(attempt)))
            return false;
        following.roster = (struct roster){&stretches[i].cluster, 1, following.roster.budget_steps};
        group->analysis.suspects = (struct suspects){0};
        suspects_follow(&following, pass);
    }
    return !following.is_cut_short;
}

/* Reports the races, and returns whether nothing is left in doubt. */
static bool judge_pass(const struct overlap_check *check, struct arena *notes, enum pass pass)
{
    struct examiner *examiner = check->attempt->examiners;
    struct watches watches = {.arena = notes};
    struct examination group = {.analysis = {.notes = notes, .watched = &watches}};
    if (setjmp(examiner->worker->escape))
        return false;
    watch_overlaps(&watches, check->overlaps, check->count);
    volatile bool settled = follow_clusters(check, &group, pass);
    if (setjmp(examiner->worker->escape))
        return false;
    watch_finish(&watches);
    watches.knows_changes = settled && check->coupled.count == check->attempt->state->cluster_count;
    for (size_t i = 0; i < check->count; i++)
        if (!global_race_judge(
                &(struct block_race){check->attempt->state, &examiner->findings, &watches, &check->overlaps[i]}))
            settled = false;
    examine_note_errors(check->attempt, examiner);
    return settled && !watches.overflowed;
}

static bool judge(const struct overlap_check *check)
{
    bool settled = false;
    for (enum pass pass = PASS_TAINT; !settled && pass <= PASS_TAINT_WITH_DATA; pass++) {
        if (check->is_optional && examine_has_seen_enough(check->attempt))
            break;
        struct arena notes = {.cap_bytes = MAX_GROUP_BYTES, .escape = &check->attempt->examiners->worker->escape};
        settled = judge_pass(check, &notes, pass);
        arena_release(&notes);
    }
    return settled;
}

/* Neighbours tend to have the same cause, so these are spread out. Reads make better witnesses, and come first. */
static size_t choose_few(const struct overlap *overlaps, size_t count, struct overlap few[FIRST_FEW])
{
    size_t chosen = 0, share = (count + FIRST_FEW / 2 - 1) / (FIRST_FEW / 2);
    for (unsigned writes = 0; writes < 2; writes++)
        for (size_t i = 0, due = 0; i < count; i++) {
            struct overlap overlap = overlaps[i];
            if (i < due || touch_writes(overlap.other.touch) != writes)
                continue;
            due = i + share;
            overlap.end = overlap.end - overlap.address > FEW_BYTES ? overlap.address + FEW_BYTES : overlap.end;
            few[chosen++] = overlap;
        }
    return chosen;
}

static void judge_few_of_each_allocation(struct attempt *attempt, struct roster coupled,
                                         const struct overlaps *overlaps)
{
    LIST(struct overlap) chosen = {0};
    for (size_t first = 0, end; first < overlaps->list.count; first = end) {
        const struct region *region = launch_region(attempt->state, overlaps->list.at[first].address, false);
        for (end = first + 1;
             region && end < overlaps->list.count && region_holds(region, overlaps->list.at[end].address, 1);)
            end++;
        struct overlap few[FIRST_FEW];
        for (size_t i = 0, count = choose_few(&overlaps->list.at[first], end - first, few); i < count; i++)
            *LIST_PUSH(&attempt->arena, chosen) = few[i];
    }
    judge(&(struct overlap_check){attempt, coupled, chosen.at, chosen.count, false});
}

void conflicts_between_blocks(struct attempt *attempt, struct roster coupled, const struct overlaps *overlaps)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < overlaps->list.count; i++)
        bytes += overlaps->list.at[i].end - overlaps->list.at[i].address;
    /* Blocks that signal to each other are all followed, however few their overlaps. */
    const bool are_many = overlaps->list.count > FIRST_FEW && (!attempt->program->coupled || bytes > CHEAP_BYTES);
    if (are_many)
        judge_few_of_each_allocation(attempt, coupled, overlaps);
    if (overlaps->list.count &&
        !judge(&(struct overlap_check){attempt, coupled, overlaps->list.at, overlaps->list.count, are_many}))
        attempt_gap(attempt, 0,
                    attempt->has_error
                        ? "more blocks touch the same global bytes, and not all were followed"
                        : "two blocks touch the same global bytes, and whether that matters could not be worked out");
    else if (overlaps->gave_up || overlaps->is_incomplete)
        attempt_gap(attempt, 0,
                    "the blocks' global accesses are too many, or too entangled, for all pairs to be compared");
}
