#include "log/records/tally.h"

#include "log/common/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* "SEGMENT:IDENTITY". System V memory needs no disk and no inherited descriptor, and goes with its last user. */
#define TALLY_VARIABLE "ASYNCCHECK_INTERNAL_TALLY"

static struct tally *attach(int segment)
{
    struct shmid_ds status;
    if (shmctl(segment, IPC_STAT, &status) != 0 || status.shm_segsz != sizeof(struct tally))
        return NULL;
    void *address = shmat(segment, NULL, 0);
    return address == (void *)-1 ? NULL : address;
}

struct tally *tally_share(void)
{
    unsetenv(TALLY_VARIABLE);
    int segment = shmget(IPC_PRIVATE, sizeof(struct tally), S_IRUSR | S_IWUSR);
    if (segment < 0)
        return NULL;
    struct tally *tally = attach(segment);
    shmctl(segment, IPC_RMID, NULL);
    if (!tally)
        return NULL;
    /* Tells this tally from a later one that gets the segment's number. */
    tally->identity = hash_number(hash_number(0, (uint64_t)getpid()), (uint64_t)time(NULL));
    tally->segment = segment;
    char name[48];
    snprintf(name, sizeof name, "%d:%" PRIu64, segment, tally->identity);
    setenv(TALLY_VARIABLE, name, 1);
    return tally;
}

struct tally *tally_join(void)
{
    const char *name = getenv(TALLY_VARIABLE);
    if (!name)
        return NULL;
    char *colon;
    int segment = (int)strtol(name, &colon, 10);
    struct tally *tally = *colon == ':' ? attach(segment) : NULL;
    if (!tally || tally->identity == strtoull(colon + 1, NULL, 10))
        return tally;
    shmdt(tally);
    return NULL;
}

void tally_leave(struct tally *tally)
{
    shmdt(tally);
}

size_t tally_members(const struct tally *tally)
{
    struct shmid_ds status;
    return shmctl(tally->segment, IPC_STAT, &status) == 0 && status.shm_nattch ? status.shm_nattch - 1 : 0;
}

struct tally_lane *tally_take_lane(struct tally *tally)
{
    /* One that notes a rehearsal may be that of a process that was killed, and is then all that tells of it. */
    struct tally_lane *lane;
    size_t tries = 0;
    do
        lane = &tally->lanes[tally->lanes_taken++ % TALLY_LANES];
    while (lane->rehearsing.extent != REHEARSING_NOTHING && ++tries < TALLY_LANES);
    return lane;
}

/* Whether `slot` holds `key` afterwards. *fresh says whether this call put it there. */
static bool claim(_Atomic uint64_t *slot, uint64_t key, bool *fresh)
{
    uint64_t held = 0;
    *fresh = atomic_compare_exchange_strong(slot, &held, key);
    return *fresh || held == key;
}

static bool is_new_kernel(struct tally *tally, uint64_t key)
{
    bool fresh = false;
    for (size_t probe = 0; probe < TALLY_KERNELS; probe++)
        if (claim(&tally->kernels_in_gaps[(key + probe) % TALLY_KERNELS], key, &fresh))
            break;
    return fresh;
}

struct gap *tally_add_gap(struct tally *tally, const char *reason, const char *kernel)
{
    /* Reasons past the table's size share its last row. */
    static const char other_reasons[] = "other reasons, which `asynccheck report` lists";
    uint64_t key = hash_text(0, reason);
    struct gap *gap = tally->gaps, *last = &tally->gaps[TALLY_GAPS - 1];
    bool fresh = false;
    while (gap < last && !claim(&gap->key, key, &fresh))
        gap++;
    if (gap == last) {
        reason = other_reasons;
        key = hash_text(0, reason);
        claim(&gap->key, key, &fresh);
    }
    if (fresh) {
        copy_shortened(gap->reason, sizeof gap->reason, reason);
        copy_shortened(gap->first_kernel, sizeof gap->first_kernel, kernel_short_name(kernel).text);
    }
    if (is_new_kernel(tally, hash_text(key, kernel)) || fresh)
        gap->kernel_count++;
    return gap;
}

void tally_count_cut_rehearsals(struct tally *tally)
{
    struct cut_rehearsal cut;
    for (size_t lane = 0; lane < TALLY_LANES && lane < tally->lanes_taken; lane++) {
        if (!rehearsing_read(&tally->lanes[lane].rehearsing, &cut))
            continue;
        tally->lanes[lane].outcomes[VERDICT_PARTIAL]++;
        tally_add_gap(tally, cut.launch.reason, cut.kernel);
    }
}

void tally_add(struct tally *tally, const struct tally *part)
{
    struct totals totals = tally_totals(part);
    for (size_t kind = 0; kind < COUNT_KINDS; kind++)
        tally->counts[kind] += totals.counts[kind];
    size_t lane = tally->lanes_taken++ % TALLY_LANES;
    for (size_t outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        tally->lanes[lane].outcomes[outcome] += totals.outcomes[outcome];
    for (const struct gap *gap = part->gaps; gap < part->gaps + TALLY_GAPS; gap++)
        if (gap->kernel_count)
            tally_add_gap(tally, gap->reason, gap->first_kernel)->kernel_count += gap->kernel_count - 1;
}

struct totals tally_totals(const struct tally *tally)
{
    struct totals totals = {0};
    for (size_t kind = 0; kind < COUNT_KINDS; kind++)
        totals.counts[kind] = tally->counts[kind];
    for (size_t lane = 0; lane < TALLY_LANES; lane++)
        for (size_t outcome = 0; outcome < OUTCOME_COUNT; outcome++)
            totals.outcomes[outcome] += tally->lanes[lane].outcomes[outcome];
    return totals;
}

const char *outcome_name(unsigned outcome)
{
    static const char *const names[] = {"clean", "hazard", "partial", "unchecked"};
    return names[outcome < VERDICT_UNCHECKED ? outcome : VERDICT_UNCHECKED];
}

const char *outcome_word(unsigned outcome)
{
    return outcome == OUTCOME_EXCLUDED ? "excluded" : outcome_name(outcome);
}

unsigned outcome_of(const struct launch_record *launch)
{
    return launch->excluded ? (unsigned)OUTCOME_EXCLUDED : (unsigned)launch->verdict;
}

uint64_t totals_launches(const struct totals *totals)
{
    uint64_t launches = 0;
    for (size_t outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        launches += totals->outcomes[outcome];
    return launches;
}

uint64_t totals_strict_errors(const struct totals *totals)
{
    return totals->counts[COUNT_WARNINGS] + totals->counts[COUNT_FAULTS] + totals->outcomes[VERDICT_PARTIAL] +
           totals->outcomes[VERDICT_UNCHECKED];
}

bool totals_fail(const struct totals *totals, bool strict)
{
    bool none_selected = totals_launches(totals) == totals->outcomes[OUTCOME_EXCLUDED];
    return totals->counts[COUNT_ERRORS] || (strict && (totals_strict_errors(totals) || none_selected));
}
