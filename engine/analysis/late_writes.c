#include "engine/analysis/late_writes.h"

enum { MAX_LATE_WRITES = 1000000 };

struct late_list {
    struct late_write *first, *last;
    struct late_write *due; /* in the pass of this number */
    uint32_t pass_number;
};

static uint64_t key_of(const struct address_space *space, uint32_t address, uint32_t reader)
{
    return (uint64_t)space->rank << 48 | (uint64_t)reader << 24 | address / GROUP_BYTES;
}

void late_writes_note(struct late_writes *writes, const struct address_space *space, const struct actor *writer,
                      const struct conflict *conflict)
{
    struct cluster_record *cluster = space->cluster;
    struct arena *notes = cluster->group->notes;
    uint64_t key = key_of(space, conflict->address, conflict->earlier.agent);
    struct late_list *list = table_get(&writes->lists, key);
    uint32_t known = actor_knowledge(writer, conflict->earlier.agent);
    /* Lanes of one instruction share a note, unless this one knows less of the reader. */
    if (list && list->last->serial == cluster->write_serial && list->last->address == conflict->address &&
        list->last->floor <= known)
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
                                .serial = cluster->write_serial,
                                .concurrent = conflict->concurrent,
                                .floor = known,
                                .least_floor = UINT32_MAX,
                                .earlier = list->last};
    *(list->last ? &list->last->later : &list->first) = late;
    list->last = late;
    for (uint32_t floor = late->floor; late && late->least_floor > floor; late = late->earlier)
        late->least_floor = floor;
}

struct late_write *late_writes_from_now(const struct late_writes *writes, const struct address_space *space,
                                        uint32_t address, uint32_t reader)
{
    struct late_list *list = table_get(&writes->lists, key_of(space, address, reader));
    if (!list)
        return NULL;
    if (list->pass_number != space->cluster->group->pass_number)
        list->due = list->first;
    list->pass_number = space->cluster->group->pass_number;
    while (list->due && list->due->serial < space->cluster->write_serial)
        list->due = list->due->later;
    return list->due;
}

void late_writes_fill(struct late_writes *writes, const struct address_space *space, const struct actor *writer,
                      const struct conflict *conflict)
{
    const struct cluster_record *cluster = space->cluster;
    struct late_write *late = late_writes_from_now(writes, space, conflict->address, conflict->earlier.agent);
    for (; late && late->serial == cluster->write_serial; late = late->later) {
        if (late->address != conflict->address || late->write.site != writer->stamp.site)
            continue;
        if (late->filled_in_pass == cluster->group->pass) {
            late->varies |= contents_compare(&space->shadow, &late->contents, conflict->contents, late->address,
                                             late->size_bytes, false) == DIFFERENT;
            continue;
        }
        late->filled_in_pass = cluster->group->pass;
        late->contents = *conflict->contents;
        late->varies = conflict->role == ROLE_ATOMIC;
    }
}
