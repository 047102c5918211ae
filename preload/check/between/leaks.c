/* leak: allocations that outlast their context, or the program. */
#include "preload/check/between/between.h"

#include <inttypes.h>

struct origin {
    uint64_t address;
    struct host_calls calls;
    UT_hash_handle hh;
};

static struct origin *origins;

static struct origin *take(uint64_t address)
{
    struct origin *origin;
    process_lock();
    HASH_FIND(hh, origins, &address, sizeof address, origin);
    if (origin)
        HASH_DEL(origins, origin);
    process_unlock();
    return origin;
}

static bool are_wanted(void)
{
    return process_reporter() && reporter_options(process_reporter())->leaks;
}

void leaks_note_free(uint64_t address)
{
    if (are_wanted())
        free(take(address));
}

void leaks_note_allocation(uint64_t address)
{
    struct origin *origin = are_wanted() && !process_is_paused() ? malloc(sizeof *origin) : NULL;
    leaks_note_free(address);
    if (!origin)
        return;
    origin->address = address;
    host_calls_capture(&origin->calls);
    process_lock();
    HASH_ADD(hh, origins, address, sizeof address, origin);
    const bool is_added = HASH_HOLDS(origin);
    process_unlock();
    if (!is_added)
        free(origin);
}

/* Those from one place are one finding. */
struct leak {
    struct origin *origin;
    uint64_t count, size_bytes;
    UT_hash_handle hh;
};

static void report(const struct leak *leak)
{
    struct reason message;
    const struct phrase place = host_calls_describe(&leak->origin->calls, NULL);
    reason_set(&message, "%" PRIu64 " bytes in %s%s%s are never freed", leak->size_bytes,
               counted(leak->count, "allocation", "allocations").text, *place.text ? " by " : "", place.text);
    const struct finding finding = {RULE_LEAK, SEVERITY_WARNING, .message = message.text, .count = leak->count,
                                    .help = "free each with `cudaFree`, `cudaFreeHost` or `cudaFreeAsync`"};
    if (!reporter_silences(process_reporter(), NULL, &finding))
        reporter_finding_from(process_reporter(), &leak->origin->calls, 0, NULL, &finding, false);
}

void leaks_report(CUcontext context)
{
    struct leak *leaks = NULL, *leak;
    struct range allocation;
    struct host_state host;
    if (!origins)
        return;
    host_state_save(&host);
    for (uint64_t address = 0; allocations_next(address, &allocation); address = allocation.end) {
        struct origin *origin = !context || allocation.owner == context ? take(allocation.base) : NULL;
        if (!origin)
            continue;
        const unsigned key_bytes = (unsigned)origin->calls.count * sizeof *origin->calls.returns;
        HASH_FIND(hh, leaks, (const void *)origin->calls.returns, key_bytes, leak);
        if (!leak && (leak = calloc(1, sizeof *leak))) {
            leak->origin = origin;
            HASH_ADD_KEYPTR(hh, leaks, (const void *)origin->calls.returns, key_bytes, leak);
            if (!HASH_HOLDS(leak)) {
                free(origin);
                free(leak);
                continue;
            }
        } else {
            free(origin);
        }
        if (leak) {
            leak->count++;
            leak->size_bytes += allocation.end - allocation.base;
        }
    }
    leak = leaks;
    HASH_CLEAR(hh, leaks);
    for (struct leak *next; leak; leak = next) {
        next = leak->hh.next;
        report(leak);
        free(leak->origin);
        free(leak);
    }
    host_state_restore(&host);
}

void leaks_after_fork(void)
{
    origins = NULL;
}
