// Verdicts on disk: launches that differ from the plain ones in one thing. Each is the first of its process.
#include "scenario.cuh"

#include <cstdint>
#include <vector>

__device__ float scales[vectors];

__global__ void scale(float *target)
{
    target[threadIdx.x] = scales[threadIdx.x] + 1;
}

__global__ void gather(float *target, const float *source, const int *indices)
{
    target[threadIdx.x] = source[indices[threadIdx.x]];
}

__global__ void clear_by_address(float *target)
{
    target[threadIdx.x + reinterpret_cast<uintptr_t>(target) / 4096 % 2] = 0;
}

__global__ void load_box(const __grid_constant__ CUtensorMap map, float *target)
{
    __shared__ __align__(128) float box[threads];
    __shared__ uint64_t landed;
    const unsigned to = __cvta_generic_to_shared(box), barrier = __cvta_generic_to_shared(&landed);
    asm volatile(
        "mbarrier.init.shared.b64 [%1], 1; fence.proxy.async;"
        "mbarrier.arrive.expect_tx.shared.b64 _, [%1], 128;"
        "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%2, {0}], [%1];"
        "{ .reg .pred over; WAIT: mbarrier.try_wait.parity.shared.b64 over, [%1], 0; @!over bra WAIT; }" ::"r"(to),
        "r"(barrier), "l"(&map)
        : "memory");
    *target = box[threads - 1] + 1;
}

static float *allocate_unwritten()
{
    float *buffer;
    MUST(cudaMalloc(&buffer, buffer_bytes));
    return buffer;
}

static void launch_changed(const std::function<void(Arguments &)> &change)
{
    Arguments a;
    change(a);
    a.launch();
}

static void launch_box(float *tensor, cuuint32_t box)
{
    CUtensorMap map;
    const cuuint64_t extent = vectors, stride = 0;
    const cuuint32_t step = 1;
    MUST(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 1, tensor, &extent, &stride, &box, &step,
                                CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                                CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    load_box<<<1, 1>>>(map, allocate());
}

static void launch_gather(int last_index)
{
    std::vector<int> indices(threads);
    indices.back() = last_index;
    int *on_device = reinterpret_cast<int *>(allocate());
    MUST(cudaMemcpy(on_device, indices.data(), threads * sizeof(int), cudaMemcpyHostToDevice));
    gather<<<1, threads>>>(allocate(), allocate(), on_device);
}

static void launch_on_written(size_t written_bytes)
{
    launch_changed([&](Arguments &a) { MUST(cudaMemset(a.source = allocate_unwritten(), 0, written_bytes)); });
}

SCENARIO(plain)
{
    launch_changed([](Arguments &) {});
}

SCENARIO(other_scale_and_place)
{
    allocate(1 << 20);
    launch_changed([](Arguments &a) { a.scale = 2; });
}

SCENARIO(other_offset)
{
    launch_changed([](Arguments &a) { a.offset = 2; });
}

SCENARIO(other_alignment)
{
    launch_changed([](Arguments &a) { a.source += 2; });
}

SCENARIO(smaller_target)
{
    launch_changed([](Arguments &a) { a.target = allocate(buffer_bytes - 64); });
}

SCENARIO(freed_target)
{
    launch_changed([](Arguments &a) { MUST(cudaFree(a.target)); });
}

SCENARIO(same_buffer)
{
    launch_changed([](Arguments &a) { a.target = a.source; });
}

SCENARIO(larger_grid)
{
    mirror<<<blocks + 1, threads>>>(allocate(), allocate(), 0, 1);
}

SCENARIO(enough_written)
{
    launch_on_written(vectors * sizeof(float4));
}

SCENARIO(too_little_written)
{
    launch_on_written(vectors * sizeof(float4) - 12);
}

SCENARIO(output_read_next)
{
    Arguments a;
    a.target = allocate_unwritten();
    a.launch();
    // Only the last element of the output is unwritten.
    mirror<<<blocks, threads>>>(a.target, a.source, 0, 1);
    mirror<<<blocks, threads>>>(a.target, a.source, 4, 1);
}

SCENARIO(variable)
{
    scale<<<1, threads>>>(allocate());
}

SCENARIO(variable_as_argument)
{
    float *address;
    MUST(cudaGetSymbolAddress(reinterpret_cast<void **>(&address), scales));
    scale<<<1, threads>>>(address + 1);
}

SCENARIO(good_indices)
{
    launch_gather(1);
}

SCENARIO(bad_indices)
{
    launch_gather(1 << 10);
}

SCENARIO(map)
{
    launch_box(allocate(), threads);
}

SCENARIO(map_with_larger_box)
{
    launch_box(allocate(), 2 * threads);
}

SCENARIO(map_of_smaller_tensor)
{
    launch_box(allocate(16), threads);
}

SCENARIO(address_as_number)
{
    clear_by_address<<<1, threads>>>(allocate());
}

SCENARIO(many_shapes)
{
    Arguments a;
    a.source = allocate(1 << 20);
    const int first = std::atoi(std::getenv("FIRST"));
    for (a.offset = 4 * first; a.offset < 4 * (first + 500); a.offset += 4)
        MUST(a.launch());
}
