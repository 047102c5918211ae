/*
 * Reading a GPU's memory as a kernel will find it: once the earlier work of its stream is done. That work may be
 * waiting for the very thread that is launching, so every wait is bounded, and the copy has a stream of its own.
 */
#ifndef PRELOAD_READBACK_H
#define PRELOAD_READBACK_H

#include "preload/cuda_api.h"

#include <stdbool.h>

/* Zero-initialise. */
struct readback {
    struct channel *channel; /* NULL if nothing can be read */
    bool is_ready, has_failed, gave_up_waiting;
};

/* On the launching thread, with `context` current. The stream must not be capturing. */
void readback_open(struct readback *readback, CUcontext context, CUstream stream);
/* From any thread, one at a time. */
bool readback_copy(struct readback *readback, uint64_t address, void *out, size_t size_bytes);
void readback_close(struct readback *readback);
/* The context is ending, and takes our streams and buffers with it. */
void readback_forget(CUcontext context);
/* A green context is ending, which takes nothing with it. */
void readback_hand_over(CUcontext green, CUcontext primary);
/* Waits so long for the event, or if that is NULL for the stream. */
CUresult readback_await(CUevent event, CUstream stream, double limit_ms);

#endif
