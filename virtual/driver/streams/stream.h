/* Streams, events and stream capture. Work runs when it is issued, so streams differ only in capturing. */
#ifndef VIRTUAL_DRIVER_STREAMS_STREAM_H
#define VIRTUAL_DRIVER_STREAMS_STREAM_H

#include "virtual/driver/streams/graph.h"

struct CUstream_st {
    struct handle handle;
    unsigned flags;
    unsigned long long id;
    CUstreamAttrValue attributes[CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN + 1];
    struct capture *capture;      /* or NULL */
    struct node_set dependencies; /* what the next captured node will depend on */
    CUstream next_capturing;
};

struct CUevent_st {
    struct handle handle;
    unsigned flags;
    double recorded_ms; /* 0: never */
    /* If it was last recorded during a capture: that capture, and its stream's dependencies at that time. */
    unsigned long long capture_id;
    struct node_set dependencies;
};

extern struct CUstream_st legacy_stream;

/* Checks the context and the handle, and replaces the handles of default streams by the streams themselves. */
CUresult stream_resolve(CUstream *stream);
/* Runs checked work on a resolved stream, or captures a copy of it. */
CUresult stream_submit(CUstream stream, const struct work *work);
/* Destroys a context's streams and events. */
void streams_drop(CUcontext owner);
void event_stamp(CUevent event);
void event_destroy(void *event);

CUresult capture_add(CUstream stream, const struct work *work);
CUresult capture_record(CUstream stream, CUevent event);
CUresult capture_wait(CUstream stream, CUevent event);
/* The stream is about to be destroyed. */
void capture_abandon(CUstream stream);

/* Each of these fails if a capture forbids the operation, and then invalidates that capture. */
CUresult captures_forbid_context_wait(void);
CUresult captures_forbid_unsafe_call(void);
CUresult captures_forbid_stream_use(CUstream stream); /* other than by capturing */
CUresult captures_forbid_event_use(CUevent event);

#endif
