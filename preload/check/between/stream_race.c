/* stream-race: two operations that nothing orders, and whose bounds meet, are compared byte by byte. */
#include "base/table.h"
#include "preload/check/between/between.h"
#include "preload/check/check.h"
#include "preload/process/exit.h"

#include <inttypes.h>

enum { JUDGED_BITS = 14 };

/* Pairs that have been compared, and pairs of kernels that have been reported. */
static _Atomic uint64_t judged[1 << JUDGED_BITS];

static _Atomic uint64_t *judged_slot(uint64_t pair)
{
    return &judged[pair * HASH_MULTIPLIER >> (64 - JUDGED_BITS)];
}

/* The caller releases the check's arena. Its result is empty if the kernel has gone. */
static void survey(const struct operation *kernel, const struct survey *question, struct check *check)
{
    assert(kernel->effects);
    struct function *function = functions_by_serial(kernel->effects->function_serial);
    *check = (struct check){.function = function,
                            .arguments = kernel->arguments,
                            .facts.shape = kernel->effects->shape,
                            .survey = question,
                            .recalled = kernel->effects};
    if (!function)
        return;
    struct host_state host;
    host_state_save(&host);
    exit_guard_enter();
    pthread_mutex_lock(&function->lock);
    struct context_guard guard = driver_enter(function->context);
    if (check_gather_facts(check) && function->kernel)
        check_rehearse(check);
    driver_leave(guard);
    pthread_mutex_unlock(&function->lock);
    exit_guard_leave();
    host_state_restore(&host);
}

static void end_survey(struct check *check)
{
    arena_release(&check->arena);
    function_release(check->function);
}

static struct byte_set side_bytes(const struct transfer *transfer, const struct transfer_side *side,
                                  struct arena *arena)
{
    struct strided *slices = side->address ? ARENA_NEW(arena, struct strided, transfer->depth) : NULL;
    for (uint64_t z = 0; slices && z < transfer->depth; z++)
        slices[z] = transfer_slice(transfer, side, z);
    return (struct byte_set){slices, slices ? strides_compact(slices, transfer->depth) : 0};
}

static void find_touched(const struct operation *operation, enum surveyed_part part, struct touched *touched)
{
    if (operation->kind != OPERATION_KERNEL) {
        touched->bytes[TOUCH_WRITE] = side_bytes(&operation->transfer, &operation->transfer.to, &touched->arena);
        touched->bytes[TOUCH_READ] = side_bytes(&operation->transfer, &operation->transfer.from, &touched->arena);
        return;
    }
    struct check check;
    survey(operation, &(struct survey){.part = part}, &check);
    for (enum touch touch = 0; touch < TOUCH_KINDS; touch++) {
        const struct byte_set found = check.rehearsal.touched[touch];
        const struct strided *copy =
            found.count ? arena_copy(&touched->arena, found.at, found.count * sizeof *found.at) : NULL;
        touched->bytes[touch] = (struct byte_set){copy, copy ? found.count : 0};
    }
    end_survey(&check);
}

const struct touched *operation_touched(struct operation *operation)
{
    struct touched *known = NULL, *found = operation->touched ? NULL : calloc(1, sizeof *found);
    if (found)
        find_touched(operation, WHOLE_KERNEL, found);
    if (found && !atomic_compare_exchange_strong(&operation->touched, &known, found)) {
        arena_release(&found->arena);
        free(found);
    }
    return operation->touched;
}

static const char *kernel_of(const struct operation *operation)
{
    return operation->record ? reporter_kernel_of(process_reporter(), operation->record) : NULL;
}

struct phrase operation_name(const struct operation *operation)
{
    struct phrase name;
    if (operation->kind == OPERATION_KERNEL || operation->kind == OPERATION_FIRST_USE)
        snprintf(name.text, sizeof name.text, "`%.200s`",
                 kernel_short_name(kernel_of(operation) ? kernel_of(operation) : "?").text);
    else
        snprintf(name.text, sizeof name.text, "%s",
                 operation->kind == OPERATION_ALLOCATION    ? "`cudaMallocAsync`"
                 : operation->kind == OPERATION_FREE        ? (operation->stream ? "`cudaFreeAsync`" : "`cudaFree`")
                 : transfer_is_memset(&operation->transfer) ? "a memset"
                                                            : "a copy");
    return name;
}

struct party {
    const struct operation *operation;
    struct survey witness;
    struct check check;
};

struct race {
    struct party parties[2]; /* the later first */
    enum rivalry rivalry;
    struct arena arena;
};

static const char *verb_of(const struct party *party)
{
    return party->operation->kind == OPERATION_ALLOCATION ? "allocates"
           : party->operation->kind == OPERATION_FREE     ? "frees"
           : touch_writes(party->witness.touch)           ? "writes"
                                                          : "reads";
}

