// Each kernel makes one shared load or global store of interest for each warp and round.
constexpr int kBlocks = 3, kWarps = 2, kRounds = 5;

template <class T, int stride, int sharing = 1> __global__ void load_shared(T *out, int rounds)
{
    __shared__ T tile[32 * stride];
    for (int i = threadIdx.x; i < 32 * stride; i += blockDim.x)
        tile[i] = T{};
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        __syncthreads();
        out[blockIdx.x * blockDim.x + threadIdx.x] = tile[threadIdx.x % 32 / sharing * stride];
    }
}

template <int row_bytes> __global__ void load_matrices(unsigned *out, int rounds)
{
    __shared__ __align__(128) char tile[32 * row_bytes];
    for (int i = threadIdx.x; i < 32 * row_bytes; i += blockDim.x)
        tile[i] = 0;
    unsigned r[4], row = __cvta_generic_to_shared(tile + threadIdx.x % 32 * row_bytes);
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        __syncthreads();
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                     : "r"(row));
        out[blockIdx.x * blockDim.x + threadIdx.x] = r[0] + r[1] + r[2] + r[3];
    }
}

template <int stride, int offset> __global__ void store_global(float *out, int rounds)
{
#pragma unroll 1
    for (int round = 0; round < rounds; round++)
        out[((round * kBlocks + blockIdx.x) * blockDim.x + threadIdx.x) * stride + offset] = 1;
}

template <class T> void launch(void (*kernel)(T *, int))
{
    T *out;
    cudaMalloc(&out, 1 << 20);
    kernel<<<kBlocks, 32 * kWarps>>>(out, kRounds);
}

int main()
{
    launch(load_shared<float, 1>);
    launch(load_shared<float, 2>);
    launch(load_shared<float, 32>);
    launch(load_shared<float, 33>);
    launch(load_shared<float, 32, 32>);
    launch(load_shared<double, 1>);
    launch(load_shared<double, 1, 2>);
    launch(load_shared<double, 16>);
    launch(load_shared<float4, 1>);
    launch(load_shared<float4, 1, 2>);
    launch(load_shared<float4, 1, 32>);
    launch(load_shared<float4, 4>);
    launch(load_matrices<128>);
    launch(load_matrices<144>);
    launch(store_global<1, 0>);
    launch(store_global<1, 1>);
    launch(store_global<8, 0>);
    return cudaDeviceSynchronize();
}
