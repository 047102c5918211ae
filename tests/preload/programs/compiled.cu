// Compiles a kernel with NVRTC to a cubin, asking for neither PTX nor line information.
#include "scenario.cuh"

#include <nvrtc.h>

static const char source[] = "extern \"C\" __global__ void poke(char *buffer) {\n"
                             "    *(int *)(buffer + threadIdx.x) = 0; // from memory\n"
                             "}\n";

SCENARIO(misaligned)
{
    Arguments a;
    nvrtcProgram program;
    const char *options[] = {"-arch=sm_90"};
    size_t cubin_bytes;
    MUST(nvrtcCreateProgram(&program, source, "no-such-file.cu", 0, nullptr, nullptr));
    MUST(nvrtcCompileProgram(program, 1, options));
    MUST(nvrtcGetCUBINSize(program, &cubin_bytes));
    std::string cubin(cubin_bytes, '\0');
    MUST(nvrtcGetCUBIN(program, cubin.data()));
    CUmodule module;
    CUfunction function;
    MUST(cuModuleLoadData(&module, cubin.data()));
    MUST(cuModuleGetFunction(&function, module, "poke"));
    expect_refusal(cuLaunchKernel(function, 1, 1, 1, 2, 1, 1, 0, 0, a.list, nullptr), cudaErrorMisalignedAddress);
}
