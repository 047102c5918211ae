#include "preload/state/textures.h"

#include "base/table.h"
#include "preload/process/process.h"
#include "preload/state/green.h"
#include "preload/state/hash_table.h"
#include "preload/state/memory/allocations.h"

struct texture_key {
    CUcontext context;
    CUtexObject object;
};

struct viewer {
    struct texture_key key;
    struct strided bytes;
    UT_hash_handle hh;
};

static struct viewer *viewers;

static unsigned hash_of(struct texture_key key)
{
    return (unsigned)hash_mix((uintptr_t)key.context, key.object);
}

static struct viewer *find(CUcontext context, CUtexObject object)
{
    struct viewer *viewer;
    const struct texture_key key = {green_owner(context), object};
    HASH_FIND_BYHASHVALUE(hh, viewers, &key, sizeof key, hash_of(key), viewer);
    return viewer;
}

/* The rows of a format that is not plain are taken to fill their pitch. */
static uint64_t row_bytes(const CUDA_RESOURCE_DESC *resource)
{
    const uint64_t channels = resource->res.pitch2D.width * resource->res.pitch2D.numChannels;
    switch (resource->res.pitch2D.format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return channels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4 * channels;
    default:
        return resource->res.pitch2D.pitchInBytes;
    }
}

void textures_add(CUtexObject object, const CUDA_RESOURCE_DESC *resource)
{
    struct viewer *viewer = calloc(1, sizeof *viewer);
    if (!viewer)
        return;
    viewer->key = (struct texture_key){green_owner(driver_current_context()), object};
    if (resource->resType == CU_RESOURCE_TYPE_LINEAR)
        viewer->bytes = (struct strided){resource->res.linear.devPtr, resource->res.linear.sizeInBytes, 1, 0};
    else if (resource->resType == CU_RESOURCE_TYPE_PITCH2D)
        viewer->bytes = (struct strided){resource->res.pitch2D.devPtr, row_bytes(resource),
                                         resource->res.pitch2D.height, resource->res.pitch2D.pitchInBytes};
    process_lock();
    HASH_ADD_BYHASHVALUE(hh, viewers, key, sizeof viewer->key, hash_of(viewer->key), viewer);
    if (!HASH_HOLDS(viewer))
        free(viewer);
    allocations_generation++;
    process_unlock();
}

static void drop(struct viewer *viewer)
{
    assert((viewer == viewers) == !viewer->hh.prev);
    HASH_DEL(viewers, viewer);
    free(viewer);
    allocations_generation++;
}

void textures_forget(CUcontext context, CUtexObject object)
{
    process_lock();
    struct viewer *named = object ? find(context, object) : NULL;
    if (named)
        drop(named);
    for (struct viewer *viewer = object ? NULL : viewers, *next; viewer; viewer = next) {
        next = viewer->hh.next;
        if (viewer->key.context == context)
            drop(viewer);
    }
    process_unlock();
}

uint64_t textures_next(CUcontext context, CUtexObject object, uint64_t after, struct strided *bytes)
{
    process_lock();
    const struct viewer *last = after && !object ? find(context, after) : NULL;
    const struct viewer *viewer = object ? (after ? NULL : find(context, object)) : last ? last->hh.next : viewers;
    while (viewer && viewer->key.context != green_owner(context))
        viewer = viewer->hh.next;
    const uint64_t found = viewer ? viewer->key.object : 0;
    if (viewer)
        *bytes = viewer->bytes;
    process_unlock();
    return found;
}
