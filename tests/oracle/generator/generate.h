/* Makes a kernel from a seed. */
#ifndef TESTS_ORACLE_GENERATE_H
#define TESTS_ORACLE_GENERATE_H

#include "tests/oracle/program.h"

enum { MAX_PARTS = 3 };

struct recipe {
    struct {
        const char *kind;
        const char *fault; /* NULL if none is planted */
    } parts[MAX_PARTS];
    uint32_t part_count, fault_count;
};

/* A third of the seeds each have no, one and two planted faults. The arena must have an escape. */
struct program generate(uint64_t seed, struct recipe *recipe, struct arena *arena);

#endif
