// Does what its argument names, prints the outcome, and exits with 0 whatever that was.
#include <cstdio>
#include <string_view>

__global__ void wait_for_ever(volatile int *flag)
{
    while (!*flag)
        ;
}

__global__ void sample(cudaTextureObject_t texture, int *out)
{
    asm("txq.width.b32 %0, [%1];" : "=r"(*out) : "l"(texture));
}

__global__ void store(int *to, int value)
{
    *to = value;
}

__global__ void gather(const int *index, int *table)
{
    table[*index] = 1;
}

static cudaError_t cause(std::string_view what, int *index, int *table)
{
    cudaIpcMemHandle_t shared;
    const int far = 1000;
    cudaMemcpy(index, &far, sizeof far, cudaMemcpyHostToDevice);
    if (what == "hang")
        wait_for_ever<<<2, 32>>>(table);
    if (what == "texture")
        sample<<<1, 1>>>(0, table);
    if (what == "share")
        return cudaIpcGetMemHandle(&shared, table), cudaIpcGetMemHandle(&shared, table);
    if (what == "null")
        store<<<1, 1>>>(nullptr, 1);
    if (what == "index-from-kernel" || what == "index-from-host") {
        store<<<1, 1>>>(index, 0);
        if (what == "index-from-host")
            cudaMemcpy(index, &far, sizeof far, cudaMemcpyHostToDevice);
        gather<<<1, 1>>>(index, table);
    }
    if (what == "nothing")
        store<<<1, 1>>>(table, 1);
    cudaError_t status = cudaGetLastError();
    return status ? status : cudaDeviceSynchronize();
}

int main(int, char **argv)
{
    int *index = nullptr, *table = nullptr;
    cudaDeviceProp properties = {};
    cudaGetDeviceProperties(&properties, 0);
    cudaMalloc(&index, sizeof *index);
    cudaMalloc(&table, 16 * sizeof *table);
    cudaMemset(table, 0, 16 * sizeof *table);
    std::printf("%s: %s\n", properties.name, cudaGetErrorName(cause(argv[1], index, table)));
}
