// Three PyTorch operators, for extension.py. A comment names the faults that are reported at its line.
#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

constexpr int kThreads = 128, kTile = 32;

__global__ void accumulate(float *sum, const float *term, int count)
{
    int i = blockIdx.x * kThreads + threadIdx.x;
    if (i < count)
        sum[i] += term[i]; // half empty_for_zeros freed default_stream no_record_stream captured
}

template <class Offset> __global__ void gather_rows(char *out, const char *table, const int *rows, int row_bytes)
{
    Offset start = Offset(rows[blockIdx.x]) * row_bytes;
    out[blockIdx.x * kThreads + threadIdx.x] = table[start + int(threadIdx.x)]; // bad_index offset_of_32_bits
}

template <bool synchronized> __global__ void transpose(float *out, const float *in, int size)
{
    __shared__ float tile[kTile][kTile + 1];
    int x = blockIdx.x * kTile, y = blockIdx.y * kTile;
    tile[threadIdx.y][threadIdx.x] = in[(y + threadIdx.y) * size + x + threadIdx.x];
    if (synchronized)
        __syncthreads();
    out[(x + threadIdx.y) * size + y + threadIdx.x] = tile[threadIdx.x][threadIdx.y]; // no_barrier
}

// It takes the term by its address, as code that keeps a raw pointer does.
static void launch_accumulate(const at::Tensor &sum, int64_t term, bool on_current_stream)
{
    cudaStream_t stream = on_current_stream ? c10::cuda::getCurrentCUDAStream().stream() : nullptr;
    accumulate<<<(sum.numel() + kThreads - 1) / kThreads, kThreads, 0, stream>>>(
        sum.data_ptr<float>(), reinterpret_cast<const float *>(term), sum.numel());
}

static void launch_gather_rows(const at::Tensor &out, const at::Tensor &table, const at::Tensor &rows, bool is_wide)
{
    auto kernel = is_wide ? gather_rows<int64_t> : gather_rows<int>;
    kernel<<<rows.numel(), kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(static_cast<char *>(out.data_ptr()),
                                                                             static_cast<char *>(table.data_ptr()),
                                                                             rows.data_ptr<int>(), table.size(1));
}

static void launch_transpose(const at::Tensor &out, const at::Tensor &in, bool synchronized)
{
    int size = in.size(0);
    auto kernel = synchronized ? transpose<true> : transpose<false>;
    kernel<<<dim3(size / kTile, size / kTile), dim3(kTile, kTile), 0, c10::cuda::getCurrentCUDAStream()>>>(
        out.data_ptr<float>(), in.data_ptr<float>(), size);
}

TORCH_LIBRARY(example, library)
{
    library.def("accumulate", launch_accumulate);
    library.def("gather_rows", launch_gather_rows);
    library.def("transpose", launch_transpose);
}
