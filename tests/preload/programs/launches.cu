// Every route of a launch, refusals, the launch rules, and the ends of modules and contexts.
#include "scenario.cuh"

#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <cfenv>
#include <cstring>

static CUfunction mirror_function()
{
    CUfunction function;
    MUST(cudaGetFuncBySymbol(&function, (void *)mirror));
    return function;
}

SCENARIO(routes)
{
    Arguments a;
    CUfunction f = mirror_function();
    cudaLaunchConfig_t config = {blocks, threads};
    CUlaunchConfig driver_config = {blocks, 1, 1, threads, 1, 1};
    size_t packed_bytes = 24;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &a.source, CU_LAUNCH_PARAM_BUFFER_SIZE, &packed_bytes,
                     CU_LAUNCH_PARAM_END};
    decltype(&cuLaunchKernel) by_dlsym, by_driver, per_thread;
    decltype(&cuGetProcAddress) finder;
    by_dlsym = (decltype(by_dlsym))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel");
    MUST(cuGetProcAddress("cuGetProcAddress", (void **)&finder, CUDA_VERSION, 0, nullptr));
    MUST(finder("cuLaunchKernel", (void **)&by_driver, CUDA_VERSION, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr));
    MUST(finder("cuLaunchKernel", (void **)&per_thread, CUDA_VERSION, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM,
                nullptr));
    auto through = [&](decltype(by_dlsym) launch) {
        return [&, launch] { return launch(f, blocks, 1, 1, threads, 1, 1, 0, 0, a.list, nullptr); };
    };
    std::function<int()> routes[] = {
        [&] { return a.launch(); },
        [&] { return a.launch(cudaStreamPerThread); },
        [&] { return cudaLaunchKernel((void *)mirror, blocks, threads, a.list); },
        [&] { return cudaLaunchCooperativeKernel((void *)mirror, blocks, threads, a.list); },
        [&] { return cudaLaunchKernelExC(&config, (void *)mirror, a.list); },
        [&] { return cuLaunchKernel(f, blocks, 1, 1, threads, 1, 1, 0, 0, nullptr, extra); },
        [&] { return cuLaunchCooperativeKernel(f, blocks, 1, 1, threads, 1, 1, 0, 0, a.list); },
        [&] { return cuLaunchKernelEx(&driver_config, f, a.list, nullptr); },
        through(cuLaunchKernel),
        through(by_dlsym),
        through(by_driver),
        through(per_thread),
    };
    for (auto &route : routes) {
        a.offset = 4;
        expect_success(route());
        a.offset = 1;
        expect_refusal(route(), cudaErrorMisalignedAddress);
    }
    EXPECT(asynccheck_error_count(), std::size(routes));
}

SCENARIO(every_wait_repeats_a_refusal)
{
    Arguments a;
    float host = 1;
    cudaEvent_t event;
    MUST(cudaEventCreate(&event));
    std::function<int()> waits[] = {
        [&] { return cudaStreamSynchronize(0); },
        [&] { return cudaEventRecord(event), cudaEventSynchronize(event); },
        [&] { return cudaMemcpy(&host, a.target, sizeof host, cudaMemcpyDefault); },
        [&] { return cudaMemcpy2D(&host, sizeof host, a.target, sizeof host, sizeof host, 1, cudaMemcpyDeviceToHost); },
        [&] { return cudaMemcpy(&host, a.target, sizeof host, cudaMemcpyDeviceToHost); },
    };
    a.offset = 1;
    for (auto &wait : waits) {
        EXPECT(a.launch(), cudaErrorMisalignedAddress);
        EXPECT(wait(), cudaErrorMisalignedAddress);
        MUST(wait());
    }
    EXPECT(host, 0);
}

// Prints what the launch returned.
SCENARIO(misaligned)
{
    Arguments a;
    a.offset = 1;
    std::printf("%d\n", a.launch());
}

SCENARIO(in_place)
{
    Arguments a;
    a.target = a.source;
    std::printf("%d\n", a.launch());
}

SCENARIO(own_status)
{
    misaligned();
    std::exit(3);
}

SCENARIO(leaves_by_underscore_exit)
{
    misaligned();
    _exit(0);
}

SCENARIO(labels_and_pauses)
{
    Arguments a;
    a.offset = 1;
    for (const char *label : {"first", "second"}) {
        asynccheck_label(label);
        expect_refusal(a.launch(), cudaErrorMisalignedAddress);
    }
    a.offset = 0;
    asynccheck_pause();
    asynccheck_pause();
    asynccheck_resume();
    EXPECT(a.launch(0, 1 << 20), cudaErrorInvalidValue);
    asynccheck_resume();
    EXPECT(asynccheck_error_count(), 2);
    asynccheck_resume();
    EXPECT(a.launch(0, 1 << 20), cudaErrorInvalidValue);
    EXPECT(asynccheck_error_count(), 3);
}

