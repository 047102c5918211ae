#include "preload/cache/portable.h"

#include <string.h>

enum { MOST_ENTRY_BYTES = 256 << 10, MOST_RANGES = 4096, ORDINAL_SHIFT = 48 };
enum { VARIABLE_IS_MANAGED = 'm', VARIABLE_IS_PLAIN = 'p' };

/* Only this build reads what it has written, so structures are stored as they are. */
struct entry_head {
    struct digest key;
    uint64_t pattern_bytes, reason_bytes;
    struct rehearsal rehearsal; /* with no pointer: the pattern, the reason and its lists follow */
};

/* ---- Keys ---- */

static bool add_place(const struct question *question, uint64_t address, struct arena *arena, struct portable_key *key)
{
    struct allocation found;
    size_t ordinal = 0;
    if (!question->device->find(question->device->context, address, &found) || found.freed)
        return false;
    while (ordinal < key->allocations.count && key->allocations.at[ordinal].base != found.base)
        ordinal++;
    if (ordinal == key->allocations.count)
        *LIST_PUSH(arena, key->allocations) = found;
    DIGEST_ADD_NUMBERS(&key->digest, ordinal, address - found.base, found.size_bytes, found.base & POINTER_LOW_BITS,
                       found.written != NULL, found.outside_writers);
    return true;
}

static bool add_map(const struct question *question, const uint8_t *opaque, struct arena *arena,
                    struct portable_key *key)
{
    const struct device_view *device = question->device;
    struct tensor_map map;
    uint8_t packed[TENSOR_MAP_BYTES];
    if (!(tensor_map_unpack(opaque, &map) || device->tensor_map(device->context, opaque, &map)) ||
        !add_place(question, map.address, arena, key))
        return false;
    map.address = 0;
    tensor_map_pack(&map, packed);
    digest_add(&key->digest, packed, sizeof packed);
    return true;
}

/* Takes the argument that starts at `offset`, and returns its size; 0 if it cannot be described. */
static size_t add_argument(const struct question *question, struct span uses, size_t offset, struct arena *arena,
                           struct portable_key *key)
{
    const uint8_t *bytes = question->launch->arguments + offset, use = uses.at[offset];
    uint64_t pointer;
    size_t size_bytes = 1;
    while (offset + size_bytes < uses.size_bytes && uses.at[offset + size_bytes] == use)
        size_bytes++;
    if (use == ARGUMENT_VALUE)
        digest_add(&key->digest, bytes, size_bytes);
    if (use == ARGUMENT_VALUE || use == ARGUMENT_UNUSED)
        return size_bytes;
    if (use == ARGUMENT_MAP)
        return size_bytes >= TENSOR_MAP_BYTES && add_map(question, bytes, arena, key) ? TENSOR_MAP_BYTES : 0;
    if (size_bytes < sizeof pointer)
        return 0;
    memcpy(&pointer, bytes, sizeof pointer);
    return add_place(question, pointer, arena, key) ? sizeof pointer : 0;
}

/* Each is a letter for its kind, and its name with a NUL. */
static bool add_variables(const struct question *question, struct span names, struct arena *arena,
                          struct portable_key *key)
{
    const struct device_view *device = question->device;
    for (const uint8_t *at = names.at, *end = at + names.size_bytes, *last; at < end; at = last + 1) {
        const struct ptx_variable variable = {.name = (const char *)at + 1, .is_managed = *at == VARIABLE_IS_MANAGED};
        uint64_t address;
        if (!(last = memchr(at + 1, '\0', (size_t)(end - at) - 1)))
            return false;
        const bool exists = device->variable(device->context, &variable, &address);
        DIGEST_ADD_NUMBERS(&key->digest, exists);
        if (exists && !add_place(question, address, arena, key))
            return false;
    }
    return true;
}