static const char *lane_of(struct race *race, const struct party *party)
{
    const uint64_t stream = party->operation->stream;
    if (race->rivalry != RIVALS_ON_STREAMS)
        return race->rivalry == RIVALS_IN_GRAPH
                   ? (party == race->parties ? "one branch of the graph" : "another branch")
               : party == race->parties ? "the dependent launch"
                                        : "a launch before it";
    return !stream                                 ? "the host"
           : stream == (uintptr_t)CU_STREAM_LEGACY ? "the legacy default stream"
                                                   : arena_format(&race->arena, "stream 0x%" PRIx64, stream);
}

static const char *help_for(const struct race *race)
{
    const struct operation *earlier = race->parties[1].operation;
    if (race->rivalry == RIVALS_BY_EARLY_START)
        return "call `cudaGridDependencySynchronize()` (`griddepcontrol.wait`) before this access";
    if (race->rivalry == RIVALS_IN_GRAPH)
        return "add an edge between the two nodes; in a capture, join the streams with `cudaEventRecord` and "
               "`cudaStreamWaitEvent`";
    if (race->parties[0].operation->kind == OPERATION_FREE && !race->parties[0].operation->stream)
        return "`cudaFree` does not wait for the users of memory from `cudaMallocAsync`: use `cudaFreeAsync` on their "
               "stream, or wait for them first";
    if (race->parties[0].operation->kind == OPERATION_FIRST_USE)
        return "the allocator has given a freed tensor's memory to a new one: call `record_stream` on a tensor that "
               "another stream uses, or wait for that stream before the tensor is freed";
    if (earlier->kind == OPERATION_FIRST_USE)
        return "launch on the current stream (`at::cuda::getCurrentCUDAStream()`), or call `wait_stream` first";
    if (earlier->kind == OPERATION_TRANSFER && earlier->stream == (uintptr_t)CU_STREAM_LEGACY)
        return "`cudaMemset`, and `cudaMemcpy` from pageable or device memory, may return before they are done, and a "
               "non-blocking stream does not wait for them: use the Async form on that stream, or call "
               "`cudaStreamSynchronize(0)` first";
    struct block block;
    if (pools_find(race->parties[0].witness.address, &block))
        return "call `wait_stream` before the later one; or, if the memory was another tensor's that has been freed, "
               "call `record_stream` on that tensor for each other stream that used it";
    return "call `cudaEventRecord` after the earlier one, and `cudaStreamWaitEvent` before the later; or give each "
           "stream a buffer of its own";
}

static const char *bytes_note(struct race *race)
{
    struct range allocation;
    const uint64_t address = race->parties[0].witness.address;
    if (allocations_find_in(address, VIEW_OF_LAUNCH, &allocation) == ABSENT)
        return arena_format(&race->arena, "both touch the byte at 0x%" PRIx64, address);
    return arena_format(&race->arena, "both touch the byte at offset %" PRIu64 " of the %" PRIu64 " at 0x%" PRIx64,
                        address - allocation.base, allocation.end - allocation.base, allocation.base);
}

/* A first use writes some of its block, and we do not know which part. */
static enum severity severity_of(const struct race *race)
{
    const struct operation *later = race->parties[0].operation, *earlier = race->parties[1].operation;
    bool is_certain = earlier->kind != OPERATION_FIRST_USE;
    for (size_t i = 0; !is_certain && i < later->bounds_count; i++)
        is_certain = later->bounds[i].lowest <= earlier->bounds->lowest && later->bounds[i].end >= earlier->bounds->end;
    return is_certain ? SEVERITY_ERROR : SEVERITY_WARNING;
}

static void report(struct race *race)
{
    struct site sites[2];
    struct timeline_event timeline[2];
    const char *notes[3] = {bytes_note(race)}, *buffer = NULL;
    struct finding finding = {
        RULE_STREAM_RACE,   severity_of(race), .allocated_address = race->parties[0].witness.address,
        .notes = notes,     .note_count = 1,   .help = help_for(race),
        .sites = sites,     .count = 1,        .timeline = timeline,
        .timeline_count = 2};
    for (unsigned i = 0; i < 2; i++) {
        struct party *party = &race->parties[i];
        const struct phrase name = operation_name(party->operation);
        if (party->operation->kind == OPERATION_KERNEL)
            survey(party->operation, &party->witness, &party->check);
        const struct finding *witness = party->check.rehearsal.finding_count ? party->check.rehearsal.findings : NULL;
        if (witness && witness->rule == RULE_STREAM_RACE) {
            sites[finding.site_count++] = witness->sites[0];
            buffer = buffer || i ? buffer : witness->message;
        }
        timeline[1 - i] = (struct timeline_event){
            lane_of(race, party), touch_writes(party->witness.touch) ? "write" : "read",
            arena_text(&race->arena, name.text),
            witness && witness->sites[0].frame_count ? witness->sites[0].frames[0].line : 0, true};
        const struct phrase origin =
            host_calls_describe(i ? party->operation->calls : NULL, kernel_of(party->operation));
        if (i && race->rivalry == RIVALS_ON_STREAMS)
            notes[finding.note_count++] =
                arena_format(&race->arena, "%s was issued to %s%s%s, and the later one to %s", name.text,
                             timeline[0].actor, *origin.text ? " by " : "", origin.text, timeline[1].actor);
    }
    const struct party *later = &race->parties[0], *earlier = &race->parties[1];
    finding.message = arena_format(&race->arena, "%s %s %s%s, with nothing ordering it after %s, which %s it",
                                   operation_name(later->operation).text, verb_of(later), buffer ? buffer : "a buffer",
                                   race->rivalry == RIVALS_BY_EARLY_START ? " before it waits for its dependency" : "",
                                   operation_name(earlier->operation).text, verb_of(earlier));
    const struct operation *blamed =
        later->operation->effects || !earlier->operation->record ? later->operation : earlier->operation;
    if (finding.message && notes[0] && notes[finding.note_count - 1] && timeline[0].actor && timeline[0].text &&
        timeline[1].actor && timeline[1].text && !reporter_silences(process_reporter(), kernel_of(blamed), &finding))
        reporter_finding(process_reporter(), blamed->record, kernel_of(blamed), &finding, false);
    end_survey(&race->parties[0].check);
    end_survey(&race->parties[1].check);
    arena_release(&race->arena);
}

