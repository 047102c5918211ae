/* A launch that the program asks for, by any of the launch calls or as a graph's node. */
#ifndef PRELOAD_STATE_REQUEST_H
#define PRELOAD_STATE_REQUEST_H

#include "preload/state/functions.h"

/* How a launch came. The same shape has a verdict of its own for each. */
enum route {
    ROUTE_STREAM,
    ROUTE_NODE,
    ROUTE_LEADING_NODE,   /* a node that finds the data with which its graph is launched */
    ROUTE_UPDATABLE_NODE, /* a node that kernels can update, which we do not see */
    ROUTE_CAPTURE,        /* a launch that is being captured, checked for the bounds of its tensors alone */
    ROUTE_DRIVER_REFUSED, /* only in keys, for the records of launches that the driver refused */
};

enum { SHAPE_WORDS = 6 };

/* The words are for comparing and hashing. */
union shape_key {
    struct {
        struct launch_shape shape;
        uint32_t route;
    };
    uint64_t words[SHAPE_WORDS];
};

/* What has been done with it so far. */
enum stage {
    STAGE_COUNTED,  /* it is in the flight recorder, under `outcome` */
    STAGE_RECORDED, /* as above, and CUPTI is recording it */

    STAGE_INVALID,  /* not counted yet: it breaks a launch rule, or its kernel is unknown */
    STAGE_CAPTURED, /* it is checked when its graph is launched */
    STAGE_IGNORED,
};

enum { MOST_GRAPH_WRITES = 64 };

/* What the nodes before one may write. The rest of the device's data is as the graph's launch finds it. */
struct graph_writes {
    struct written_span {
        uint64_t lowest, end;
    } spans[MOST_GRAPH_WRITES];
    size_t count;
    bool has_read_beside; /* a node's check has read other bytes */
};

struct request {
    union shape_key key;
    CUfunction handle;
    CUstream stream; /* never 0 */
    void **parameters, **extra;
    CUcontext context;                 /* the current one, unless a graph's node names another */
    struct operation **operation;      /* if not NULL, it is given a reference to the launch as an operation */
    struct graph_writes *graph_writes; /* of a later node; NULL if they may be any */
    uint8_t stage;
    bool is_unguarded; /* guard pages are lifted for it */
    uint8_t outcome;
    bool starts_early;    /* by programmatic dependent launch */
    bool needs_comparing; /* for one of those two, even if it repeats an earlier launch */
    /* Set for a launch with no footprint, if its arguments are known. */
    bool reaches_only_arguments;
    uint16_t argument_bytes;
    uint64_t record;
};

static inline void request_apply(struct request *request, CUlaunchAttributeID id, const CUlaunchAttributeValue *value)
{
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        request->key.shape.cooperative = value->cooperative != 0;
    else if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        memcpy(request->key.shape.cluster, &value->clusterDim, sizeof request->key.shape.cluster);
    else if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
        request->starts_early = request->needs_comparing = value->programmaticStreamSerializationAllowed != 0;
}

/* Lays the arguments out as the kernel sees them. False if the program has not given them all. */
bool request_any_arguments(const struct request *request, const struct function *function, void *out);

/* The same, with no call for the usual kernel, whose parameters all have 4 or 8 bytes. */
static inline bool request_arguments(const struct request *request, const struct function *function, void *out)
{
    void *const *source = request->parameters;
    if (!source || !function->has_plain_parameters)
        return request_any_arguments(request, function, out);
    const struct logged_parameter *parameters = function->parameters;
    for (size_t i = function->parameter_count; i--;) {
        const void *value = source[i];
        uint8_t *place = (uint8_t *)out + parameters[i].offset;
        if (!value)
            return false;
        if (parameters[i].size_bytes == sizeof(uint64_t))
            memcpy(place, value, sizeof(uint64_t));
        else
            memcpy(place, value, sizeof(uint32_t));
    }
    return true;
}

#endif
