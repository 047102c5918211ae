/*
 * Compilers copy a structure whole, and PTX does not say where its padding is. It shows as a short hole that ends where
 * the next member or element is aligned, and that the neighbouring element has too.
 */
#include "engine/order/padding.h"

enum { LONGEST_HOLE = 7, LARGEST_STRUCTURE = 128 };

struct survey {
    const struct shadow *shadow;
    uint32_t first, end;
};

static bool is_written(const struct survey *survey, uint32_t address)
{
    return address >= survey->first && address < survey->end && shadow_last_write(survey->shadow, address).time;
}

static uint32_t count_written(const struct survey *survey, uint32_t first, uint32_t size_bytes)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < size_bytes; i++)
        count += is_written(survey, first + i);
    return count;
}

static bool is_hole(const struct survey *survey, uint32_t first, uint32_t end)
{
    return end <= survey->end && is_written(survey, first - 1) && !count_written(survey, first, end - first);
}

static bool recurs(const struct survey *survey, uint32_t first, uint32_t end, uint32_t align)
{
    for (uint32_t stride = 2 * align; stride <= LARGEST_STRUCTURE; stride += align)
        if (is_hole(survey, first + stride, end + stride) || is_hole(survey, first - stride, end - stride))
            return true;
    return false;
}

bool padding_is_at(const struct shadow *shadow, uint32_t variable_first, uint32_t variable_end, uint32_t address)
{
    struct survey survey = {shadow, variable_first, variable_end};
    uint32_t first = address, align = 2;
    while (address - first < LONGEST_HOLE && !is_written(&survey, first - 1))
        first--;
    uint32_t end = address + 1;
    while (end % (LONGEST_HOLE + 1) && end < variable_end && !is_written(&survey, end))
        end++;
    while (align <= end - first)
        align *= 2;
    if (end - first > LONGEST_HOLE || end % align || !is_hole(&survey, first, end) ||
        stamp_is_async(shadow_last_write(shadow, first - 1)))
        return false;
    /* The member that asks for this alignment is as large, and lies before or after. */
    bool has_member =
        count_written(&survey, end - 2 * align, align) == align || count_written(&survey, end, align) == align;
    return has_member && (variable_end - variable_first <= LARGEST_STRUCTURE || recurs(&survey, first, end, align));
}
