// Launches whose addresses and branches depend on device data, which changes between them.
#include <cassert>
#include <vector>

#include "scenario.cuh"

constexpr int many_blocks = 300, many = many_blocks * 64, rows = 1000, rare = 12345;

__global__ void gather(float *out, const float *table, const int *indices)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = table[indices[i]];
}

__global__ void gather_bytes(float *out, const char *table, const int *offsets)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = *reinterpret_cast<const float *>(table + offsets[i]);
}

__global__ void gather_asserting(float *out, const float *table, const int *indices)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x, index = indices[i];
    assert(index < rows);
    out[i] = table[index];
}

// Sums as many elements as its index says, with no index past the table unless that is.
__global__ void sum_up_to(float *out, const float *table, const int *indices)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int at = indices[i]; at >= 0; at -= 97)
        sum += table[at];
    out[i] = sum;
}

__global__ void scatter(float *out, const float *table, const int *indices)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[indices[i]] = table[0] + i;
}

struct Indexed {
    float *out = allocate(many * sizeof(float)), *table = allocate(rows * sizeof(float));
    int *indices = reinterpret_cast<int *>(allocate(many * sizeof(int)));

    void fill(int step, int end, int at_rare)
    {
        std::vector<int> host(many);
        for (int i = 0; i < many; i++)
            host[i] = i == rare ? at_rare : i * step % end;
        MUST(cudaMemcpy(indices, host.data(), many * sizeof(int), cudaMemcpyHostToDevice));
    }

    template <class Kernel> void run_with_last(Kernel *kernel, int last)
    {
        for (int step = 1; step <= 3; step++) {
            fill(step, rows, step == 3 ? last : 0);
            kernel<<<many_blocks, 64>>>(out, table, indices);
        }
    }
};

SCENARIO(gather_in_bounds)
{
    Indexed data;
    std::vector<float> host(rows);
    for (int i = 0; i < rows; i++)
        host[i] = i;
    MUST(cudaMemcpy(data.table, host.data(), rows * sizeof(float), cudaMemcpyHostToDevice));
    data.run_with_last(gather, rows - 1);
    MUST(cudaMemcpy(host.data(), data.out + rare, 2 * sizeof(float), cudaMemcpyDeviceToHost));
    EXPECT(host[0], rows - 1);
    EXPECT(host[1], (rare + 1) * 3 % rows);
    data.run_with_last(sum_up_to, rows - 1);
    data.run_with_last(gather_asserting, rows - 1);
    expect_success(cudaGetLastError());
}

SCENARIO(gather_one_past_the_end)
{
    Indexed().run_with_last(gather, rows);
    expect_success(cudaGetLastError());
}

SCENARIO(loop_one_past_the_end)
{
    Indexed().run_with_last(sum_up_to, rows);
    expect_success(cudaGetLastError());
}

SCENARIO(gather_misaligned)
{
    Indexed data;
    for (int offset : {8, 12, 14}) {
        data.fill(4, rows * sizeof(float), offset);
        gather_bytes<<<many_blocks, 64>>>(data.out, reinterpret_cast<char *>(data.table), data.indices);
    }
    expect_refusal(cudaGetLastError(), cudaErrorMisalignedAddress);
}

// The table and the output share an allocation, and one index reaches from the one into the other.
SCENARIO(gather_from_its_own_output)
{
    Indexed data;
    data.table = allocate((rows + many) * sizeof(float));
    data.out = data.table + rows;
    data.run_with_last(gather, rows + 5);
    expect_success(cudaGetLastError());
}

SCENARIO(table_shrinks)
{
    Indexed data;
    data.run_with_last(gather, rows - 1);
    gather<<<many_blocks, 64>>>(data.out, data.table + 64, data.indices);
    expect_success(cudaGetLastError());
}

SCENARIO(scatter_collides_at_the_third_launch)
{
    Indexed data;
    for (int target : {rare, rare, 7}) {
        data.fill(1, many, target);
        scatter<<<many_blocks, 64>>>(data.out, data.table, data.indices);
    }
    expect_success(cudaGetLastError());
}

SCENARIO(replayed_gather_one_past_the_end)
{
    Indexed data;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    MUST(cudaStreamCreate(&stream));
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    gather<<<many_blocks, 64, 0, stream>>>(data.out, data.table, data.indices);
    MUST(cudaStreamEndCapture(stream, &graph));
    MUST(cudaGraphInstantiate(&ready, graph));
    for (int last : {0, rows - 1, rows}) {
        data.fill(1, rows, last);
        expect_success(cudaGraphLaunch(ready, stream));
    }
}
