/* The engine under test, with a program's kernel open and its memory on a small device. */
#ifndef TESTS_ORACLE_SUBJECT_H
#define TESTS_ORACLE_SUBJECT_H

#include "engine/engine.h"
#include "tests/oracle/program.h"

struct subject {
    const struct program *program;
    struct ptx_module *module;
    struct kernel *kernel;
    char *ptx;
    struct launch launch;
    enum rehearsed_blocks blocks;
    uint8_t **memory;               /* of each global object, and then of printf's format */
    struct written_bytes **written; /* likewise; NULL where the host wrote all of it */
    uint64_t printed;               /* a digest */
};

/* The arena must have an escape. Close the subject even if this fails. */
bool subject_open(struct subject *subject, const struct program *program, struct arena *arena, struct reason *why);
void subject_close(struct subject *subject);

struct rehearsal subject_rehearse(struct subject *subject, uint32_t schedule_seed, uint32_t disabled_rules,
                                  struct arena *arena);
/* Gives the digest that `struct answer` has. It changes the memory, so it must come last. */
bool subject_execute(struct subject *subject, uint64_t *outputs, struct reason *why);

#endif
