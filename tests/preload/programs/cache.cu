// The verdict cache: what must hit, and each single change that must bring the finding. Run with --reject all.
#include "scenario.cuh"

#include <dlfcn.h>

#include <vector>

static void warm(Arguments &a)
{
    expect_success(a.launch());
    expect_success(a.launch());
    EXPECT(asynccheck_error_count(), 0);
}

SCENARIO(changed_offset)
{
    Arguments a;
    warm(a);
    a.offset = 2;
    expect_refusal(a.launch(), cudaErrorMisalignedAddress);
    a.offset = 0;
    expect_success(a.launch());
}

SCENARIO(changed_alignment)
{
    Arguments a;
    a.source = allocate(2 * buffer_bytes);
    warm(a);
    a.source += 2;
    expect_refusal(a.launch(), cudaErrorMisalignedAddress);
}

SCENARIO(smaller_allocation)
{
    Arguments a;
    warm(a);
    MUST(cudaFree(a.target));
    a.target = allocate(buffer_bytes - 64);
    expect_refusal(a.launch(), cudaErrorLaunchFailure);
    // Most likely at the same address again: the hazard must not be served from the cache either.
    MUST(cudaFree(a.target));
    a.target = allocate();
    expect_success(a.launch());
}

SCENARIO(freed_allocation)
{
    Arguments a;
    warm(a);
    MUST(cudaFree(a.target));
    EXPECT(a.launch() != cudaSuccess, true);
}

SCENARIO(overlapping_arguments)
{
    Arguments a;
    warm(a);
    a.target = a.source;
    expect_refusal(a.launch(), cudaErrorLaunchFailure);
}

SCENARIO(lowered_opt_in)
{
    Arguments a;
    MUST(cudaFuncSetAttribute(mirror, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
    expect_success(a.launch(0, 60000));
    MUST(cudaFuncSetAttribute(mirror, cudaFuncAttributeMaxDynamicSharedMemorySize, 50000));
    EXPECT(a.launch(0, 60000), cudaErrorInvalidValue);
    MUST(cudaFuncSetAttribute(mirror, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
    expect_success(a.launch(0, 60000));
}

// The first parameter moves the map to an offset on which the driver and the PTX disagree.
__global__ void store_box(int row, const __grid_constant__ CUtensorMap map)
{
    __shared__ alignas(128) float tile[4][8];
    tile[threadIdx.x / 8][threadIdx.x % 8] = 1;
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    if (threadIdx.x == 0)
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, %1}], [%2];\n"
                     "cp.async.bulk.commit_group;\ncp.async.bulk.wait_group 0;" ::"l"(&map),
                     "r"(row), "r"((unsigned)__cvta_generic_to_shared(tile))
                     : "memory");
}

static CUresult encode(CUtensorMap *map, float *tensor, cuuint32_t box_rows, cuuint64_t pitch_bytes = 32)
{
    cuuint64_t extents[] = {8, 16};
    cuuint32_t box[] = {8, box_rows}, steps[] = {1, 1};
    return cuTensorMapEncodeTiled(map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, tensor, extents, &pitch_bytes, box, steps,
                                  CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                                  CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

static cudaError_t launch_store(const CUtensorMap &map)
{
    store_box<<<1, 32>>>(0, map);
    return cudaGetLastError();
}

SCENARIO(changed_tensor_map)
{
    CUtensorMap map;
    float *tensor = allocate();
    MUST(encode(&map, tensor, 4));
    expect_success(launch_store(map));
    MUST(cuTensorMapReplaceAddress(&map, allocate()));
    expect_success(launch_store(map));
    MUST(encode(&map, tensor, 16));
    EXPECT(launch_store(map) != cudaSuccess, true);
}

SCENARIO(freed_tensor)
{
    CUtensorMap map;
    float *tensor = allocate();
    MUST(encode(&map, tensor, 4));
    expect_success(launch_store(map));
    MUST(cudaFree(tensor));
    EXPECT(launch_store(map) != cudaSuccess, true);
}

SCENARIO(bad_tensor_map)
{
    CUtensorMap map;
    for (int i = 0; i < 25; i++)
        EXPECT(encode(&map, allocate(), 4, 40), CUDA_ERROR_INVALID_VALUE);
}

__global__ void fill_unless(const float *workspace, float *fallback)
{
    if (!workspace)
        fallback[threadIdx.x] = 1;
}

SCENARIO(pointer_turns_null)
{
    float *workspace = allocate(), *fallback = allocate(16);
    for (float *given : {workspace, allocate(), static_cast<float *>(nullptr), workspace}) {
        fill_unless<<<1, threads>>>(given, fallback);
        EXPECT(cudaGetLastError() != cudaSuccess, !given);
    }
}

__device__ float table[vectors];

__global__ void reverse_table(float *target)
{
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    target[vectors - 1 - index] = table[index] + 1;
}

SCENARIO(argument_aliases_a_symbol)
{
    float *address;
    MUST(cudaGetSymbolAddress((void **)&address, table));
    // With the symbol's alignment, so that only the overlap differs.
    float *other = allocate() + uintptr_t(address) % 256 / sizeof(float);
    for (float *target : {other, other, address}) {
        reverse_table<<<blocks, threads>>>(target);
        EXPECT(cudaGetLastError() != cudaSuccess, target == address);
    }
}

// Block 0 stores a box through the map, and block 1 stores through the pointer.
__global__ void store_twice(const __grid_constant__ CUtensorMap map, float *target)
{
    __shared__ alignas(128) float tile[threads];
    tile[threadIdx.x] = 1;
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    if (blockIdx.x)
        target[threadIdx.x] = 2;
    else if (threadIdx.x == 0)
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, 0}], [%1];\n"
                     "cp.async.bulk.commit_group;\ncp.async.bulk.wait_group 0;" ::"l"(&map),
                     "r"((unsigned)__cvta_generic_to_shared(tile))
                     : "memory");
}