bool portable_key(const struct question *question, struct span pattern, struct arena *arena, struct portable_key *key)
{
    const struct launch *launch = question->launch;
    const struct rehearsal_options *options = question->options;
    const struct span uses = {pattern.at, kernel_body(question->kernel)->param_bytes};
    *key = (struct portable_key){0};
    if (pattern.size_bytes < uses.size_bytes)
        return false;
    digest_add(&key->digest, pattern.at, pattern.size_bytes);
    for (unsigned axis = 0; axis < 3; axis++)
        DIGEST_ADD_NUMBERS(&key->digest, launch->grid[axis], launch->block[axis], launch->cluster[axis]);
    DIGEST_ADD_NUMBERS(&key->digest, launch->dynamic_shared_bytes, launch->cooperative, launch->explicit_cluster,
                       launch->sm_count, launch->registers, launch->resident_blocks);
    DIGEST_ADD_NUMBERS(&key->digest, options->blocks, options->budget_steps, options->pedantic, options->disabled_rules,
                       options->expects_to_exceed, options->may_probe);
    for (size_t offset = 0, taken; offset < uses.size_bytes; offset += taken)
        if (!(taken = add_argument(question, uses, offset, arena, key)))
            return false;
    return add_variables(question, (struct span){pattern.at + uses.size_bytes, pattern.size_bytes - uses.size_bytes},
                         arena, key);
}

/* ---- Addresses ---- */

/* False if the bytes lie in none of the allocations. */
static bool make_relative(const struct portable_key *key, uint64_t *address, uint64_t size_bytes)
{
    for (size_t ordinal = 0; ordinal < key->allocations.count; ordinal++) {
        const struct allocation *allocation = &key->allocations.at[ordinal];
        const uint64_t offset = *address - allocation->base;
        if (offset < allocation->size_bytes && size_bytes <= allocation->size_bytes - offset) {
            *address = (uint64_t)ordinal << ORDINAL_SHIFT | offset;
            return true;
        }
    }
    return false;
}

/* Returns its allocation, or NULL. */
static const struct allocation *make_absolute(const struct portable_key *key, uint64_t *address)
{
    const uint64_t ordinal = *address >> ORDINAL_SHIFT;
    if (ordinal >= key->allocations.count)
        return NULL;
    *address += key->allocations.at[ordinal].base - (ordinal << ORDINAL_SHIFT);
    return &key->allocations.at[ordinal];
}

/* ---- Packing ---- */

struct packer {
    struct arena *arena;
    struct portable_key key;
    uint8_t *bytes; /* the head is filled in last */
    size_t size_bytes, capacity;
};

static void put(struct packer *packer, const void *bytes, size_t size_bytes)
{
    if (packer->size_bytes + size_bytes > packer->capacity) {
        uint8_t *larger = arena_array(packer->arena, packer->capacity = 2 * (packer->size_bytes + size_bytes), 1);
        packer->bytes = packer->bytes ? memcpy(larger, packer->bytes, packer->size_bytes) : larger;
    }
    if (size_bytes)
        memcpy(packer->bytes + packer->size_bytes, bytes, size_bytes);
    packer->size_bytes += size_bytes;
}

/* A range may have been joined from neighbours in several allocations. Returns how many it becomes. */
static size_t put_range(struct packer *packer, struct strided range)
{
    size_t count = 0;
    if (make_relative(&packer->key, &range.address, strided_end(range) - range.address)) {
        put(packer, &range, sizeof range);
        return 1;
    }
    if (range.rows > MOST_RANGES)
        return range.rows;
    for (uint64_t row = 0, start = range.address; row < range.rows; row++, start += range.pitch_bytes)
        for (size_t i = 0; i < packer->key.allocations.count; i++) {
            const struct allocation *allocation = &packer->key.allocations.at[i];
            const uint64_t lowest = start > allocation->base ? start : allocation->base,
                           own_end = allocation->base + allocation->size_bytes;
            const uint64_t end = start + range.size_bytes < own_end ? start + range.size_bytes : own_end;
            count += lowest < end ? put_range(packer, (struct strided){lowest, end - lowest, 1, 0}) : 0;
        }
    return count;
}

