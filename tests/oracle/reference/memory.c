/* Objects and their bounds; loads, stores and atomics. */
#include <assert.h>
#include <string.h>

#include "tests/oracle/reference/state.h"

/* A pointer is its object's number, from 1, above an offset that starts half-way so that it can go below the object. */
enum { OFFSET_BITS = 22, OFFSET_BIAS = 1 << (OFFSET_BITS - 1) };

uint64_t pointer_to(uint32_t object)
{
    return (object + 1) << OFFSET_BITS | OFFSET_BIAS;
}

static void memory_create(struct machine *m, struct memory *memory, const struct object *object)
{
    memory->object = object;
    memory->contents = arena_array(m->arena, object->size_bytes, 1);
    memory->bytes = ARENA_NEW(m->arena, struct byte, object->size_bytes);
    for (uint32_t i = 0; i < object->size_bytes; i++)
        memory->contents[i] = object->initial ? object->initial[i] : (uint8_t)draw_bits(&m->random);
    if (object->holds_pointer)
        memcpy(memory->contents, &(uint64_t){pointer_to(object->pointee)}, sizeof(uint64_t));
}

struct memory *memory_of(struct machine *m, const struct thread *t, uint32_t index)
{
    const struct object *object = &m->program->objects.at[index];
    const bool shared = object->space == SPACE_SHARED, local = object->space == SPACE_LOCAL;
    if (!m->memories[index])
        m->memories[index] = ARENA_NEW(m->arena, struct memory,
                                       shared  ? program_blocks(m->program)
                                       : local ? m->thread_count
                                               : 1);
    struct memory *memory = &m->memories[index][shared ? t->block : local ? t->id : 0];
    if (!memory->object)
        memory_create(m, memory, object);
    return memory;
}

struct place place_of(struct machine *m, struct thread *t, struct pointer pointer, uint32_t size_bytes, uint32_t align)
{
    const struct value base = value_of(t, pointer.base);
    const uint32_t address = (uint32_t)base.bits + (uint32_t)pointer.offset, index = (address >> OFFSET_BITS) - 1;
    const int32_t offset = (int32_t)(address & ((1 << OFFSET_BITS) - 1)) - OFFSET_BIAS;
    const uint32_t line = line_of(m, current(m, t));
    assert(index < m->program->objects.count);
    const struct object *object = &m->program->objects.at[index];
    assert(pointer.space == SPACE_GENERIC || pointer.space == object->space);

    reference_use(m, base.taint, USE_FULL);
    if (address % align)
        fault_add(m, (struct fault){BREACH_MISALIGNED, 0, line, 0, DEMAND_ERROR});
    if (offset >= 0 && (uint32_t)offset + size_bytes <= object->size_bytes)
        return (struct place){memory_of(m, t, index), (uint32_t)offset};
    assert(object->space != SPACE_LOCAL);
    const unsigned breach = object->space == SPACE_SHARED ? BREACH_SHARED_BOUNDS : BREACH_GLOBAL_BOUNDS;
    /* On a GPU it lands in whatever is next to the object, which may be unwritten. */
    fault_add(m, (struct fault){breach, BREACH_SHARED_UNINITIALIZED, line, 0, DEMAND_ERROR});
    return (struct place){0};
}

uint64_t place_peek(struct place place, uint32_t size_bytes)
{
    uint64_t bits = 0;
    if (place.memory)
        memcpy(&bits, place.memory->contents + place.offset, size_bytes);
    return bits;
}

taint taint_of_loaded(struct machine *m, const struct access *read)
{
    const struct byte *bytes = &read->memory->bytes[read->offset];
    taint all = read->taint;
    for (uint32_t i = 0; i < read->size_bytes; i++)
        if (i == 0 || bytes[i].taint != bytes[i - 1].taint)
            all = taint_gathered(m, all, bytes[i].taint);
    return all;
}

