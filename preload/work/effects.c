#include "preload/work/effects.h"

#include "base/table.h"
#include "preload/state/memory/unwritten.h"

#include <stdlib.h>

static bool reach_holds(const struct reach *reach, struct strided bytes)
{
    return bytes.address >= reach->pointer + (uint64_t)reach->use.lowest &&
           strided_end(bytes) <= reach->pointer + (uint64_t)reach->use.end;
}

/* Pointers whose spans overlap keep their distance, so any reach that holds the bytes will do. */
static bool place_bytes(struct effects *effects, const struct rehearsal *rehearsal)
{
    size_t count = 0;
    for (enum touch touch = 0; touch < TOUCHED_KINDS; touch++)
        count += rehearsal->touched[touch].count;
    if (count && !(effects->placed = ARENA_NEW(&effects->arena, struct placed_bytes, count)))
        return false;
    for (enum touch touch = 0; touch < TOUCHED_KINDS; touch++)
        for (size_t i = 0; i < rehearsal->touched[touch].count; i++) {
            struct placed_bytes *placed = &effects->placed[effects->placed_count++];
            *placed = (struct placed_bytes){rehearsal->touched[touch].at[i], .touch = touch};
            for (size_t r = 0; r < effects->reach_count && !placed->reach; r++)
                if (reach_holds(&effects->reaches[r], placed->bytes))
                    placed->reach = &effects->reaches[r];
            effects->is_rigid |= !placed->reach;
        }
    return true;
}

static void keep_data(struct effects *effects, const struct rehearsal *rehearsal)
{
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < rehearsal->data_count; i++)
        total_bytes += rehearsal->data[i].size_bytes;
    struct data_range *kept = total_bytes && total_bytes <= MUCH_DATA_BYTES
                                  ? arena_copy(&effects->arena, rehearsal->data, rehearsal->data_count * sizeof *kept)
                                  : NULL;
    for (effects->data = kept; kept && effects->data_count < rehearsal->data_count; effects->data_count++, kept++)
        if (!(kept->bytes = arena_copy(&effects->arena, kept->bytes, kept->size_bytes)))
            break;
}

struct effects *effects_create(const struct function *function, const struct launch_shape *shape,
                               const struct rehearsal *rehearsal, const uint64_t *arguments)
{
    static _Atomic uint64_t last_serial;
    const size_t count = rehearsal->pointer_count + rehearsal->pinned_count;
    struct effects *effects = rehearsal->is_whole && rehearsal->argument_use && !rehearsal->touched_is_inexact
                                  ? malloc(sizeof *effects + count * sizeof *effects->reaches)
                                  : NULL;
    if (!effects)
        return NULL;

    *effects = (struct effects){.references = 1,
                                .serial = hash_mix(0, ++last_serial),
                                .function_serial = function->serial,
                                .argument_bytes = function->argument_bytes,
                                .shape = *shape,
                                .waits_for_flags = rehearsal->waits_for_flags,
                                .triggers_first = rehearsal->triggers_first,
                                .raises_flags = rehearsal->raises_flags,
                                .read_unwritten = rehearsal->read_unwritten,
                                .pointer_count = rehearsal->pointer_count,
                                .reach_count = count};
    struct reach *reach = effects->reaches;
    for (const struct pointer_use *use = rehearsal->pointers; use < rehearsal->pointers + rehearsal->pointer_count;
         use++)
        *reach++ = (struct reach){*use, argument_pointer(arguments, use->argument_offset)};
    for (const struct allocation *pinned = rehearsal->pinned; pinned < rehearsal->pinned + rehearsal->pinned_count;
         pinned++)
        *reach++ = (struct reach){{.end = (int64_t)pinned->size_bytes,
                                   .written_end = pinned->is_written ? (int64_t)pinned->size_bytes : 0,
                                   .is_read = true,
                                   .is_detailed = pinned->written != NULL},
                                  pinned->base};
    keep_data(effects, rehearsal);
    if (place_bytes(effects, rehearsal))
        return effects;
    effects_release(effects);
    return NULL;
}

struct effects *effects_retain(struct effects *effects)
{
    if (effects)
        effects->references++;
    return effects;
}

void effects_release(struct effects *effects)
{
    if (!effects || --effects->references)
        return;
    arena_release(&effects->arena);

    free(effects);
}

size_t effects_held_bytes(const struct effects *effects)
{
    return effects ? sizeof *effects + effects->reach_count * sizeof *effects->reaches + effects->arena.held_bytes : 0;
}

static struct strided bytes_now(const struct effects *effects, const struct placed_bytes *placed,
                                const uint64_t *arguments)
{
    struct strided bytes = placed->bytes;
    if (placed->reach)
        bytes.address += reach_pointer(effects, placed->reach, arguments) - placed->reach->pointer;
    return bytes;
}

bool effects_fit(const struct effects *effects, const uint64_t *arguments)
{
    if (!effects || effects->read_unwritten || !unwritten_anywhere())
        return true;
    for (const struct reach *reach = effects->reaches; reach < effects->reaches + effects->reach_count; reach++) {
        const uint64_t pointer = reach_pointer(effects, reach, arguments);
        const struct strided span = {pointer + (uint64_t)reach->use.lowest,
                                     (uint64_t)(reach->use.end - reach->use.lowest), 1, 0};
        if ((!reach->use.is_detailed && unwritten_within(span)) || (effects->is_rigid && pointer != reach->pointer))
            return false;
    }
    for (const struct placed_bytes *placed = effects->placed; placed < effects->placed + effects->placed_count;
         placed++)
        if (placed->touch == TOUCH_EXPOSED && unwritten_within(bytes_now(effects, placed, arguments)))
            return false;
    return true;
}

/* To mark its writes and then its moves would count as a change, after which a verdict like this one is stale. */
static bool only_moves_again(const struct effects *effects, const uint64_t *arguments)
{
    uint64_t moved_bytes = 0, unwritten_moved = 0, unwritten_stored = 0;
    for (const struct placed_bytes *placed = effects->placed; placed < effects->placed + effects->placed_count;
         placed++) {
        if (placed->touch == TOUCH_MOVED)
            moved_bytes += placed->bytes.rows * placed->bytes.size_bytes;
        if (placed->touch != TOUCH_EXPOSED)
            *(placed->touch == TOUCH_MOVED ? &unwritten_moved : &unwritten_stored) +=
                unwritten_count(bytes_now(effects, placed, arguments));
    }
    return unwritten_moved == moved_bytes && unwritten_stored == moved_bytes;
}

void effects_write(const struct effects *effects, const uint64_t *arguments)
{
    if (!effects->placed_count || !unwritten_anywhere())
        return;
    process_lock();
    const size_t count = effects->read_unwritten && only_moves_again(effects, arguments) ? 0 : effects->placed_count;
    for (const struct placed_bytes *placed = effects->placed; placed < effects->placed + count; placed++)
        if (placed->touch == TOUCH_MOVED)
            unwritten_mark_moved(bytes_now(effects, placed, arguments));
        else if (placed->touch != TOUCH_EXPOSED)
            unwritten_mark_written(bytes_now(effects, placed, arguments));
    process_unlock();
}