SCENARIO(argument_aliases_a_tensor)
{
    CUtensorMap map;
    float *tensor = allocate();
    MUST(encode(&map, tensor, 4));
    for (float *target : {allocate(), allocate(), tensor}) {
        store_twice<<<blocks, threads>>>(map, target);
        EXPECT(cudaGetLastError() != cudaSuccess, target == tensor);
    }
}

struct Targets {
    float *at[2];
};

// The first pointer is a base, and is also read as plain bytes.
__global__ void fill_first(const __grid_constant__ Targets targets)
{
    if (targets.at[threadIdx.x % 2])
        targets.at[0][threadIdx.x] = 1;
}

SCENARIO(freed_member)
{
    Targets targets = {allocate(), nullptr};
    fill_first<<<1, threads>>>(targets);
    expect_success(cudaGetLastError());
    MUST(cudaFree(targets.at[0]));
    fill_first<<<1, threads>>>(targets);
    EXPECT(cudaGetLastError() != cudaSuccess, true);
}

__global__ void fill_by_rank(float *target)
{
    target[__clusterRelativeBlockRank() * threads + threadIdx.x + blockIdx.x * 2 * threads] = 1;
}

static void launch_in_clusters(const std::function<void(int)> &set_width)
{
    float *target = allocate(3 * threads * sizeof(float));
    MUST(cudaFuncSetAttribute(fill_by_rank, cudaFuncAttributeRequiredClusterHeight, 1));
    MUST(cudaFuncSetAttribute(fill_by_rank, cudaFuncAttributeRequiredClusterDepth, 1));
    for (int width : {1, 1, 2, 1}) {
        set_width(width);
        fill_by_rank<<<blocks, threads>>>(target);
        EXPECT(cudaGetLastError() != cudaSuccess, width == 2);
    }
}

SCENARIO(cluster_set_by_the_runtime)
{
    launch_in_clusters(
        [](int width) { MUST(cudaFuncSetAttribute(fill_by_rank, cudaFuncAttributeRequiredClusterWidth, width)); });
}

static void set_cluster_with(decltype(cuFuncSetAttribute) *set)
{
    CUfunction function;
    MUST(cudaGetFuncBySymbol(&function, (void *)fill_by_rank));
    launch_in_clusters([&](int width) { MUST(set(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, width)); });
}

SCENARIO(cluster_set_by_the_driver)
{
    set_cluster_with(cuFuncSetAttribute);
}

// The C library's own dlsym gives the driver's function, so the checker cannot see the change.
SCENARIO(cluster_set_unseen)
{
    auto find = reinterpret_cast<decltype(dlsym) *>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
    void *set = find(dlopen("libcuda.so.1", RTLD_LAZY), "cuFuncSetAttribute");
    set_cluster_with(reinterpret_cast<decltype(cuFuncSetAttribute) *>(set));
}

SCENARIO(attributes_that_change_nothing)
{
    Arguments a;
    for (int i = 0; i < 5000; i++) {
        MUST(cudaFuncSetAttribute(mirror, cudaFuncAttributeMaxDynamicSharedMemorySize, 50000 + i));
        MUST(cudaFuncSetCacheConfig(mirror, cudaFuncCachePreferNone));
        MUST(a.launch());
    }
}

__global__ void scatter(const int *index, float *target)
{
    target[*index + threadIdx.x] = 1;
}

SCENARIO(variable_of_an_unloaded_module)
{
    const char text[] = ".version 8.0\n.target sm_80\n.address_size 64\n.visible .global .align 256 .b8 bytes[4096];";
    Arguments a;
    CUmodule module;
    MUST(cuModuleLoadData(&module, text));
    MUST(cuModuleGetGlobal(reinterpret_cast<CUdeviceptr *>(&a.target), nullptr, module, "bytes"));
    warm(a);
    MUST(cuModuleUnload(module));
    a.launch();
}

SCENARIO(changed_index_data)
{
    int *index = reinterpret_cast<int *>(allocate());
    float *target = allocate();
    for (int value : {0, 8, 16, 100000}) {
        MUST(cudaMemcpyAsync(index, &value, sizeof value, cudaMemcpyHostToDevice));
        scatter<<<1, threads>>>(index, target);
        EXPECT(cudaGetLastError() != cudaSuccess, value == 100000);
    }
}

// Launches as many times as the variable LAUNCHES says, for callgrind.
SCENARIO(fresh_buffers_and_scalars)
{
    std::vector<Arguments> sets(16);
    const char *count = std::getenv("LAUNCHES");
    for (int i = 0; i < (count ? std::atoi(count) : 64); i++) {
        Arguments &a = sets[i % sets.size()];
        a.scale = i;
        MUST(a.launch());
    }
    MUST(cudaDeviceSynchronize());
}

SCENARIO(shapes_that_never_repeat)
{
    constexpr int shapes = 6000;
    Arguments a;
    a.source = allocate(buffer_bytes + shapes * sizeof(float4));
    for (int i = 0; i < shapes; i++) {
        a.offset = 4 * i;
        MUST(a.launch());
    }
}
