/*
 * Reading a GPU's memory as a kernel will find it: once the earlier work of its stream is done. That work may be
 * waiting for the very thread that is launching, so every wait is bounded, and the copy has a stream of its own.
 */
#ifndef PRELOAD_CHECK_READBACK_H
#define PRELOAD_CHECK_READBACK_H

#include "preload/process/driver.h"

/* Zero-initialise. */
struct readback {
    struct channel *channel; /* NULL if nothing can be read */
    bool is_ready, has_failed, gave_up_waiting;
};

/* On the launching thread, with `context` current. The stream must not be capturing. */
void readback_open(struct readback *readback, CUcontext context, CUstream stream);
/* These three need the context to be current. The first waits for the stream's earlier work. */
bool readback_await(struct readback *readback);
/* A word of host memory that a kernel can write, or NULL. */
volatile uint64_t *readback_word(struct readback *readback);
/* Waits for what has been put on the stream since. On the launching thread. */
bool readback_await_more(struct readback *readback, CUstream stream);
/* From any thread, one at a time. */
bool readback_copy(struct readback *readback, uint64_t address, void *out, size_t size_bytes);
void readback_close(struct readback *readback);
/* The context is being destroyed, which frees our streams and buffers too. */
void readback_forget(CUcontext context);
/* A green context is being destroyed, which frees nothing: its buffers go to the primary context. */
void readback_hand_over(CUcontext green, CUcontext primary);

#endif
