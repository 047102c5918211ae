// A caching allocator with the names and the trace of PyTorch's, for machines that lack it. It has one segment.
#include <cuda_runtime.h>

#include <cstdint>
#include <functional>
#include <memory>

namespace c10::cuda::CUDACachingAllocator
{

struct TraceEntry {
    int action;
    int8_t device;
#ifdef OTHER_LAYOUT
    size_t inserted[2];
#endif
    size_t address;
    std::shared_ptr<int> context;
    cudaStream_t stream;
    size_t size;
};

namespace Native
{
struct NativeCachingAllocator {
    virtual void attachAllocatorTraceTracker(std::function<void(const TraceEntry &)> added);
    std::function<void(const TraceEntry &)> tracker;
};

void NativeCachingAllocator::attachAllocatorTraceTracker(std::function<void(const TraceEntry &)> added)
{
    tracker = added;
}
} // namespace Native

static Native::NativeCachingAllocator native;
Native::NativeCachingAllocator *allocator = &native;

static void trace(int action, const void *address, size_t size, cudaStream_t stream)
{
    TraceEntry entry = {action};
    entry.address = reinterpret_cast<size_t>(address);
    entry.stream = stream;
    entry.size = size;
    if (native.tracker)
        native.tracker(entry);
}

extern "C" float *tensor_at(size_t offset, size_t size, cudaStream_t stream)
{
    constexpr size_t segment_bytes = 1 << 20;
    static char *segment;
    if (!segment && cudaMalloc(&segment, segment_bytes) == cudaSuccess)
        trace(3, segment, segment_bytes, stream);
    trace(0, segment + offset, size, stream);
    return reinterpret_cast<float *>(segment + offset);
}

extern "C" void tensor_free(float *tensor)
{
    trace(1, tensor, 0, nullptr);
}

} // namespace c10::cuda::CUDACachingAllocator
