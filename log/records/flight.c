#include "log/records/flight.h"

#include "base/arena.h"
#include "log/common/output.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* "ACFLIGH2". The last character changes with the layout of struct flight. */
#define FLIGHT_MAGIC UINT64_C(0x324847494c464341)

_Alignas(64) _Atomic uint64_t flight_clock = 1;

struct flight *flight_create(const char *path, const char *log_path)
{
    int descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor < 0)
        return NULL;
    struct flight *flight = MAP_FAILED;
    if (output_reserve(descriptor, sizeof *flight))
        flight = mmap(NULL, sizeof *flight, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
    if (flight == MAP_FAILED) {
        unlink(path);
        return NULL;
    }
    flight->pid = getpid();
    snprintf(flight->log_path, sizeof flight->log_path, "%s", log_path);
    flight->magic = FLIGHT_MAGIC;
    return flight;
}

struct flight *flight_load(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size != sizeof(struct flight))
        return NULL;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return NULL;
    struct flight *flight = aligned_alloc(_Alignof(struct flight), sizeof *flight);
    bool whole = flight && fread(flight, sizeof *flight, 1, file) == 1;
    fclose(file);
    if (!whole || flight->magic != FLIGHT_MAGIC) {
        free(flight);
        return NULL;
    }
    flight->log_path[sizeof flight->log_path - 1] = '\0';
    return flight;
}

static size_t lanes_in_use(const struct flight *flight)
{
    size_t taken = flight->lanes_taken;
    return taken < FLIGHT_LANES ? taken : FLIGHT_LANES;
}

void flight_count(const struct flight *flight, uint64_t outcomes[OUTCOME_COUNT])
{
    for (size_t outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        outcomes[outcome] = 0;
        for (size_t lane = 0; lane < lanes_in_use(flight); lane++)
            outcomes[outcome] += flight->lanes[lane].outcomes[outcome];
    }
}

void flight_rehearsal_begin(const struct flight_writer *writer, enum rehearsing_extent extent, const char *kernel,
                            const uint32_t grid[3], const uint32_t block[3])
{
    rehearsing_begin(&writer->lane->rehearsing, extent, kernel, grid, block);
    rehearsing_begin(&writer->tally_lane->rehearsing, extent, kernel, grid, block);
}

void flight_rehearsal_end(const struct flight_writer *writer)
{
    atomic_store_explicit(&writer->lane->rehearsing.extent, REHEARSING_NOTHING, memory_order_release);
    atomic_store_explicit(&writer->tally_lane->rehearsing.extent, REHEARSING_NOTHING, memory_order_release);
}

size_t flight_cut_rehearsals(const struct flight *flight, struct cut_rehearsal cuts[FLIGHT_LANES])
{
    size_t count = 0;
    for (size_t lane = 0; lane < lanes_in_use(flight); lane++)
        count += rehearsing_read(&flight->lanes[lane].rehearsing, &cuts[count]);
    return count;
}

static bool was_synchronized(const struct flight *flight, const struct flight_entry *entry)
{
    for (size_t lane = 0; lane < lanes_in_use(flight); lane++)
        for (size_t i = 0; i < FLIGHT_MARKS; i++) {
            const struct flight_mark *mark = &flight->lanes[lane].marks[i];
            uint64_t handle = mark->handle;
            bool covers = handle == entry->launch.stream || handle == entry->launch.context;
            if (covers && mark->ticks > entry->ticks && mark->handle == handle)
                return true;
        }
    return false;
}

/* False if the slot is empty, or was being written. */
static bool read_slot(const struct flight_lane *lane, const struct flight_slot *slot, struct arena *arena,
                      struct flight_entry *entry)
{
    uint64_t cursor = slot->cursor;
    if (!cursor)
        return false;
    *entry = (struct flight_entry){.launch = slot->launch, .ticks = slot->ticks};
    uint32_t size_bytes = flight_kept_bytes(&entry->launch), start = (uint32_t)cursor - size_bytes;
    entry->arguments = arena_copy(arena, lane->arguments + start % FLIGHT_ARGUMENT_RING_BYTES, size_bytes);
    atomic_thread_fence(memory_order_acquire);
    if ((uint32_t)lane->cursor - start > FLIGHT_ARGUMENT_RING_BYTES)
        entry->arguments = NULL;
    return slot->cursor == cursor;
}

static int oldest_first(const void *a, const void *b)
{
    uint64_t left = ((const struct flight_entry *)a)->ticks, right = ((const struct flight_entry *)b)->ticks;
    return (left > right) - (left < right);
}

size_t flight_read(const struct flight *flight, struct arena *arena, struct flight_entry **entries)
{
    size_t lanes = lanes_in_use(flight), count = 0;
    *entries = ARENA_NEW(arena, struct flight_entry, lanes * FLIGHT_SLOTS + 1);
    if (!*entries)
        return 0;
    for (const struct flight_lane *lane = flight->lanes; lane < flight->lanes + lanes; lane++)
        for (size_t slot = 0; slot < FLIGHT_SLOTS; slot++) {
            struct flight_entry *entry = &(*entries)[count];
            if (!read_slot(lane, &lane->slots[slot], arena, entry))
                continue;
            entry->finished = entry->launch.rejected || was_synchronized(flight, entry);
            count++;
        }
    qsort(*entries, count, sizeof **entries, oldest_first);
    return count;
}

size_t flight_read_unfinished(const struct flight *flight, struct arena *arena, struct flight_entry **entries)
{
    size_t remembered = flight_read(flight, arena, entries), count = 0;
    for (size_t i = 0; i < remembered; i++)
        if (!(*entries)[i].finished)
            (*entries)[count++] = (*entries)[i];
    return count;
}
