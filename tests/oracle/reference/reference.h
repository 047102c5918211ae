/*
 * The reference checker. It interprets a program one thread at a time, with a full vector clock for each thread and
 * every access to each byte, by chapter 8 of the PTX ISA. It shares no analysis with the engine.
 */
#ifndef TESTS_ORACLE_REFERENCE_H
#define TESTS_ORACLE_REFERENCE_H

#include "tests/oracle/program.h"

/* A bit for each rule of docs/rules.md that the reference knows. */
enum breach {
    BREACH_MISALIGNED = 1 << 0,
    BREACH_SHARED_BOUNDS = 1 << 1,
    BREACH_GLOBAL_BOUNDS = 1 << 2,
    BREACH_DEADLOCK = 1 << 3,
    BREACH_DIVERGENCE = 1 << 4,
    BREACH_MBARRIER = 1 << 5,
    BREACH_READ_BEFORE_WAIT = 1 << 6,
    BREACH_OVERWRITE = 1 << 7,
    BREACH_SHARED_RACE = 1 << 8,
    BREACH_SHARED_UNINITIALIZED = 1 << 9,
    BREACH_GLOBAL_RACE = 1 << 10,
    BREACH_PROXY_FENCE = 1 << 11,
    BREACH_EXIT_IN_FLIGHT = 1 << 12,
    BREACH_GLOBAL_UNINITIALIZED = 1 << 13,
};

enum {
    BREACH_COUNT = 14,
    /* PTX does not say how a kernel goes on after these. */
    BREACHES_THAT_STOP = BREACH_MISALIGNED | BREACH_DEADLOCK | BREACH_DIVERGENCE | BREACH_MBARRIER,
};

/* The rule id of each bit. */
extern const char *const breach_rules[BREACH_COUNT];

/* The least that a checker must say. */
enum demand {
    DEMAND_NOTHING, /* it may report this or not */
    DEMAND_WARNING, /* a race between lanes of one warp */
    DEMAND_ERROR,
};

struct fault {
    unsigned breaches;         /* several, if which one it is depends on who comes first */
    unsigned also;             /* others that are a true description of it */
    uint32_t line, other_line; /* the latter may be 0 */
    enum demand demand;
};

/* Merges the second into the first, if they are the same breach at the same lines. */
bool fault_absorb(struct fault *known, struct fault fault);

enum turns { TURNS_ASCENDING, TURNS_DESCENDING, TURNS_RANDOM };

struct schedule {
    enum turns turns; /* in the first two, a thread runs until it must wait */
    bool late_copies; /* they land only when a wait needs them; otherwise at once */
    bool stalls;      /* a thread that signals stops until no other can run; the latest to stop goes on first */
    bool lenient;     /* flags order what docs/rules.md excuses, though PTX wants more fences */
    uint64_t seed;    /* for random turns, and for the contents of unwritten memory */
};

struct answer {
    LIST(struct fault) faults;
    uint64_t outputs;  /* a digest of global memory and of what was printed */
    bool awaited_flag; /* without which a lenient run gives the same */
};

struct answer reference_run(const struct program *program, struct schedule schedule, struct arena *arena);

/* The terms whose sum is that digest. A sum, because threads print in any order. */
uint64_t digest_of_object(size_t index, const uint8_t *bytes, size_t size_bytes);
uint64_t digest_of_printed(uint32_t value);

#endif
