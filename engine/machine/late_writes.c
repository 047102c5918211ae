#include "engine/machine/late_writes.h"

enum { MAX_LATE_WRITES = 1000000 };

struct late_list {
    struct late_write *first, *last;
    struct late_write *due; /* in `pass` */
    enum pass pass;
};

static uint64_t key_of(const struct cta *cta, uint32_t address, uint32_t reader)
{
    return (uint64_t)cta->rank << 48 | (uint64_t)reader << 24 | address / LATE_GROUP_BYTES;
}

void late_writes_note(struct late_writes *writes, const struct cta *cta, const struct actor *writer,
                      const struct conflict *conflict)
{
    struct unit *unit = cta->unit;
    struct arena *notes = unit->group->notes;
    uint64_t key = key_of(cta, conflict->address, conflict->earlier.agent);
    struct late_list *list = table_get(&writes->lists, key);
    if (list && list->last->serial == unit->write_serial && list->last->address == conflict->address)
        return;
    if (writes->count == MAX_LATE_WRITES) {
        writes->overflowed = true;
        return;
    }
    writes->count++;
    if (!list)
        table_put(&writes->lists, notes, key, list = ARENA_NEW(notes, struct late_list, 1));
    struct late_write *late = ARENA_NEW(notes, struct late_write, 1);
    *late = (struct late_write){.write = writer->stamp,
                                .address = conflict->address,
                                .size_bytes = conflict->size_bytes,
                                .serial = unit->write_serial,
                                .floor = actor_knowledge(writer, conflict->earlier.agent),
                                .least_floor = UINT32_MAX,
                                .earlier = list->last};
    *(list->last ? &list->last->later : &list->first) = late;
    list->last = late;
    for (uint32_t floor = late->floor; late && late->least_floor > floor; late = late->earlier)
        late->least_floor = floor;
}

struct late_write *late_writes_from_now(const struct late_writes *writes, const struct cta *cta, uint32_t address,
                                        uint32_t reader)
{
    struct late_list *list = table_get(&writes->lists, key_of(cta, address, reader));
    if (!list)
        return NULL;
    if (list->pass != cta->unit->group->pass)
        list->due = list->first;
    list->pass = cta->unit->group->pass;
    while (list->due && list->due->serial < cta->unit->write_serial)
        list->due = list->due->later;
    return list->due;
}