/* A kernel that starts early has left behind the reads of the one before it, but for those after its trigger. */
static bool find_conflict(struct race *race, const struct touched *later, const struct touched *earlier,
                          enum surveyed_part earlier_part)
{
    const bool is_early = race->rivalry == RIVALS_BY_EARLY_START;
    for (enum touch ours = 0; ours < TOUCH_KINDS; ours++)
        for (enum touch theirs = 0; theirs < TOUCH_KINDS; theirs++) {
            uint64_t address;
            if (!touches_conflict(ours, theirs) ||
                (is_early && earlier_part == WHOLE_KERNEL && !touch_writes(theirs)) ||
                strides_meet(later->bytes[ours].at, later->bytes[ours].count, earlier->bytes[theirs].at,
                             earlier->bytes[theirs].count, &address) != STRIDES_MEET)
                continue;
            race->parties[0].witness = (struct survey){is_early ? BEFORE_GRID_WAIT : WHOLE_KERNEL, address, ours};
            race->parties[1].witness = (struct survey){earlier_part, address, theirs};
            return true;
        }
    return false;
}

static bool find_any_conflict(struct race *race, struct operation *later, struct operation *earlier)
{
    const struct touched *theirs = operation_touched(earlier);
    if (race->rivalry != RIVALS_BY_EARLY_START)
        return theirs && operation_touched(later) && find_conflict(race, later->touched, theirs, WHOLE_KERNEL);
    struct touched early = {0}, late = {0};
    find_touched(later, BEFORE_GRID_WAIT, &early);
    bool is_found = theirs && find_conflict(race, &early, theirs, WHOLE_KERNEL);
    if (!is_found && earlier->kind == OPERATION_KERNEL &&
        (early.bytes[TOUCH_WRITE].count || early.bytes[TOUCH_STRONG_WRITE].count)) {
        find_touched(earlier, AFTER_GRID_TRIGGER, &late);
        is_found = find_conflict(race, &early, &late, AFTER_GRID_TRIGGER);
    }
    arena_release(&early.arena);
    arena_release(&late.arena);
    return is_found;
}

/* In either order, they leave the same bytes. */
static bool write_the_same(const struct operation *a, const struct operation *b)
{
    return a->kind == OPERATION_TRANSFER && b->kind == OPERATION_TRANSFER &&
           (a->identity == b->identity || (transfer_is_memset(&a->transfer) && transfer_is_memset(&b->transfer) &&
                                           a->transfer.value == b->transfer.value));
}

/* Operations that differ only in their buffers have one cause. */
static uint64_t cause_of(const struct operation *operation)
{
    return operation->record ? operation->record : operation->identity;
}

void stream_race_check(struct operation *earlier, struct operation *later, enum rivalry rivalry)
{
    const uint64_t pair = hash_mix(hash_mix(rivalry, earlier->identity), later->identity);
    if (*judged_slot(pair) == pair || write_the_same(earlier, later) || process_is_paused())
        return;
    struct race race = {{{.operation = later}, {.operation = earlier}}, .rivalry = rivalry};
    struct host_state host;
    host_state_save(&host);
    /* Else this may be a launch on the fast path, whose kernel would run into the guards that a restore places. */
    const bool is_guarded = slow_path & SLOW_GUARDS;
    if (is_guarded)
        guard_pages_lift();
    const uint64_t cause = hash_mix(
        hash_mix(hash_mix(reporter_label_serial(process_reporter()), rivalry), cause_of(earlier)), cause_of(later));
    if (!find_any_conflict(&race, later, earlier))
        *judged_slot(pair) = pair;
    else if (atomic_exchange(judged_slot(cause), cause) != cause)
        report(&race);
    if (is_guarded)
        guard_pages_restore();
    host_state_restore(&host);
}
