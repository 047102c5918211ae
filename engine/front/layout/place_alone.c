/*
 * The variables that are used come first, in the order of the assembler's symbols. Dynamic arrays follow them. Unused
 * variables also follow them, over the dynamic arrays, and so only add to the static size.
 */
#include <stdlib.h>

#include "engine/front/layout/placement.h"

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Visible names come before static ones; within each, file scope comes before each function's own. */
static uint64_t symbol_rank(const struct ptx_variable *variable)
{
    const struct ptx_function *owner = variable->owner;
    bool is_static = !(owner ? owner->is_visible : variable->is_visible);
    return (uint64_t)is_static << 32 | (owner ? owner->index + 1 : 0);
}

static int by_symbol(const void *left, const void *right)
{
    const struct ptx_variable *a = *(const struct ptx_variable *const *)left;
    const struct ptx_variable *b = *(const struct ptx_variable *const *)right;
    return symbol_rank(a) != symbol_rank(b) ? compare(symbol_rank(a), symbol_rank(b)) : compare(a->order, b->order);
}

static int kernel_first(const void *left, const void *right)
{
    const struct ptx_variable *a = *(const struct ptx_variable *const *)left;
    const struct ptx_variable *b = *(const struct ptx_variable *const *)right;
    return a->owner->is_kernel != b->owner->is_kernel ? compare(b->owner->is_kernel, a->owner->is_kernel)
                                                      : compare(a->order, b->order);
}

static uint64_t dynamic_start(const struct ptx_variable *array, uint64_t end)
{
    return round_up(round_up(end, DYNAMIC_ALIGN_BYTES), array->align);
}

/* Every dynamic array of the module that is declared up to `order` rounds the end up, whether used or not. */
static uint64_t after_dynamic(const struct ptx_module *module, uint32_t order, uint64_t end)
{
    for (size_t i = 0; i < ptx_variable_count(module); i++) {
        const struct ptx_variable *variable = ptx_variable_at(module, i);
        if (variable->space == PTX_SHARED && !variable->size_bytes && variable->order <= order)
            end = dynamic_start(variable, end);
    }
    return end;
}

static const struct ptx_variable **sorted(struct arena *arena, const struct ptx_variable *const *variables,
                                          size_t count, int (*order)(const void *, const void *))
{
    const struct ptx_variable **copy = arena_copy(arena, variables, count * sizeof *variables);
    qsort(copy, count, sizeof *copy, order);
    return copy;
}

struct placement place_alone(struct ptx_module *module, const struct reach *reach, struct arena *arena)
{
    const struct ptx_variable **used = sorted(arena, reach->shared.at, reach->shared.count, by_symbol);
    const struct ptx_variable **unused =
        sorted(arena, reach->unused_shared.at, reach->unused_shared.count, kernel_first);
    struct placement placement = {0};
    uint64_t end = 0;
    for (size_t i = 0; i < reach->shared.count; i++)
        if (used[i]->size_bytes)
            place_next(&placement, arena, used[i], &end);
    for (size_t i = 0; i < reach->shared.count; i++)
        if (!used[i]->size_bytes)
            *LIST_PUSH(arena, placement.places) =
                (struct place){used[i], dynamic_start(used[i], after_dynamic(module, used[i]->order, end))};
    for (size_t i = 0; i < reach->unused_shared.count; i++)
        end = round_up(end, unused[i]->align) + unused[i]->size_bytes;
    placement.static_bytes = after_dynamic(module, UINT32_MAX, end);
    return placement;
}
