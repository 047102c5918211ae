/* What the driver's calls other than launches mean for the order of work, by its documented rules. */
#include "log/common/shield.h"
#include "preload/check/between/between.h"
#include "preload/process/loader.h"
#include "preload/state/memory/unwritten.h"
#include "preload/state/streams.h"

#include <inttypes.h>

static struct stream *running_stream(CUstream handle)
{
    return stream_is_capturing(handle) ? NULL : order_stream(handle, NULL);
}

static void settle(struct suspicions *suspicions)
{
    between_settle(NULL, suspicions);
    guard_pages_restore();
}

void between_complete_stream(CUstream handle, enum completion completion)
{
    struct suspicions suspicions = {0};
    struct stream *stream = running_stream(handle);
    guard_pages_lift_for(NO_TRANSFER);
    if (stream)
        order_complete_stream(stream, completion, &suspicions);
    settle(&suspicions);
}

void between_complete_event(CUevent event, enum completion completion)
{
    struct suspicions suspicions = {0};
    guard_pages_lift_for(NO_TRANSFER);
    order_complete_event(event, completion, &suspicions);
    settle(&suspicions);
}

void between_complete_context(CUcontext context, enum completion completion)
{
    struct suspicions suspicions = {0};
    guard_pages_lift_for(NO_TRANSFER);
    order_complete_context(context, completion, &suspicions);
    settle(&suspicions);
}

void between_record(CUevent event, CUstream handle)
{
    shield_raise();
    struct stream *stream = running_stream(handle);
    if (stream)
        order_record(event, stream);
    shield_lower();
}

void between_wait(CUstream handle, CUevent event)
{
    shield_raise();
    struct stream *stream = running_stream(handle);
    if (stream)
        order_wait(stream, event);
    shield_lower();
}

void between_host_function(CUstream handle, const void *function)
{
    struct stream *stream = running_stream(handle);
    if (stream && loader_stands_in_for_kernel(function)) {
        between_unknown_work(handle, false);
    } else if (stream) {
        between_complete_stream(handle, COMPLETION_POSSIBLE);
        /* On a virtual device it ends before the call returns, and so cannot wait for anything that comes later. */
        if (!function || !driver()->virtual_read)
            order_issue_opaque(stream);
    }
}

void between_write_value(CUstream stream, uint64_t address, uint64_t size_bytes)
{
    const struct transfer value = {.to.address = address, .width_bytes = size_bytes, .height = 1, .depth = 1};
    between_track_transfer(&value);
    transfer_write(&value);
    between_complete_stream(stream, COMPLETION_POSSIBLE);
}

void between_allocate_async(uint64_t address, uint64_t size_bytes, CUstream stream)
{
    const struct transfer bytes = transfer_of_whole(address, size_bytes);
    if (size_bytes)
        operation_release(between_operation(OPERATION_ALLOCATION, &bytes, running_stream(stream)));
}

/* cuMemFree does not wait for the users of stream-ordered memory. */
static void check_unordered_free(const struct transfer *bytes)
{
    static const struct stream host;
    struct suspicions suspicions = {0};
    struct operation *operation = operation_of_transfer(OPERATION_FREE, bytes);
    if (operation)
        order_find_rivals(&host, operation, &suspicions);
    for (size_t i = 0; i < suspicions.rival_count; i++) {
        if (suspicions.rivals[i]->kind == OPERATION_KERNEL)
            stream_race_check(suspicions.rivals[i], operation, RIVALS_ON_STREAMS);
        operation_release(suspicions.rivals[i]);
    }
    operation_release(operation);
}

void between_free(uint64_t address, CUstream stream)
{
    struct range allocation;
    if (allocations_find(address, &allocation) != LIVE)
        return;
    const struct transfer bytes = transfer_of_whole(allocation.base, allocation.end - allocation.base);
    if (stream && allocation.kind == MEMORY_POOL)
        operation_release(between_operation(OPERATION_FREE, &bytes, running_stream(stream)));
    else if (allocation.kind == MEMORY_POOL)
        check_unordered_free(&bytes);
    if (!stream)
        between_complete_context(NULL, COMPLETION_SEEN);
    order_forget_bytes(allocation.base, allocation.end);
}

/* Copies and memsets */

static void report(enum rule_id rule, enum severity severity, uint64_t address, const char *message, const char *help)
{
    const struct finding finding = {
        .rule = rule, .severity = severity, .message = message, .help = help, .count = 1, .allocated_address = address};
    struct host_state host;
    host_state_save(&host);
    if (!process_is_paused() && process_begin() && !reporter_silences(process_reporter(), NULL, &finding))
        reporter_finding(process_reporter(), 0, NULL, &finding, false);
    host_state_restore(&host);
}

enum place { IN_DEVICE, IN_PINNED, IN_MANAGED, IN_PAGEABLE };

/*
 * The host may have been given the addresses of a freed allocation, but then the driver accepts them. So may the
 * device, by a route that we do not hook. Only a pool keeps freed memory mapped.
 */
