// Makes a correct launch, then the call that its argument names, and ignores what that returns.
#include <cublas_v2.h>

#include <string_view>

__global__ void store(float *to)
{
    *to = 1;
}

int main(int, char **argv)
{
    std::string_view call = argv[1];
    const float one[2] = {1, 0};
    float *data;
    cublasHandle_t handle;
    cudaIpcMemHandle_t shared;
    cudaMalloc(&data, 6 * sizeof *data);
    cublasCreate(&handle);
    store<<<1, 1>>>(data);
    if (call == "share")
        cudaIpcGetMemHandle(&shared, data);
    if (call == "rot")
        cublasSrot(handle, 1, data, 1, data + 1, 1, one, one);
    if (call == "complex-gemm")
        cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, one, data, CUDA_C_32F, 1, data + 2, CUDA_C_32F, 1, one,
                     data + 4, CUDA_C_32F, 1, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}