static bool put_lists(struct packer *packer, const struct rehearsal *rehearsal, struct rehearsal *stored)
{
    put(packer, rehearsal->pointers, rehearsal->pointer_count * sizeof *rehearsal->pointers);
    for (size_t i = 0; i < rehearsal->pinned_count; i++) {
        uint64_t pin[] = {rehearsal->pinned[i].base, rehearsal->pinned[i].is_written};
        if (!make_relative(&packer->key, pin, rehearsal->pinned[i].size_bytes))
            return false;
        put(packer, pin, sizeof pin);
    }
    for (enum touch touch = 0; touch < TOUCHED_KINDS; touch++) {
        size_t count = 0;
        for (size_t i = 0; i < rehearsal->touched[touch].count; i++)
            if ((count += put_range(packer, rehearsal->touched[touch].at[i])) > MOST_RANGES)
                return false;
        stored->touched[touch] = (struct byte_set){.count = count};
    }
    for (size_t i = 0; i < rehearsal->data_count; i++) {
        uint64_t range[] = {rehearsal->data[i].address, rehearsal->data[i].size_bytes};
        if (!make_relative(&packer->key, range, range[1]) || packer->size_bytes > MOST_ENTRY_BYTES)
            return false;
        put(packer, range, sizeof range);
        put(packer, rehearsal->data[i].bytes, range[1]);
    }
    return packer->size_bytes <= MOST_ENTRY_BYTES;
}

/* A finding's text names addresses and sources. Other gaps than a spent budget may be gone in another run. */
static bool is_portable(const struct rehearsal *rehearsal)
{
    return rehearsal->argument_use && !rehearsal->finding_count && (!rehearsal->reason || rehearsal->exceeded_budget) &&
           !rehearsal->rests_on_addresses && !rehearsal->read_unwritten &&
           (!rehearsal->read_device_data || rehearsal->data);
}

/* Field by field, so that equal verdicts are equal bytes. */
static void copy_scalars(struct rehearsal *to, const struct rehearsal *from)
{
    to->verdict = from->verdict;
    to->blocks_covered = from->blocks_covered;
    to->blocks_rehearsed = from->blocks_rehearsed;
    to->is_whole = from->is_whole;
    to->exceeded_budget = from->exceeded_budget;
    to->touched_is_inexact = from->touched_is_inexact;
    to->waits_for_flags = from->waits_for_flags;
    to->triggers_first = from->triggers_first;
    to->raises_flags = from->raises_flags;
    to->needs_probe = from->needs_probe;
    to->read_device_data = from->read_device_data;
    to->data_count = from->data_count;
    to->pointer_count = from->pointer_count;
    to->pinned_count = from->pinned_count;
}

struct span portable_pack(const struct question *question, const struct rehearsal *rehearsal, struct arena *arena)
{
    struct packer packer = {.arena = arena};
    struct entry_head head;
    if (!is_portable(rehearsal))
        return (struct span){0};
    memset(&head, 0, sizeof head);
    head.reason_bytes = rehearsal->reason ? strlen(rehearsal->reason) + 1 : 0;

    put(&packer, &head, sizeof head);
    put(&packer, rehearsal->argument_use, kernel_body(question->kernel)->param_bytes);
    for (size_t i = 0; i < rehearsal->variable_count; i++) {
        const struct ptx_variable *variable = rehearsal->variables[i];
        put(&packer, &(char){variable->is_managed ? VARIABLE_IS_MANAGED : VARIABLE_IS_PLAIN}, 1);
        put(&packer, variable->name, strlen(variable->name) + 1);
    }
    head.pattern_bytes = packer.size_bytes - sizeof head;
    if (!portable_key(question, (struct span){packer.bytes + sizeof head, head.pattern_bytes}, arena, &packer.key))
        return (struct span){0};
    head.key = packer.key.digest;
    copy_scalars(&head.rehearsal, rehearsal);

    put(&packer, rehearsal->reason, head.reason_bytes);
    if (!put_lists(&packer, rehearsal, &head.rehearsal))
        return (struct span){0};
    return (struct span){memcpy(packer.bytes, &head, sizeof head), packer.size_bytes};
}

/* ---- Unpacking ---- */

bool portable_head(struct span entry, struct span *pattern, struct digest *key)
{
    struct entry_head head;
    if (!span_read(entry, 0, &head, sizeof head) || !span_holds(entry, sizeof head, head.pattern_bytes))
        return false;
    *pattern = (struct span){entry.at + sizeof head, head.pattern_bytes};
    *key = head.key;
    return true;
}

struct unpacker {
    const struct question *question;
    struct portable_key *key;
    struct arena *arena;
    struct span left;
};

