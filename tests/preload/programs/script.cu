// Issues the work that its arguments describe, one command in each. See test_between_launches.py.
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

#define MUST(call) ((call) == cudaSuccess ? (void)0 : (std::fprintf(stderr, "failed: %s\n", #call), std::exit(1)))

constexpr int kBuffers = 4, kWords = 256, kEvents = 3;

__global__ void increment(int *out, const int *in, int step)
{
    int i = (blockIdx.x * blockDim.x + threadIdx.x) * step;
    out[i] = in[i] + 1;
}

__global__ void move(int *out, const int *in, int step)
{
    int i = (blockIdx.x * blockDim.x + threadIdx.x) * step;
    out[i] = in[i];
}

// Moves, and then replaces the even words.
__global__ void patch(int *out, const int *in, int step)
{
    int i = (blockIdx.x * blockDim.x + threadIdx.x) * step;
    out[i] = in[i];
    __syncthreads();
    if (threadIdx.x % 2)
        out[i - step] = 0;
}

int main(int argc, char **argv)
{
    int *buffers[kBuffers];
    cudaEvent_t events[kEvents];
    cudaStream_t streams[] = {cudaStreamLegacy, cudaStreamPerThread, nullptr, nullptr, nullptr, nullptr};
    for (int i = 2; i < 6; i++)
        MUST(cudaStreamCreateWithFlags(&streams[i], i == 2 ? cudaStreamDefault : cudaStreamNonBlocking));
    for (auto &buffer : buffers)
        MUST(cudaMalloc(&buffer, kWords * sizeof(int)));
    for (auto &event : events)
        MUST(cudaEventCreate(&event));
    cudaGraph_t graph;
    cudaGraphExec_t executable = nullptr;
    std::vector<cudaGraphNode_t> nodes;
    MUST(cudaGraphCreate(&graph, 0));

    for (int i = 1; i < argc; i++) {
        std::istringstream words(argv[i]);
        std::string verb;
        int a = 0, b = 0, to_word = 0, from = 0, from_word = 0, count = 0, step = 0;
        words >> verb >> a >> b >> to_word >> from >> from_word >> count >> step;
        int *out = buffers[b % kBuffers] + to_word, *in = buffers[from] + from_word;
        size_t pitch = step * sizeof(int);
        if (verb == "increment" || verb == "move" || verb == "patch") {
            auto kernel = verb == "move" ? move : verb == "patch" ? patch : increment;
            kernel<<<count / 8, 8, 0, streams[a]>>>(out, in, step);
        } else if (verb == "copy") {
            MUST(cudaMemcpy2DAsync(out, pitch, in, pitch, sizeof(int), count, cudaMemcpyDefault, streams[a]));
        } else if (verb == "set") {
            MUST(cudaMemset2DAsync(out, pitch, i, sizeof(int), count, streams[a]));
        } else if (verb == "node") { // `a` has a bit for each earlier node that it depends on
            std::vector<cudaGraphNode_t> after;
            for (size_t n = 0; n < nodes.size(); n++)
                if (a >> n & 1)
                    after.push_back(nodes[n]);
            void *arguments[] = {&out, &in, &step};
            cudaKernelNodeParams kernel = {(void *)increment, dim3(count / 8), dim3(8), 0, arguments, nullptr};
            MUST(cudaGraphAddKernelNode(&nodes.emplace_back(), graph, after.data(), after.size(), &kernel));
        } else if (verb == "graph") {
            if (!executable)
                MUST(cudaGraphInstantiate(&executable, graph));
            MUST(cudaGraphLaunch(executable, streams[a]));
        } else if (verb == "record") {
            MUST(cudaEventRecord(events[b], streams[a]));
        } else if (verb == "wait") {
            MUST(cudaStreamWaitEvent(streams[a], events[b]));
        } else if (verb == "renew") {
            MUST(cudaFree(buffers[a]));
            MUST(cudaMalloc(&buffers[a], kWords * sizeof(int)));
        } else {
            MUST(verb == "await-stream"  ? cudaStreamSynchronize(streams[a])
                 : verb == "await-event" ? cudaEventSynchronize(events[a])
                                         : cudaDeviceSynchronize());
        }
    }
    MUST(cudaGetLastError());
    MUST(cudaDeviceSynchronize());
}