static bool is_still_freed(const struct transfer_side *side, const struct range *freed, bool is_refused)
{
    CUdeviceptr base;
    size_t size_bytes;
    if (driver()->cuMemGetAddressRange_v2(&base, &size_bytes, side->address) == CUDA_SUCCESS)
        return freed->kind == MEMORY_POOL ||
               (freed->kind == MEMORY_BLOCK && (is_refused || side->type == CU_MEMORYTYPE_DEVICE));
    return is_refused || side->type == CU_MEMORYTYPE_DEVICE;
}

/* Also reports a side that leaves its allocation. */
static enum place check_side(const struct transfer *transfer, const struct transfer_side *side, bool is_refused)
{
    struct range allocation;
    struct reason message;
    const enum presence presence =
        side->address ? allocations_find_in(side->address, VIEW_OF_LAUNCH, &allocation) : ABSENT;
    const char *what = transfer_is_memset(transfer) ? "a memset" : "a copy",
               *verb = side == &transfer->to ? "writes" : "reads";
    if (presence == FREED && allocation_starts_unwritten(&allocation) &&
        is_still_freed(side, &allocation, is_refused)) {
        reason_set(&message, "%s %s an allocation of %" PRIu64 " bytes that has been freed", what, verb,
                   allocation.end - allocation.base);
        report(RULE_GLOBAL_OUT_OF_BOUNDS, SEVERITY_ERROR, side->address, message.text, "free it after its last use");
    }
    if (presence != LIVE)
        return side->type == CU_MEMORYTYPE_DEVICE || !side->address ? IN_DEVICE : IN_PAGEABLE;
    if (transfer_end(transfer, side) > allocation.end && allocation_has_exact_size(&allocation)) {
        reason_set(&message, "%s %s %" PRIu64 " bytes past the end of an allocation of %" PRIu64 " bytes", what, verb,
                   transfer_end(transfer, side) - allocation.end, allocation.end - allocation.base);
        report(RULE_GLOBAL_OUT_OF_BOUNDS, SEVERITY_ERROR, side->address, message.text,
               "check its size, offset and pitch, which are in bytes, against those of the allocation");
    }
    return allocation_is_managed(&allocation) ? IN_MANAGED : allocation_is_hosts(&allocation) ? IN_PINNED : IN_DEVICE;
}

void between_check_bounds(const struct transfer *transfer)
{
    between_track_transfer(transfer);
    check_side(transfer, &transfer->to, false);
    check_side(transfer, &transfer->from, false);
}

/* Padding and spare room are copied back all the time. A result that is nothing but garbage is not. */
static void check_download(const struct transfer *copy)
{
    if (!unwritten_anywhere())
        return;
    process_lock();
    const bool is_garbage =
        unwritten_by_moves(copy->from.address, transfer_end(copy, &copy->from) - copy->from.address);
    process_unlock();
    if (is_garbage)
        report(RULE_GLOBAL_UNINITIALIZED, SEVERITY_WARNING, copy->from.address,
               "a copy brings the host bytes that a kernel took from memory which nothing had written",
               "`cudaMalloc` does not clear memory: upload or fill that kernel's input first");
}

static void issue_transfer(const struct transfer *transfer, CUstream handle, enum blocking blocking, enum place to,
                           enum place from)
{
    struct stream *stream = running_stream(handle);
    if (!stream)
        return;
    if (to != IN_DEVICE)
        check_download(transfer);
    /* A synchronous upload from pageable memory waits for its stream, but returns once the bytes are staged. */
    if (blocking == CALL_SYNCHRONOUS && from == IN_PAGEABLE)
        between_complete_stream(handle, COMPLETION_SEEN);
    transfer_write(transfer);
    operation_release(between_operation(OPERATION_TRANSFER, transfer, stream));
    if (blocking == CALL_SYNCHRONOUS && from == IN_PAGEABLE)
        order_note_staged(stream);
    const bool is_on_host = to != IN_DEVICE || (from != IN_DEVICE && from != IN_PAGEABLE);
    const bool is_between_hosts = to == IN_PINNED && (from == IN_PINNED || from == IN_PAGEABLE);
    if (to == IN_PAGEABLE || is_between_hosts || (blocking == CALL_SYNCHRONOUS && is_on_host))
        between_complete_stream(handle, COMPLETION_SEEN);
}

CUresult between_transfer(CUresult result, struct transfer transfer, CUstream stream, enum blocking blocking)
{
    if (!transfer.width_bytes || !transfer.height || !transfer.depth)
        return result;
    /* Once, and not for each of the many locks below: it costs two system calls. */
    shield_raise();
    between_track_transfer(&transfer);
    const enum place to = check_side(&transfer, &transfer.to, result != CUDA_SUCCESS),
                     from = check_side(&transfer, &transfer.from, result != CUDA_SUCCESS);
    if (result == CUDA_SUCCESS)
        issue_transfer(&transfer, stream, blocking, to, from);
    else
        unwritten_give_up(transfer.to.address, transfer.to.address + 1);
    shield_lower();
    return result;
}
