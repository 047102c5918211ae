// Kernels that take sines and cosines of their data.
#include <cmath>
#include <vector>

#include "scenario.cuh"

constexpr int many_blocks = 1000, count = many_blocks * threads - 5;

template <class T> __device__ T wave(T angle)
{
    return sin(angle) + tan(angle / 2) * cos(angle * 3);
}

// The last block's tile is not full, and every thread computes with its element.
template <class T> __global__ void reverse_waves(T *out, const T *in, int stored)
{
    __shared__ T angles[threads], waves[threads];
    const int first = blockIdx.x * threads, partner = threads - 1 - threadIdx.x;
    if (first + threadIdx.x < count)
        angles[threadIdx.x] = in[first + threadIdx.x];
    __syncthreads();
    waves[threadIdx.x] = wave(angles[threadIdx.x]);
    __syncthreads();
    if (first + partner < stored)
        out[first + partner] = waves[partner];
}

template <class T> __global__ void mark_sine(int *marks, const T *in, int reach)
{
    const int index = blockIdx.x * threads + threadIdx.x;
    const T sine = sin(in[index]);
    marks[3 * index + 1 + (sine == sine ? (int)(reach * (sine < 0 ? -1.0 : 1.0)) : 0)] = 1;
}

// Only the first `written` angles are, in shared memory or in global. The first `used` are counted by their sines.
template <class T> __global__ void count_sines(int *counts, const T *in, bool staged, int written, int used)
{
    __shared__ T angles[threads], waves[threads];
    const int partner = threads - 1 - threadIdx.x;
    if (threadIdx.x < written || !staged)
        angles[threadIdx.x] = in[threadIdx.x];
    waves[threadIdx.x] = wave(angles[threadIdx.x]) + pow(angles[threadIdx.x], T(1.5));
    __syncthreads();
    if (partner < used)
        atomicAdd(&counts[(int)waves[partner] & 7], 1);
}

template <class T> static void count_part(bool staged, int too_many)
{
    const int written = threads - 5;
    T *in;
    MUST(cudaMalloc(&in, threads * sizeof(T)));
    MUST(cudaMemset(in, 0, written * sizeof(T)));
    count_sines<<<1, threads>>>((int *)allocate(8 * sizeof(int)), in, staged, written, written + too_many);
    expect_success(cudaGetLastError());
}

static void count_parts(int too_many)
{
    for (bool staged : {true, false}) {
        count_part<float>(staged, too_many);
        count_part<double>(staged, too_many);
    }
}

template <class T> static void reverse(int stored)
{
    const size_t bytes = many_blocks * threads * sizeof(T);
    reverse_waves<<<many_blocks, threads>>>((T *)allocate(bytes), (T *)allocate(bytes), stored);
    expect_success(cudaGetLastError());
}

// Both signs of the least and the greatest significand, with every exponent.
template <class T, class Bits> static void mark(int significand_bits, int reach)
{
    std::vector<Bits> angles;
    for (Bits top = 0; top >> (8 * sizeof(T) - significand_bits) == 0; top++)
        angles.insert(angles.end(), {top << significand_bits, ((top + 1) << significand_bits) - 1});
    T *in = (T *)allocate(angles.size() * sizeof(T));
    MUST(cudaMemcpy(in, angles.data(), angles.size() * sizeof(T), cudaMemcpyHostToDevice));
    mark_sine<<<angles.size() / threads, threads>>>((int *)allocate(3 * angles.size() * sizeof(int)), in, reach);
    expect_success(cudaGetLastError());
}

SCENARIO(unwritten_dropped)
{
    reverse<float>(count);
    reverse<double>(count);
}

SCENARIO(unwritten_stored)
{
    reverse<float>(count + 1);
    reverse<double>(count + 1);
}

SCENARIO(written_counted)
{
    count_parts(0);
}

SCENARIO(unwritten_counted)
{
    count_parts(1);
}

SCENARIO(index_within)
{
    mark<float, uint32_t>(23, 1);
    mark<double, uint64_t>(52, 1);
}

SCENARIO(index_beyond)
{
    mark<float, uint32_t>(23, 1 << 20);
}
