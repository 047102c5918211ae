#include "preload/work/operation.h"

#include "base/table.h"
#include "preload/state/memory/allocations.h"

#include <limits.h>
#include <stdlib.h>

enum { SAMPLED_WORDS = 256 };

/* Walking the stack takes microseconds, so only a process's first operations keep theirs, and only near rivals. */
enum { MOST_STACKS = 4096, MOST_STACKS_ON_ONE_STREAM = 256 };

static _Atomic unsigned stacks, stacks_on_this_stream;

void operations_note_other_stream(void)
{
    stacks_on_this_stream = 0;
}

static struct operation *with_calls(struct operation *operation)
{
    if (stacks < MOST_STACKS && (stacks_on_this_stream < MOST_STACKS_ON_ONE_STREAM || operation->touches_host) &&
        (operation->calls = malloc(sizeof *operation->calls))) {
        stacks++;
        stacks_on_this_stream++;
        host_calls_capture(operation->calls);
    }
    return operation;
}

static struct operation *create(enum operation_kind kind, size_t bounds_count, size_t argument_bytes)
{
    struct operation *operation = malloc(sizeof *operation + bounds_count * sizeof(struct bounds) + argument_bytes);
    if (operation)
        *operation = (struct operation){.references = 1, .kind = kind};
    return operation;
}

struct operation *operation_of_kernel(struct effects *effects, const uint64_t *arguments)
{
    const size_t argument_bytes = effects->argument_bytes;
    struct operation *operation = create(OPERATION_KERNEL, effects->reach_count, argument_bytes);
    if (!operation)
        return NULL;
    operation->effects = effects_retain(effects);
    operation->record = effects->record;
    operation->identity = effects_identity(effects, arguments);
    operation->arguments = memcpy(operation->bounds + effects->reach_count, arguments, argument_bytes);
    process_lock();
    for (const struct reach *reach = effects->reaches; reach < effects->reaches + effects->reach_count; reach++) {
        const uint64_t pointer = reach_pointer(effects, reach, arguments);
        const struct pointer_use *use = &reach->use;
        const struct range *allocation = ranges_find(&allocations_live, pointer + (uint64_t)use->lowest);
        operation->touches_host |= allocation && allocation_is_hosts(allocation);
        operation->bounds[operation->bounds_count++] =
            (struct bounds){pointer + (uint64_t)use->lowest, pointer + (uint64_t)use->end,
                            pointer + (uint64_t)use->written_lowest, pointer + (uint64_t)use->written_end};
    }
    process_unlock();
    return with_calls(operation);
}

/* The driver is done with pageable memory when the call returns. */
static void add_side(struct operation *operation, struct transfer_side *side, bool is_written)
{
    struct range allocation;
    const bool is_known = side->address && allocations_find(side->address, &allocation) == LIVE;
    if (!is_known && side->type != CU_MEMORYTYPE_DEVICE)
        side->address = 0;
    if (!side->address)
        return;
    const uint64_t end = transfer_end(&operation->transfer, side);
    operation->touches_host |= is_known && allocation_is_hosts(&allocation);
    operation->reads_pinned = !is_written && is_known && allocation.kind == MEMORY_PINNED && end <= allocation.end;
    operation->bounds[operation->bounds_count++] =
        (struct bounds){side->address, end, side->address, is_written ? end : side->address};
}

struct operation *operation_of_transfer(enum operation_kind kind, const struct transfer *transfer)
{
    struct operation *operation = create(kind, 2, 0);
    uint64_t words[sizeof *transfer / sizeof(uint64_t)];
    if (!operation)
        return NULL;
    operation->transfer = *transfer;
    operation->identity = kind;
    memcpy(words, transfer, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        operation->identity = hash_mix(operation->identity, words[i]);
    add_side(operation, &operation->transfer.to, true);
    add_side(operation, &operation->transfer.from, false);
    return kind == OPERATION_FIRST_USE ? operation : with_calls(operation);
}

struct operation *operation_retain(struct operation *operation)
{
    if (operation)
        operation->references++;
    return operation;
}

void operation_release(struct operation *operation)
{
    if (!operation || --operation->references)
        return;
    if (operation->touched)
        arena_release(&operation->touched->arena);
    effects_release(operation->effects);
    free(operation->touched);
    free(operation->calls);
    free(operation);
}

bool operation_may_touch(const struct operation *operation, uint64_t lowest, uint64_t end)
{
    for (const struct bounds *bounds = operation->bounds; bounds < operation->bounds + operation->bounds_count;
         bounds++)
        if (bounds->lowest < end && lowest < bounds->end)
            return true;
    return false;
}

bool operation_may_write_to(const struct operation *writer, const struct operation *other)
{
    for (const struct bounds *bounds = writer->bounds; bounds < writer->bounds + writer->bounds_count; bounds++)
        if (bounds->written_lowest < bounds->written_end &&
            operation_may_touch(other, bounds->written_lowest, bounds->written_end))
            return true;
    return false;
}

/* The program may be writing these bytes at this moment: that is what we look for. */
__attribute__((no_sanitize("thread"))) uint64_t operation_sample_source(const struct operation *copy)
{
    const struct strided source = transfer_slice(&copy->transfer, &copy->transfer.from, 0);
    const uint64_t word_bytes = source.size_bytes < sizeof(uint64_t) ? source.size_bytes : sizeof(uint64_t);
    const uint64_t last = source.size_bytes - word_bytes;
    uint64_t digest = 0;
    for (uint64_t i = 0; i < SAMPLED_WORDS && (i * word_bytes < source.size_bytes || i < source.rows); i++) {
        const uint64_t offset = last > SAMPLED_WORDS * word_bytes ? last * i / (SAMPLED_WORDS - 1) : i * word_bytes;
        const volatile uint8_t *bytes =
            (const uint8_t *)(uintptr_t)(source.address + i % source.rows * source.pitch_bytes +
                                         (offset < last ? offset : last));
        uint64_t word = 0;
        for (uint64_t byte = 0; byte < word_bytes; byte++)
            word = word << CHAR_BIT | bytes[byte];
        digest = hash_mix(digest, word);
    }
    return digest;
}
