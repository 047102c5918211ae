#include "preload/check/readback.h"

#include <stdlib.h>

enum { STAGING_BYTES = 64 << 10, WAIT_MS = 1000, OVERDUE_WAIT_MS = 1 };

/* What one rehearsal at a time needs. It is used again by later ones in its context. */
struct channel {
    struct channel *next;
    CUcontext context;
    CUevent earlier_work;
    /* An event that we gave up waiting for. While it is pending, its stream is held up, and we do not wait again. */
    CUevent overdue;
    CUstream stream;
    void *staging;
};

static struct channel *idle;

static struct channel *take_idle(CUcontext context)
{
    process_lock();
    struct channel **link = &idle;
    while (*link && (*link)->context != context)
        link = &(*link)->next;
    struct channel *channel = *link;
    if (channel)
        *link = channel->next;
    process_unlock();
    return channel;
}

void readback_forget(CUcontext context)
{
    for (struct channel *channel; (channel = take_idle(context));)
        free(channel);
}

void readback_hand_over(CUcontext green, CUcontext primary)
{
    for (struct channel *channel; (channel = take_idle(green));) {
        if (channel->earlier_work)
            driver()->cuEventDestroy_v2(channel->earlier_work);
        if (channel->overdue)
            driver()->cuEventDestroy_v2(channel->overdue);
        if (channel->stream)
            driver()->cuStreamDestroy_v2(channel->stream);
        /* Freeing pinned memory would wait for the whole device. */
        *channel = (struct channel){.context = primary, .staging = channel->staging};
        readback_close(&(struct readback){.channel = channel});
    }
}

/* Records an event now, as the engine may read from another thread, where the per-thread stream is another stream. */
void readback_open(struct readback *readback, CUcontext context, CUstream stream)
{
    struct channel *channel = take_idle(context);
    if (!channel && !(channel = calloc(1, sizeof *channel)))
        return;
    channel->context = context;
    if (!channel->earlier_work)
        driver()->cuEventCreate(&channel->earlier_work, CU_EVENT_DISABLE_TIMING);
    readback->channel = channel;
    readback->has_failed =
        !channel->earlier_work || driver()->cuEventRecord(channel->earlier_work, stream) != CUDA_SUCCESS;
}

void readback_close(struct readback *readback)
{
    if (!readback->channel)
        return;
    process_lock();
    readback->channel->next = idle;
    idle = readback->channel;
    process_unlock();
}

static bool await_earlier_work(struct channel *channel)
{
    if (channel->overdue && driver_await(channel->overdue, NULL, 0) != CUDA_ERROR_NOT_READY) {
        driver()->cuEventDestroy_v2(channel->overdue);
        channel->overdue = NULL;
    }
    CUresult result = driver_await(channel->earlier_work, NULL, channel->overdue ? OVERDUE_WAIT_MS : WAIT_MS);
    if (result == CUDA_ERROR_NOT_READY && !channel->overdue) {
        channel->overdue = channel->earlier_work;
        channel->earlier_work = NULL;
    }
    return result == CUDA_SUCCESS;
}

/* The buffer is pinned, because a copy to pageable memory blocks, and its wait could not be bounded. */
static bool equip(struct channel *channel)
{
    if (!channel->stream)
        driver()->cuStreamCreate(&channel->stream, CU_STREAM_NON_BLOCKING);
    if (!channel->staging)
        driver()->cuMemHostAlloc(&channel->staging, STAGING_BYTES + sizeof(uint64_t), CU_MEMHOSTALLOC_DEVICEMAP);
    return channel->stream && channel->staging && driver_await(NULL, channel->stream, 0) == CUDA_SUCCESS;
}

static bool copy_piece(struct readback *readback, uint64_t address, void *out, size_t size_bytes)
{
    const struct channel *channel = readback->channel;
    if (driver()->cuMemcpyAsync((uintptr_t)channel->staging, address, size_bytes, channel->stream) != CUDA_SUCCESS)
        return false;
    readback->has_failed = driver_await(NULL, channel->stream, WAIT_MS) != CUDA_SUCCESS;
    if (!readback->has_failed)
        memcpy(out, channel->staging, size_bytes);
    return !readback->has_failed;
}

bool readback_await(struct readback *readback)
{
    if (readback->channel && !readback->has_failed && !readback->is_ready) {
        readback->is_ready = await_earlier_work(readback->channel) && equip(readback->channel);
        readback->has_failed = !readback->is_ready;
        readback->gave_up_waiting = readback->has_failed && readback->channel->overdue;
    }
    return readback->is_ready && !readback->has_failed;
}

volatile uint64_t *readback_word(struct readback *readback)
{
    const struct channel *channel = readback->channel;
    bool is_usable =
        channel && !readback->has_failed && ((channel->staging && !channel->overdue) || readback_await(readback));
    return is_usable ? (uint64_t *)((char *)channel->staging + STAGING_BYTES) : NULL;
}

bool readback_await_more(struct readback *readback, CUstream stream)
{
    readback->is_ready = false;
    readback->has_failed |= driver()->cuEventRecord(readback->channel->earlier_work, stream) != CUDA_SUCCESS;
    return readback_await(readback);
}

bool readback_copy(struct readback *readback, uint64_t address, void *out, size_t size_bytes)
{
    if (!readback->channel || readback->has_failed)
        return false;
    struct context_guard guard = driver_enter(readback->channel->context);
    bool copied = readback_await(readback);
    for (size_t done = 0; copied && done < size_bytes; done += STAGING_BYTES)
        copied = copy_piece(readback, address + done, (char *)out + done,
                            size_bytes - done < STAGING_BYTES ? size_bytes - done : STAGING_BYTES);
    driver_leave(guard);
    return copied;
}
