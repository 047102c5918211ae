/*
 * Chooses when to record a period, and when to skip it: see periods.h. A *round* is one turn of each warp, and its
 * *trail* a hash of where in shared memory it went. Trails are hints, on which nothing rests.
 */
#include "engine/interp/periods/periods.h"

enum { FEWEST_STEPS = 4000, REMEMBERED_TRAILS = 512, MOST_ROUNDS = 4096, MOST_FALSE_STARTS = 6, MOST_EXTENSIONS = 1 };
/* A period that has not been of use for so many times its length gives way to another. */
enum { PATIENCE = 4 };

struct period_watch {
    struct period period;
    struct sighting_of_trail {
        uint64_t trail;
        uint32_t round;
    } sightings[REMEMBERED_TRAILS];
    uint32_t round, next_start; /* no period is recorded before the latter */
    uint32_t fewest_rounds;     /* of the next: a short one that is no use may be part of a longer */
    uint32_t failures;          /* of recordings, in a row */
    uint32_t next_try;
};

/* Returns how often the period would have run from here. */
static uint64_t try_skipping(struct cluster *cluster, struct period_watch *watch)
{
    struct period *period = &watch->period;
    const bool has_just_run = watch->round == period->first_round + period->rounds;
    const uint64_t kept = period->has_followed_itself || has_just_run ? 1 : 2;
    const uint64_t ahead = periods_ahead(cluster, period, kept);
    watch->next_try = watch->round + period->rounds * (uint32_t)(ahead < kept ? ahead : kept) + 1;
    if (ahead <= kept)
        return ahead;
    periods_skip(cluster, period, ahead - kept);
    period->has_followed_itself = true;
    watch->next_start = watch->round + PATIENCE * period->rounds;
    watch->fewest_rounds = watch->failures = 0;
    return ahead;
}

static void start_recording(struct cluster *cluster, struct period_watch *watch, uint64_t trail)
{
    struct period *period = &watch->period;
    const uint64_t state = cluster_digest(cluster);
    if (!state)
        return;
    trace_begin(cluster, period);
    period->trail = trail;
    period->state = state;
    period->first_round = watch->round;
    /* In case this one is dropped too. */
    watch->next_start = watch->round + (UINT32_C(1) << (watch->failures < 16 ? watch->failures++ : 16));
}

static bool is_back(const struct cluster *cluster, const struct period *period, uint64_t trail)
{
    return trail == period->trail && cluster_digest(cluster) == period->state;
}

static void go_on_recording(struct cluster *cluster, struct period_watch *watch, uint64_t trail, uint32_t seen_round)
{
    struct period *period = &watch->period;
    const uint32_t rounds = watch->round - period->first_round;
    if (rounds >= watch->fewest_rounds && is_back(cluster, period, trail)) {
        cluster->recorded = NULL;
        period->rounds = rounds;
        watch->next_start = watch->round + rounds;
        watch->fewest_rounds = rounds + 1;
        /* A loop too short to be skipped may lie within one that is not. */
        if (!try_skipping(cluster, watch) && period->extensions++ < MOST_EXTENSIONS)
            trace_extend(cluster, period);
    } else if (rounds > MOST_ROUNDS ||
               (!watch->fewest_rounds && watch->failures < MOST_FALSE_STARTS && seen_round > period->first_round)) {
        /* It began in a prologue, and a loop has come round since. */
        cluster->recorded = NULL;
    }
}

/* Returns the last round that had it, or 0. */
static uint32_t note_trail(struct period_watch *watch, uint64_t trail)
{
    struct sighting_of_trail *sighting = &watch->sightings[hash_mix(0, trail) % REMEMBERED_TRAILS];
    const uint32_t round = sighting->trail == trail ? sighting->round : 0;
    *sighting = (struct sighting_of_trail){trail, watch->round};
    return round;
}

void periods_end_round(struct cluster *cluster)
{
    const uint64_t addresses = cluster->trail, trail = addresses ^ cluster->parities;
    const struct group *group = cluster->group;
    cluster->trail = 0;
    if (!addresses || cluster->steps_run < FEWEST_STEPS)
        return;
    if ((group->cuts != CUTS_ALLOWED && group->cuts != CUTS_MADE) || group->shows_global || cluster->keeps_iterations ||
        cluster->program->coupled || cluster->program->has_epochs || cluster->incomplete || cluster->halted ||
        cluster->steps_run >= cluster->step_limit) {
        cluster->recorded = NULL;
        return;
    }
    if (!cluster->period_watch)
        cluster->period_watch = ARENA_NEW(&cluster->arena, struct period_watch, 1);
    struct period_watch *watch = cluster->period_watch;
    struct period *period = &watch->period;
    watch->round++;
    /* A ring has turned once when its addresses come again, and twice when its parities do too. */
    const bool has_turned = note_trail(watch, ~addresses) != 0;
    const uint32_t seen_round = note_trail(watch, trail);
    if (cluster->recorded)
        go_on_recording(cluster, watch, trail, seen_round);
    else if (period->rounds && !period->is_hopeless && watch->round >= watch->next_try &&
             is_back(cluster, period, trail))
        try_skipping(cluster, watch);
    if (!cluster->recorded && has_turned && watch->round >= watch->next_start)
        start_recording(cluster, watch, trail);
}
