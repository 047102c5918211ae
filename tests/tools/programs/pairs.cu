// Makes the two different faults that its argument names. They share a rule and a kernel.
#include <string_view>

__device__ __forceinline__ void put(int *to, int index)
{
    to[index] = 1;
}

__global__ void by_caller(int *data, int first, int second)
{
    put(data, first);
    put(data + 1, second);
}

__global__ void by_argument(int *left, int *right, int index)
{
    left[index] = 1, right[index] = 2;
}

__global__ void by_line(int *data, int first, int second)
{
    data[first] = 1;
    data[second] = 2;
}

int main(int, char **argv)
{
    std::string_view pair = argv[1];
    int *small, *large;
    cudaMalloc(&small, 4 * sizeof(int));
    cudaMalloc(&large, 64 * sizeof(int));
    if (pair == "callers") {
        by_caller<<<1, 1>>>(small, 4, 0);
        by_caller<<<1, 1>>>(small, 0, 3);
    } else if (pair == "arguments") {
        by_argument<<<1, 1>>>(small, large, 4);
        by_argument<<<1, 1>>>(large, small, 4);
    } else if (pair == "lines") {
        by_line<<<1, 1>>>(small, 4, 0);
        by_line<<<1, 1>>>(small, 0, 4);
    } else if (pair == "limits") {
        for (int threads = 2000; threads < 2040; threads++)
            by_line<<<1, threads>>>(small, 0, 1);
        by_line<<<dim3(1, 100000), 1>>>(small, 0, 1);
    }
    cudaDeviceSynchronize();
}