SCENARIO(launch_rules)
{
    Arguments a;
    CUfunction f = mirror_function();
    EXPECT(cuLaunchKernel(f, 0, 1, 1, threads, 1, 1, 0, 0, a.list, nullptr), CUDA_ERROR_INVALID_VALUE);
    EXPECT(cuLaunchKernel(f, 1, 1, 1, threads, 1, 1, 50000, 0, a.list, nullptr), CUDA_ERROR_INVALID_VALUE);
    EXPECT(cuLaunchCooperativeKernel(f, 100000, 1, 1, 256, 1, 1, 0, 0, a.list),
           CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    // The driver raises these at the launch, and never again.
    MUST(cudaDeviceSynchronize());
}

SCENARIO(keeps_errno_and_rounding)
{
    Arguments a;
    MUST(a.launch());
    a.offset = 2;
    std::fesetround(FE_UPWARD);
    std::feclearexcept(FE_ALL_EXCEPT);
    CUfunction f = mirror_function();
    errno = EDOM;
    EXPECT(cuLaunchKernel(f, blocks, 1, 1, threads, 1, 1, 0, 0, a.list, nullptr), CUDA_ERROR_MISALIGNED_ADDRESS);
    EXPECT(errno, EDOM);
    EXPECT(std::fegetround(), FE_UPWARD);
    EXPECT(std::fetestexcept(FE_ALL_EXCEPT), 0);
}

// Its one kernel is misaligned if `offset` is odd.
static std::string poking_ptx(int offset)
{
    return ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry poke(.param .u64 p) {\n"
           ".reg .u64 %a;\nld.param.u64 %a, [p];\nst.global.u32 [%a+" +
           std::to_string(offset) + "], 1;\nret;\n}\n";
}

static void poke_and_unload(CUmodule module, Arguments &a, int offset)
{
    CUfunction function;
    MUST(cuModuleGetFunction(&function, module, "poke"));
    CUresult result = cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, a.list, nullptr);
    offset % 2 ? expect_refusal(result, cudaErrorMisalignedAddress) : expect_success(result);
    MUST(cuModuleUnload(module));
}

// The driver reuses handles, so a stale table would check one kernel by another's code.
SCENARIO(reloaded_modules)
{
    Arguments a;
    for (int offset : {0, 1, 0, 1, 0}) {
        std::string ptx = poking_ptx(offset);
        CUmodule module;
        MUST(cuModuleLoadData(&module, ptx.c_str()));
        std::memset(ptx.data(), '#', ptx.size());
        poke_and_unload(module, a, offset);
    }
}

SCENARIO(linked_at_run_time)
{
    Arguments a;
    for (int offset : {0, 1}) {
        std::string ptx = poking_ptx(offset);
        CUlinkState link;
        CUmodule module;
        void *cubin;
        size_t cubin_bytes;
        MUST(cuLinkCreate(0, nullptr, nullptr, &link));
        MUST(cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1, "poke", 0, nullptr, nullptr));
        MUST(cuLinkComplete(link, &cubin, &cubin_bytes));
        MUST(cuModuleLoadData(&module, cubin));
        MUST(cuLinkDestroy(link));
        poke_and_unload(module, a, offset);
    }
}

SCENARIO(device_reset)
{
    for (int round = 0; round < 3; round++) {
        Arguments a;
        expect_success(a.launch());
        a.offset = 1;
        EXPECT(a.launch(), cudaErrorMisalignedAddress);
        MUST(cudaDeviceReset());
    }
}

__global__ void astray_in_one_block(char *buffer, unsigned multiplier)
{
    // Bit 0 is set in block 613 alone, and no branch singles that block out.
    unsigned is_astray = __clz((blockIdx.x * multiplier) ^ (613 * multiplier)) >> 5;
    *reinterpret_cast<int *>(buffer + blockIdx.x * sizeof(int) + is_astray) = 1; // HERE
}

SCENARIO(fault_in_unsampled_block)
{
    constexpr int many = 20000;
    Arguments a;
    char *buffer = reinterpret_cast<char *>(allocate(many * sizeof(int) + 1));
    MUST(a.launch());
    astray_in_one_block<<<many, 1>>>(buffer, 2654435761u);
    MUST(cudaGetLastError());
    EXPECT(cudaDeviceSynchronize(), cudaErrorMisalignedAddress);
}