/* Records an access, and takes its part in synchronisation. */
static struct access *perform(struct machine *m, struct thread *t, struct place place, bool reads, const uint64_t *bits)
{
    const struct statement *s = current(m, t);
    const struct history *latest = place.memory->bytes[place.offset].writes;
    struct access *access = access_new(m, t, place, s->element_bytes);
    access->reads = reads;
    access->writes = bits != NULL;
    access->written = bits ? *bits : 0;
    access_record(m, t, access);
    if (s->order != ORDER_WEAK)
        order_strong_access(m, t, access, latest ? latest->access : NULL);
    return access;
}

static void write_value(struct machine *m, const struct access *write, taint from)
{
    memcpy(write->memory->contents + write->offset, &write->written, write->size_bytes);
    for (uint32_t i = 0; i < write->size_bytes; i++)
        write->memory->bytes[write->offset + i].taint = from;
    if (write->space == SPACE_GLOBAL)
        reference_use(m, from, USE_COPIED_OUT);
}

static struct place place_of_access(struct machine *m, struct thread *t)
{
    const struct statement *s = current(m, t);
    return place_of(m, t, s->at, s->element_bytes * s->elements, s->element_bytes * s->elements);
}

/* Only the last try of a spin is recorded: a schedule in which the thread comes late has no other. */
static bool must_spin(const struct thread *t, const struct statement *s, struct place place)
{
    return s->until.kind && place_peek(place, s->element_bytes) != value_of(t, s->until).bits;
}

static void give_result(struct machine *m, struct thread *t, uint32_t element, struct value value)
{
    const struct statement *s = current(m, t);
    assign(t, s->out[element], value);
    if (s->until.kind)
        reference_use(m, taint_gathered(m, value.taint, value_of(t, s->until).taint), USE_FULL);
}

bool step_load(struct machine *m, struct thread *t)
{
    const struct statement *s = current(m, t);
    struct place place = place_of_access(m, t);
    if (must_spin(t, s, place))
        return false;
    for (uint32_t i = 0; i < s->elements; i++, place.offset += s->element_bytes) {
        const taint from = place.memory ? taint_of_loaded(m, perform(m, t, place, true, NULL)) : 0;
        give_result(m, t, i, (struct value){place_peek(place, s->element_bytes), from});
    }
    return true;
}

void step_store(struct machine *m, struct thread *t)
{
    const struct statement *s = current(m, t);
    struct place place = place_of_access(m, t);
    for (uint32_t i = 0; place.memory && i < s->elements; i++, place.offset += s->element_bytes) {
        const struct value value = value_of(t, s->in[i]);
        write_value(m, perform(m, t, place, false, &value.bits), value.taint);
    }
}

bool step_atomic(struct machine *m, struct thread *t)
{
    const struct statement *s = current(m, t);
    const struct place place = place_of_access(m, t);
    if (must_spin(t, s, place))
        return false;
    if (!place.memory) {
        give_result(m, t, 0, (struct value){0});
        return true;
    }
    /* A compare-and-swap loop ends the same whatever its first guess, so that is no use of the guess. */
    const struct value operand = value_of(t, s->in[s->op == OP_ATOMIC_CAS || s->op == OP_CAS_LOOP]);
    const struct value compare = s->op == OP_ATOMIC_CAS ? value_of(t, s->in[0]) : (struct value){0};
    const bool adds = s->op == OP_ATOMIC_ADD || s->op == OP_CAS_LOOP;
    const uint64_t old = place_peek(place, s->element_bytes), new = (uint32_t)(operand.bits + (adds ? old : 0));
    const bool writes = s->op != OP_ATOMIC_CAS || old == compare.bits;

    const struct access *access = perform(m, t, place, true, writes ? &new : NULL);
    const taint loaded = taint_of_loaded(m, access), given = taint_computed(m, operand.taint, compare.taint);
    reference_use(m, given, access->space == SPACE_GLOBAL ? USE_FULL : USE_PASSED_ON);
    if (writes)
        write_value(m, access, s->op == OP_ATOMIC_EXCH ? given : taint_computed(m, loaded, given));
    if (s->op == OP_CAS_LOOP)
        reference_use(m, loaded, USE_FULL);
    give_result(m, t, 0, (struct value){old, loaded});
    return true;
}
