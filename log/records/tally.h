/*
 * What the closing summary says. Under the wrapper, all processes of the tree add to one tally in shared memory, so
 * that it is right whatever becomes of their logs, and however they end. It holds no pointer and needs no lock.
 */
#ifndef LOG_RECORDS_TALLY_H
#define LOG_RECORDS_TALLY_H

#include "log/records/rehearsing.h"

#include <stdatomic.h>

/* How a launch is counted: by its verdict, unless the user left it out. */
enum { OUTCOME_EXCLUDED = VERDICT_UNCHECKED + 1, OUTCOME_COUNT };

enum { TALLY_LANES = 256, TALLY_GAPS = 32, TALLY_KERNELS = 8192, GAP_REASON_BYTES = 320, GAP_KERNEL_BYTES = 96 };

/* What is counted beside launches. */
enum tally_count {
    COUNT_PROCESSES,
    COUNT_ERRORS,
    COUNT_WARNINGS,
    COUNT_SUPPRESSED,
    COUNT_FAULTS,
    COUNT_REHEARSED_SHAPES,
    /* The shapes of launch_is_partly_covered, their blocks, and those that were covered. */
    COUNT_PARTLY_COVERED_SHAPES,
    COUNT_THEIR_BLOCKS,
    COUNT_THEIR_COVERED_BLOCKS,
    COUNT_KINDS
};

/* The kernels that were not fully checked for one reason. */
struct gap {
    _Atomic uint64_t key, kernel_count;
    char reason[GAP_REASON_BYTES], first_kernel[GAP_KERNEL_BYTES];
};

struct tally_lane {
    _Alignas(64) _Atomic uint64_t outcomes[OUTCOME_COUNT];
    struct rehearsing rehearsing;
};

struct tally {
    uint64_t identity;
    int segment;
    _Atomic uint64_t counts[COUNT_KINDS], lanes_taken;
    struct tally_lane lanes[TALLY_LANES];
    struct gap gaps[TALLY_GAPS];
    _Atomic uint64_t kernels_in_gaps[TALLY_KERNELS]; /* a set of hashes of reason and kernel */
};

/* A snapshot of a tally, or the sum of logs. */
struct totals {
    uint64_t outcomes[OUTCOME_COUNT];
    uint64_t counts[COUNT_KINDS];
};

/* For the wrapper: makes a tally, and names it in the environment for the processes that it starts. NULL on failure. */
struct tally *tally_share(void);
/* The wrapper's tally, or NULL if there is none within reach. */
struct tally *tally_join(void);
/* For a forked child, which has not joined until it uses CUDA itself. */
void tally_leave(struct tally *tally);
/* For the wrapper: how many processes have joined, and have not ended. */
size_t tally_members(const struct tally *tally);

/* For a launching thread. Lanes are shared only when all are taken. */
struct tally_lane *tally_take_lane(struct tally *tally);
/* At the end of the run: counts the launches whose rehearsals have not ended. Call it once. */
void tally_count_cut_rehearsals(struct tally *tally);
struct gap *tally_add_gap(struct tally *tally, const char *reason, const char *kernel);
/* For a wrapper that runs under another. */
void tally_add(struct tally *tally, const struct tally *part);
struct totals tally_totals(const struct tally *tally);

/* "clean", "hazard", "partial", or "unchecked", which excluded launches are too. */
const char *outcome_name(unsigned outcome);
/* The same for people, with "excluded" told from "unchecked". */
const char *outcome_word(unsigned outcome);
unsigned outcome_of(const struct launch_record *launch);
uint64_t totals_launches(const struct totals *totals);
/* What --strict adds to the errors. */
uint64_t totals_strict_errors(const struct totals *totals);
/* Whether the run earns the error exit code. */
bool totals_fail(const struct totals *totals, bool strict);

#endif
