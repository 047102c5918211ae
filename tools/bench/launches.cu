// Patterns of small launches, for the cost of the hooks, the cache and the ration.
//   launches PATTERN WARM_UP COUNT [THREADS]   prints the time of one of COUNT launches that follow WARM_UP others
#include <cuda_pipeline.h>

#include <pthread.h>
#include <thread>

#include "kernels/program.cuh"

constexpr int kThreads = 128, kBuffers = 64, kStreams = 8, kSpareElements = 1 << 22;

__global__ void empty()
{
}

// Stages the same row `rounds` times, so the work grows with the grid and the loop but the data does not.
__global__ void sum_rounds(float *out, const float *in, int rounds, int skip, float scale)
{
    __shared__ float staged[kThreads];
    float sum = 0;
    for (int round = 0; round < rounds; round++) {
        __pipeline_memcpy_async(&staged[threadIdx.x], in + skip + threadIdx.x, sizeof(float));
        __pipeline_commit();
        __pipeline_wait_prior(0);
        __syncthreads();
        sum += staged[kThreads - 1 - threadIdx.x];
        __syncthreads();
    }
    if (threadIdx.x == 0)
        out[blockIdx.x] = sum * scale;
}

// Moves each index on, so that no two launches read the same ones.
__global__ void gather(float *out, const float *in, int *indices)
{
    out[threadIdx.x] = in[indices[threadIdx.x]];
    indices[threadIdx.x] = (indices[threadIdx.x] + 1) % kSpareElements;
}

// One tile of a matrix for each block, found by division.
__global__ void clear_tiles(float *out, int across)
{
    int row = blockIdx.x / across, column = blockIdx.x % across;
    if (threadIdx.x < 2)
        out[(row * across + column) * 2 + threadIdx.x] = 0;
}

template <class T> static T *device_zeros(size_t count)
{
    T *device;
    must(cudaMalloc(&device, count * sizeof(T)));
    must(cudaMemset(device, 0, count * sizeof(T)));
    return device;
}

using Pattern = std::function<void(int)>; // makes launch number i

static Pattern pattern_named(const std::string &name)
{
    float *out = device_zeros<float>(kSpareElements), *in = device_zeros<float>(kSpareElements + kThreads);
    int *indices = device_zeros<int>(kThreads);
    std::vector<float *> buffers(kBuffers);
    std::generate(buffers.begin(), buffers.end(), [] { return device_zeros<float>(kThreads); });
    std::vector<cudaStream_t> streams(name == "streams" ? kStreams : 0);
    for (cudaStream_t &stream : streams)
        must(cudaStreamCreate(&stream));
    std::map<std::string, Pattern> patterns = {
        {"empty", [](int) { empty<<<1, 1>>>(); }},
        {"same", [=](int) { sum_rounds<<<1, kThreads>>>(out, in, 1, 0, 1); }},
        {"buffers", [=](int i) { sum_rounds<<<1, kThreads>>>(buffers[i % kBuffers], in, 1, 0, 1); }},
        {"streams",
         [=](int i) { sum_rounds<<<1, kThreads, 0, streams[i % kStreams]>>>(buffers[i % kBuffers], in, 1, 0, 1); }},
        {"scalar", [=](int i) { sum_rounds<<<1, kThreads>>>(out, in, 1, 0, float(i)); }},
        {"shapes", [=](int i) { sum_rounds<<<1 + i % 8, kThreads>>>(out, in, 4, i % kSpareElements, 1); }},
        {"indices", [=](int) { gather<<<1, kThreads>>>(out, in, indices); }},
        {"base", [=](int) { sum_rounds<<<100000, kThreads>>>(out, in, 100, 0, 1); }},
        {"tenfold-grid", [=](int) { sum_rounds<<<1000000, kThreads>>>(out, in, 100, 0, 1); }},
        {"divided", [=](int) { clear_tiles<<<100000, kThreads>>>(out, 1000); }},
        {"tenfold-divided", [=](int) { clear_tiles<<<1000000, kThreads>>>(out, 1000); }},
        {"tenfold-loop", [=](int) { sum_rounds<<<100000, kThreads>>>(out, in, 1000, 0, 1); }},
    };
    return patterns[name];
}

int main(int argc, char **argv)
{
    Pattern launch = argc == 4 || argc == 5 ? pattern_named(argv[1]) : nullptr;
    if (!launch) {
        std::fprintf(stderr, "usage: %s PATTERN WARM_UP COUNT [THREADS]\n", argv[0]);
        return kUsageStatus;
    }
    int warm_up = std::atoi(argv[2]), count = std::atoi(argv[3]);
    std::vector<std::thread> threads(argc == 5 ? std::atoi(argv[4]) : 1);
    // On the virtual device, the first thousand waits leave its memory guarded.
    for (int i = 0; i < warm_up; i++) {
        launch(i);
        must(cudaDeviceSynchronize());
    }
    // No thread ends early, so that every run pays for the start of as many.
    pthread_barrier_t all_done;
    pthread_barrier_init(&all_done, nullptr, threads.size());
    auto launch_on_all_threads = [&] {
        for (std::thread &thread : threads)
            thread = std::thread([&] {
                for (int i = 0; i < count; i++)
                    launch(warm_up + i);
                must(cudaGetLastError());
                pthread_barrier_wait(&all_done);
            });
        for (std::thread &thread : threads)
            thread.join();
    };
    Timing all = time_launches(launch_on_all_threads, 1);
    must(all.status);
    std::printf("%s: later launches %.6f ms\n", argv[1], all.each_ms / count / threads.size());
}