/* A copy of the next items, or NULL. */
static void *take(struct unpacker *unpacker, uint64_t count, size_t size_bytes)
{
    if (count > unpacker->left.size_bytes / size_bytes)
        return NULL;
    void *copy = arena_array(unpacker->arena, count + 1, size_bytes);
    memcpy(copy, unpacker->left.at, count * size_bytes);
    unpacker->left =
        (struct span){unpacker->left.at + count * size_bytes, unpacker->left.size_bytes - count * size_bytes};
    return copy;
}

static bool take_pins(struct unpacker *unpacker, struct rehearsal *rehearsal)
{
    uint64_t(*pins)[2] = take(unpacker, rehearsal->pinned_count, sizeof *pins);
    struct allocation *pinned =
        pins ? ARENA_NEW(unpacker->arena, struct allocation, rehearsal->pinned_count + 1) : NULL;
    for (size_t i = 0; pins && i < rehearsal->pinned_count; i++) {
        const struct allocation *allocation = make_absolute(unpacker->key, pins[i]);
        if (!allocation)
            return false;
        pinned[i] = *allocation;
        pinned[i].is_written = pins[i][1];
    }
    return (rehearsal->pinned = pinned) != NULL;
}

static bool is_all_written(const struct allocation *allocation, struct strided range)
{
    for (uint64_t row = 0, start = range.address - allocation->base; allocation->written && row < range.rows;
         row++, start += range.pitch_bytes)
        if (written_find(allocation->written, start, start + range.size_bytes, false) < start + range.size_bytes)
            return false;
    return true;
}

static bool take_touched(struct unpacker *unpacker, enum touch touch, struct byte_set *set)
{
    struct strided *ranges = take(unpacker, set->count, sizeof *ranges);
    for (size_t i = 0; ranges && i < set->count; i++) {
        const struct allocation *allocation = make_absolute(unpacker->key, &ranges[i].address);
        if (!allocation || (touch == TOUCH_EXPOSED && !is_all_written(allocation, ranges[i])))
            return false;
    }
    return (set->at = ranges) != NULL;
}

static bool device_holds(struct unpacker *unpacker, struct data_range range)
{
    const struct device_view *device = unpacker->question->device;
    struct data_range *last = &unpacker->key->last_read;
    if (last->address != range.address || last->size_bytes != range.size_bytes) {
        uint8_t *now = arena_array(unpacker->arena, range.size_bytes, 1);
        *last = (struct data_range){range.address, range.size_bytes,
                                    device->read(device->context, range.address, now, range.size_bytes) ? now : NULL};
    }
    return last->bytes && memcmp(last->bytes, range.bytes, range.size_bytes) == 0;
}

static bool take_data(struct unpacker *unpacker, struct rehearsal *rehearsal)
{

    LIST(struct data_range) ranges = {0};
    while (ranges.count < rehearsal->data_count) {
        uint64_t *range = take(unpacker, 2, sizeof *range);
        const uint8_t *bytes = range ? take(unpacker, range[1], 1) : NULL;

        if (!bytes || !make_absolute(unpacker->key, range) ||
            !device_holds(unpacker, (struct data_range){range[0], range[1], bytes}))
            return false;
        *LIST_PUSH(unpacker->arena, ranges) = (struct data_range){range[0], range[1], bytes};
    }
    rehearsal->data = ranges.at;
    return true;
}

bool portable_unpack(const struct question *question, struct portable_key *key, struct span entry, struct arena *arena,
                     struct rehearsal *rehearsal)
{
    struct unpacker unpacker = {question, key, arena, entry};
    const struct entry_head *head = take(&unpacker, 1, sizeof *head);
    if (!head)
        return false;
    *rehearsal = head->rehearsal;

    rehearsal->argument_use = take(&unpacker, head->pattern_bytes, 1);
    const char *reason = take(&unpacker, head->reason_bytes, 1);
    rehearsal->reason = head->reason_bytes ? reason : NULL;
    rehearsal->pointers = take(&unpacker, rehearsal->pointer_count, sizeof *rehearsal->pointers);
    bool holds = rehearsal->argument_use && reason && rehearsal->pointers && take_pins(&unpacker, rehearsal);
    for (enum touch touch = 0; touch < TOUCHED_KINDS; touch++)
        holds = holds && take_touched(&unpacker, touch, &rehearsal->touched[touch]);
    return holds && take_data(&unpacker, rehearsal);
}
