/* The calls that copy and set memory. Every copy is turned into a 3D one, and every memset into a 2D one. */
#include "virtual/driver/streams/stream.h"

CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D *copy, CUstream stream)
{
    LOCKED;
    return stream_resolve(&stream)
               ?: require(copy)
               ?: copy_check(copy)
               ?: stream_submit(stream, &(struct work){CU_GRAPH_NODE_TYPE_MEMCPY, .copy = *copy});
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *copy, CUstream stream)
{
#define SAME(field) .field = copy->field
#define SAME_SIDE(end)                                                                                              \
    SAME(end##XInBytes), SAME(end##Y), SAME(end##MemoryType), SAME(end##Host), SAME(end##Device), SAME(end##Array), \
        SAME(end##Pitch)
    return require(copy)
               ?: cuMemcpy3DAsync(
                      &(CUDA_MEMCPY3D){SAME_SIDE(src), SAME_SIDE(dst), SAME(WidthInBytes), SAME(Height), .Depth = 1},
                      stream);
}

CUresult copy_bytes(CUmemorytype from_type, CUmemorytype to_type, CUdeviceptr to, CUdeviceptr from, size_t size_bytes,
                    CUstream stream)
{
    CUDA_MEMCPY3D copy = {.srcMemoryType = from_type,
                          .srcHost = (void *)from,
                          .srcDevice = from,
                          .dstMemoryType = to_type,
                          .dstHost = (void *)to,
                          .dstDevice = to,
                          .WidthInBytes = size_bytes,
                          .Height = 1,
                          .Depth = 1};
    return cuMemcpy3DAsync(&copy, stream);
}

static CUresult submit_memset(CUDA_MEMSET_NODE_PARAMS params, CUstream stream)
{
    LOCKED;
    return stream_resolve(&stream)
               ?: (stream->capture ? CUDA_SUCCESS : memset_check(&params)) ?: stream_submit(stream, &(struct work){CU_GRAPH_NODE_TYPE_MEMSET, .memset = params});
}

#define MEMSET(name, type)                                                                                      \
    CUresult name(CUdeviceptr to, size_t pitch, type value, size_t width, size_t height, CUstream stream)       \
    {                                                                                                           \
        return submit_memset((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height}, stream); \
    }

MEMSET(cuMemsetD2D8Async, unsigned char)
MEMSET(cuMemsetD2D16Async, unsigned short)
MEMSET(cuMemsetD2D32Async, unsigned)
