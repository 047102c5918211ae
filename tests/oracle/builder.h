/* Appends statements to a program. A function that makes a value returns the register that holds it. */
#ifndef TESTS_ORACLE_BUILDER_H
#define TESTS_ORACLE_BUILDER_H

#include "tests/oracle/program.h"
#include "tests/oracle/random.h"

/* What is known at the statement that comes next. */
struct context {
    struct operand thread, block;
    struct operand iteration; /* of the part's loop, or the constant 0 */
    uint32_t iterations;
    bool converged; /* every lane of the warp comes here */
};

struct builder {
    struct program *program;
    struct arena *arena;
    struct random random;
    uint32_t threads, blocks;
    struct context here;
    uint32_t part, fault; /* the fault to plant, from the part's own list; 0 is none */
    uint32_t barrier_ids_used;
    bool has_dynamic_shared;
};

/* An open branch, loop or function. */
struct region {
    uint32_t start;
    struct context outer;
};

#define NONE ((struct operand){0})
#define FULL_MASK constant(0xffffffff)

static inline struct operand constant(uint32_t number)
{
    return (struct operand){OPERAND_CONSTANT, number};
}

static inline uint32_t below(struct builder *b, uint32_t end)
{
    return draw_below(&b->random, end);
}

static inline bool one_in(struct builder *b, uint32_t odds)
{
    return below(b, odds) == 0;
}

struct operand fresh_register(struct builder *b, enum operand_kind kind);
uint32_t new_object(struct builder *b, enum space space, uint32_t size_bytes);
/* Global memory that holds random bytes, or zeros. */
uint32_t new_input(struct builder *b, uint32_t size_bytes);
uint32_t new_output(struct builder *b, uint32_t size_bytes);
/* The host does not write these bytes of it. */
void leave_unwritten(struct builder *b, uint32_t object, uint32_t first, uint32_t end);

/* Returns its index. */
uint32_t append(struct builder *b, struct statement statement);
#define EMIT(b, ...) append(b, (struct statement){__VA_ARGS__})
/* Appends a statement that has one result. */
struct operand append_value(struct builder *b, enum operand_kind kind, struct statement statement);
#define VALUE(b, kind, ...) append_value(b, kind, (struct statement){__VA_ARGS__})

struct operand binary(struct builder *b, enum op op, struct operand x, struct operand y);
struct operand with_constant(struct builder *b, enum op op, struct operand x, uint32_t y);
/* major * extent + minor */
struct operand flat_index(struct builder *b, struct operand major, uint32_t extent, struct operand minor);
struct operand thread_in_grid(struct builder *b);

struct pointer address_of(struct builder *b, uint32_t object);
struct pointer element_at(struct builder *b, struct pointer base, struct operand index, uint32_t element_bytes);
struct operand load_word(struct builder *b, struct pointer at);
void store_word(struct builder *b, struct pointer at, struct operand value);
void sync_threads(struct builder *b);

/* `uniform`: the predicate is the same in all lanes of a warp. */
struct region begin_if(struct builder *b, struct operand predicate, bool uniform);
struct region begin_if_thread(struct builder *b, uint32_t thread);
void end_if(struct builder *b, struct region region);
struct region begin_loop(struct builder *b, uint32_t iterations);
void end_loop(struct builder *b, struct region region);
/* Makes a function that sees only its parameters and shared variables. `arguments` are replaced by the parameters. */
struct region begin_function(struct builder *b, struct operand arguments[MAX_OPERANDS]);
/* Calls it, with the original arguments. `result` may be NONE. */
struct operand end_function(struct builder *b, struct region region, struct operand result);

#endif
