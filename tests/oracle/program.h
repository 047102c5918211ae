/* A generated kernel and its launch, in a small IR that the reference interprets and that is printed as PTX. */
#ifndef TESTS_ORACLE_PROGRAM_H
#define TESTS_ORACLE_PROGRAM_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/lanes.h"

enum { MAX_WARPS = 4, MAX_OPERANDS = 4, BARRIER_IDS = 16 };

enum operand_kind { OPERAND_NONE, OPERAND_CONSTANT, OPERAND_WORD, OPERAND_WIDE, OPERAND_PREDICATE };

/* Registers of all kinds, in all functions, share one numbering. */
struct operand {
    enum operand_kind kind;
    uint32_t number;
};

enum space { SPACE_SHARED, SPACE_GLOBAL, SPACE_LOCAL, SPACE_GENERIC };

struct pointer {
    struct operand base;
    enum space space;
    int32_t offset;
};

enum order { ORDER_WEAK, ORDER_VOLATILE, ORDER_RELAXED, ORDER_ACQUIRE, ORDER_RELEASE, ORDER_ACQ_REL, ORDER_SC };
enum scope { SCOPE_CTA, SCOPE_GPU, SCOPE_COUNT };

/* The comments name the operands: `in` first, then `out`. */
enum op {
    OP_LABEL, /* does nothing */

    OP_MOVE,
    OP_ADD,
    OP_MUL,
    OP_XOR,
    OP_AND,
    OP_SHL,
    OP_SHR,
    OP_REM,
    OP_LESS,
    OP_EQUAL,
    OP_UNEQUAL,
    OP_SELECT,       /* if true, if false, predicate */
    OP_OFFSET,       /* pointer, signed bytes */
    OP_SPLIT,        /* wide -> low, high */
    OP_JOIN,         /* low, high -> wide */
    OP_THREAD,       /* -> the linear index in the block */
    OP_BLOCK,        /* -> the linear index in the grid */
    OP_ADDRESS,      /* -> the start of object `target` */
    OP_TO_GENERIC,   /* `at` -> generic pointer */
    OP_FROM_GENERIC, /* generic pointer -> pointer into the space of `at` */

    OP_LOAD,
    OP_STORE,
    OP_ATOMIC_ADD, /* a `red` if it has no result */
    OP_ATOMIC_EXCH,
    OP_ATOMIC_CAS, /* compare, value */
    OP_CAS_LOOP,   /* first guess, addend: adds by compare-and-swap */
    OP_FENCE,
    OP_PROXY_FENCE,

    OP_BAR_SYNC,   /* id, threads or none */
    OP_BAR_ARRIVE, /* id, threads */
    OP_BAR_POPC,   /* id, none, predicate -> count */
    OP_WARP_SYNC,  /* mask */
    OP_SHUFFLE,    /* mask, value, lane -> value */
    OP_BALLOT,     /* mask, predicate -> bits */

    OP_CP_ASYNC, /* src-size or none; it is 0 or the whole size */
    OP_CP_COMMIT,
    OP_CP_WAIT,         /* groups left pending */
    OP_MBARRIER_INIT,   /* arrivals */
    OP_MBARRIER_ARRIVE, /* expected bytes or none */
    OP_MBARRIER_WAIT,   /* parity */
    OP_BULK_LOAD,
    OP_BULK_STORE,
    OP_BULK_COMMIT,
    OP_BULK_WAIT, /* groups left pending */

    OP_BRANCH,   /* to the label at `target` */
    OP_FUNCTION, /* -> parameters. Its body follows, up to the OP_RETURN at `target`, and runs only when called. */
    OP_CALL,     /* arguments -> result or none, of the OP_FUNCTION at `target` */
    OP_RETURN,
    OP_EXIT,
    OP_PRINT,
};

/* Statement i is at line i + 1 of the imagined source file. */
struct statement {
    enum op op;
    struct operand in[MAX_OPERANDS], out[MAX_OPERANDS];
    struct operand guard; /* a predicate, or none */
    bool guard_negated;
    uint32_t target;

    struct pointer at, from, mbarrier; /* the last two are for copies */
    uint32_t element_bytes, elements;  /* a copy is one element */
    enum order order;
    enum scope scope;
    /* A load or atomic spins until it reads this. Its failed tries must leave memory as it is. */
    struct operand until;

    uint32_t spelling; /* picks among forms of the instruction that mean the same */
    uint32_t part;     /* of the recipe that it was generated for */
};

/* A variable or an allocation. Each block has its own copy of a shared one, and each thread of a local one. */
struct object {
    enum space space;
    uint32_t size_bytes;
    bool dynamic; /* shared: sized by the launch */

    /* Global only. */
    uint8_t *initial;
    uint32_t unwritten_first, unwritten_end; /* the bytes that the host left as it found them */
    bool is_variable;                        /* `__device__`, where the others are arguments */
    bool holds_pointer;                      /* starts with the address of object `pointee` */
    uint32_t pointee;
    bool scratch; /* not an output: it may hold addresses or padding */
};

struct program {
    uint32_t grid[2], block[2];
    LIST(struct statement) statements;
    LIST(struct object) objects;
    uint32_t register_count;
};

static inline uint32_t program_blocks(const struct program *program)
{
    return program->grid[0] * program->grid[1];
}

static inline uint32_t program_threads(const struct program *program)
{
    return program->block[0] * program->block[1];
}

/*
 * Prints a module with the kernel `k`, whose parameters are the global objects that are not variables. Object i is
 * named `oi`, and printf's format is in the variable `format`.
 */
void program_print_ptx(const struct program *program, FILE *file);

#define PRINT_FORMAT "%u\n"

#endif
