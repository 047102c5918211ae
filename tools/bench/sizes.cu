// Programs whose size can be scaled, for the checker's peak memory.
//   sizes kernels COUNT      launches each kernel of a module of COUNT, and then the first in another shape
//   sizes strided BLOCKS     fills a matrix, with a block for each column of 1,024 bytes
#include <cuda.h>

#include "kernels/program.cuh"

constexpr int kThreads = 256;

static void must(CUresult status)
{
    must(static_cast<cudaError_t>(status));
}

// Reverses a block's values through shared memory, and adds its own number. It is PTX, as nvcc would take minutes.
static std::string kernel_text(int number)
{
    return ".visible .entry reverse" + std::to_string(number) + R"((.param .u64 data)
{
    .reg .b32 %r<8>;
    .reg .b64 %rd<5>;
    .shared .align 4 .b8 tile[1024];
    ld.param.u64 %rd1, [data];
    cvta.to.global.u64 %rd2, %rd1;
    mov.u32 %r1, %tid.x;
    mul.wide.u32 %rd3, %r1, 4;
    add.s64 %rd4, %rd2, %rd3;
    ld.global.u32 %r2, [%rd4];
    mov.u32 %r3, tile;
    mad.lo.s32 %r4, %r1, 4, %r3;
    st.shared.u32 [%r4], %r2;
    bar.sync 0;
    mad.lo.s32 %r5, %r1, -4, %r3;
    ld.shared.u32 %r6, [%r5+1020];
    add.s32 %r7, %r6, )" +
           std::to_string(number) + R"(;
    st.global.u32 [%rd4], %r7;
    ret;
}
)";
}

static void launch_kernels(int count)
{
    DeviceArray<int> values{std::vector<int>(kThreads)};
    std::string text = ".version 8.0\n.target sm_80\n.address_size 64\n";
    for (int number = 0; number < count; number++)
        text += kernel_text(number);
    CUmodule module;
    must(cuModuleLoadData(&module, text.c_str()));
    int *data = values.data();
    void *arguments[] = {&data};
    for (int number = 0; number <= count; number++) {
        CUfunction function;
        must(cuModuleGetFunction(&function, module, ("reverse" + std::to_string(number % count)).c_str()));
        must(cuLaunchKernel(function, 1, 1, 1, kThreads, 1, 1, number / count, nullptr, arguments, nullptr));
    }
}

__global__ void store_strided(int *out)
{
    out[size_t(threadIdx.x) * gridDim.x + blockIdx.x] = 1;
}

static void launch_strided(int blocks)
{
    int *out;
    must(cudaMalloc(&out, size_t(blocks) * kThreads * sizeof(int)));
    store_strided<<<blocks, kThreads>>>(out);
    must(cudaGetLastError());
}

int main(int argc, char **argv)
{
    std::map<std::string, void (*)(int)> programs = {{"kernels", launch_kernels}, {"strided", launch_strided}};
    if (argc != 3 || !programs.count(argv[1]) || std::atoi(argv[2]) < 1) {
        std::fprintf(stderr, "usage: %s kernels COUNT | strided BLOCKS\n", argv[0]);
        return kUsageStatus;
    }
    programs[argv[1]](std::atoi(argv[2]));
    must(cudaDeviceSynchronize());
}
