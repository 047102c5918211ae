// Takes the steps that its arguments name, so that one binary serves every test of the command.
#include <asynccheck.h>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <unistd.h>

__global__ void mirror(float *data, bool synchronise)
{
    __shared__ float staged[64];
    staged[threadIdx.x] = data[threadIdx.x];
    if (synchronise)
        __syncthreads();
    data[threadIdx.x] = staged[63 - threadIdx.x]; // <script>"]]>
}

__global__ void stamp(int *out, int number)
{
    *out = number;
}

static void *buffer()
{
    static void *device = nullptr;
    if (!device && cudaMalloc(&device, 64 * sizeof(float)) == cudaSuccess)
        cudaMemset(device, 0, 64 * sizeof(float));
    return device;
}

extern "C" void launch_mirror(bool synchronise)
{
    mirror<<<1, 64>>>(static_cast<float *>(buffer()), synchronise);
    cudaDeviceSynchronize();
}

// Launches until it is killed, with a fault under a new label now and then. Each number printed has been launched.
static void launch_for_ever()
{
    for (int number = 1;; number++) {
        stamp<<<1, 1>>>(static_cast<int *>(buffer()), number);
        std::printf("%d\n", number);
        std::fflush(stdout);
        if (number % 8 == 0) {
            asynccheck_label(("after-" + std::to_string(number)).c_str());
            launch_mirror(false);
        }
    }
}

static void await_file(const char *path)
{
    while (access(path, F_OK) != 0)
        usleep(1000);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        std::string step = argv[i];
        if (step == "clean" || step == "race")
            launch_mirror(step == "clean");
        else if (step == "pause")
            asynccheck_pause();
        else if (step == "resume")
            asynccheck_resume();
        else if (step == "count")
            std::printf("%llu\n", asynccheck_error_count());
        else if (step == "for-ever")
            launch_for_ever();
        else if (step == "die")
            std::raise(SIGKILL);
        else if (step == "await")
            await_file(argv[++i]);
        else if (step == "touch")
            std::fclose(std::fopen(argv[++i], "w"));
        else if (step == "leave")
            _exit(0);
        else if (step == "fail")
            return 3;
        else
            asynccheck_label(argv[i]);
    }
}
