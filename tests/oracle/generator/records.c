/* Records of four words in shared memory, of which the second is never written: padding, or a forgotten column. */
#include "tests/oracle/generator/parts.h"

enum { HOLE_USED = 1, COLUMN_READ, NEVER };
enum { RECORD_WORDS = 4, RECORD_BYTES = 4 * RECORD_WORDS, HOLE = 1 };

static const char *const faults[] = {NULL, "the padding is computed with", "the unwritten column is read alone"};

static void copy_out(struct builder *b, const struct operand words[RECORD_WORDS])
{
    const uint32_t copies = new_output(b, b->blocks * b->threads * RECORD_BYTES);
    b->program->objects.at[copies].scratch = true;
    const struct pointer start = address_of(b, copies), own = element_at(b, start, thread_in_grid(b), RECORD_BYTES);
    EMIT(b, .op = OP_STORE, .at = own, .in = {words[0], words[1], words[2], words[3]}, .elements = RECORD_WORDS);
}

static void build(struct builder *b)
{
    const struct pointer records = route_any_pointer(b, new_tile(b, b->threads * RECORD_BYTES));
    const struct pointer own = element_at(b, records, b->here.thread, RECORD_BYTES);
    const struct group_barrier barrier = barrier_new(b, false);
    const struct operand value = produce(b);
    store_word(b, own, value);
    EMIT(b, .op = OP_STORE, .at = element_at(b, own, constant(2), 4), .in = {value, b->here.thread}, .elements = 2);
    barrier_unless(b, &barrier, NEVER);

    const struct pointer theirs = element_at(b, records, other_thread(b, false), RECORD_BYTES);
    if (b->fault == COLUMN_READ) {
        consume(b, load_word(b, element_at(b, theirs, constant(HOLE), 4)));
        return;
    }
    struct statement load = {.op = OP_LOAD, .at = theirs, .elements = RECORD_WORDS};
    for (uint32_t i = 0; i < RECORD_WORDS; i++)
        load.out[i] = fresh_register(b, OPERAND_WORD);
    append(b, load);
    if (!b->fault && one_in(b, 2))
        copy_out(b, load.out);
    consume(b, binary(b, OP_ADD, load.out[0], load.out[b->fault == HOLE_USED ? HOLE : 2]));
}

const struct part_kind part_records = {"records", build, FAULTS(faults)};
