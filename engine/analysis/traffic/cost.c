#include "engine/analysis/traffic/cost.h"

enum { WAVEFRONT_BYTES = SHARED_BANKS * BANK_BYTES };

static bool is_active(const struct memory_request *request, unsigned lane)
{
    return request->lanes >> lane & 1;
}

/* Whether no earlier lane from `first` on is in the same unit. */
static bool is_first_in_unit(const struct memory_request *request, unsigned first, unsigned lane, unsigned unit_bytes)
{
    for (unsigned other = first; other < lane; other++)
        if (is_active(request, other) &&
            request->addresses[other] / unit_bytes == request->addresses[lane] / unit_bytes)
            return false;
    return is_active(request, lane);
}

static struct request_cost global_cost(const struct memory_request *request)
{
    uint32_t sectors = 0, elements = 0;
    for (unsigned lane = 0; lane < REQUEST_LANES; lane++) {
        sectors += is_first_in_unit(request, 0, lane, SECTOR_BYTES);
        elements += is_first_in_unit(request, 0, lane, 1);
    }
    const uint32_t ideal = (elements * request->size_bytes + SECTOR_BYTES - 1) / SECTOR_BYTES;
    return (struct request_cost){sectors, ideal < sectors ? ideal : sectors};
}

static bool pairs_with(const struct memory_request *request, unsigned distance)
{
    for (unsigned lane = 0; lane < REQUEST_LANES; lane++)
        if (is_active(request, lane) && is_active(request, lane ^ distance) &&
            request->addresses[lane] != request->addresses[lane ^ distance])
            return false;
    return true;
}

/* Wide accesses are served to a half or a quarter of the warp at a time, and only lanes served together conflict. */
static struct request_cost shared_cost(const struct memory_request *request)
{
    const unsigned unit_bytes = request->size_bytes > BANK_BYTES ? request->size_bytes : BANK_BYTES;
    const bool is_paired =
        unit_bytes > BANK_BYTES && request->may_pair && (pairs_with(request, 1) || pairs_with(request, 2));
    const unsigned together = WAVEFRONT_BYTES / unit_bytes * (is_paired ? 2 : 1);
    struct request_cost cost = {0};
    for (unsigned first = 0; first < REQUEST_LANES; first += together) {
        uint32_t in_bank[SHARED_BANKS] = {0}, most = 0;
        for (unsigned lane = first; lane < first + together; lane++) {
            uint32_t *count = &in_bank[request->addresses[lane] % WAVEFRONT_BYTES / unit_bytes];
            *count += is_first_in_unit(request, first, lane, unit_bytes);
            most = *count > most ? *count : most;
        }
        cost.transactions += most;
        cost.ideal += most != 0;
    }
    return cost;
}

struct request_cost request_cost(const struct memory_request *request)
{
    return request->is_shared ? shared_cost(request) : global_cost(request);
}

/* The least step between neighbouring lanes that is more than an element. */
static uint64_t row_bytes_of(const struct memory_request *request)
{
    uint64_t least = 0;
    for (unsigned lane = 1; lane < REQUEST_LANES; lane++) {
        uint64_t step = UINT64_MAX;
        for (unsigned other = 0; is_active(request, lane) && other < lane; other++) {
            const uint64_t a = request->addresses[lane], b = request->addresses[other],
                           distance = a > b ? a - b : b - a;
            step = is_active(request, other) && distance < step ? distance : step;
        }
        least = step != UINT64_MAX && step > request->size_bytes && (!least || step < least) ? step : least;
    }
    return least;
}

static bool is_free_of_conflicts(const struct memory_request *request)
{
    const struct request_cost cost = shared_cost(request);
    return cost.transactions == cost.ideal;
}

static unsigned least_padding(const struct memory_request *request, uint64_t base, uint64_t row_bytes)
{
    for (unsigned padding = request->size_bytes; padding < WAVEFRONT_BYTES; padding += request->size_bytes) {
        struct memory_request padded = *request;
        for (unsigned lane = 0; lane < REQUEST_LANES; lane++)
            padded.addresses[lane] += (request->addresses[lane] - base) / row_bytes * padding;
        if (is_free_of_conflicts(&padded))
            return padding;
    }
    return 0;
}

bool request_remedy(const struct memory_request *request, uint64_t base, struct reason *remedy)
{
    const uint64_t row_bytes = row_bytes_of(request),
                   unit_bytes = request->size_bytes > BANK_BYTES ? request->size_bytes : BANK_BYTES;
    if (row_bytes <= unit_bytes)
        return false;
    const unsigned padding = least_padding(request, base, row_bytes);
    const uint64_t rows_together = row_bytes < WAVEFRONT_BYTES ? WAVEFRONT_BYTES / row_bytes : 1,
                   columns = (row_bytes < WAVEFRONT_BYTES ? row_bytes : WAVEFRONT_BYTES) / unit_bytes;
    struct memory_request swizzled = *request;
    for (unsigned lane = 0; lane < REQUEST_LANES; lane++) {
        const uint64_t offset = request->addresses[lane] - base;
        swizzled.addresses[lane] = base + (offset ^ offset / row_bytes / rows_together % columns * unit_bytes);
    }
    const bool swizzles =
        (row_bytes % WAVEFRONT_BYTES == 0 || WAVEFRONT_BYTES % row_bytes == 0) && is_free_of_conflicts(&swizzled);
    struct reason pad = {""}, swizzle = {""}, row = {"row"};
    if (padding)
        reason_set(&pad, "pad each row of %llu bytes by %u", (unsigned long long)row_bytes, padding);
    if (rows_together > 1)
        reason_set(&row, "row / %llu", (unsigned long long)rows_together);
    if (swizzles)
        reason_set(&swizzle, "swizzle, in columns of %llu bytes: `column ^ (%s %% %llu)`",
                   (unsigned long long)unit_bytes, row.text, (unsigned long long)columns);
    reason_set(remedy, "%s%s%s", pad.text, padding && swizzles ? ", or " : "", swizzle.text);
    return padding || swizzles;
}
