// cuBLAS's products against plain loops, on small integers that every type holds exactly.
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>

#include "expect.cuh"

constexpr int M = 8, N = 12, K = 4, LD = 16, STRIDE = LD * 16, BATCH = 2;

template <class T> T *matrices(int period)
{
    T *items = managed<T>(STRIDE * BATCH);
    for (int i = 0; i < STRIDE * BATCH; i++)
        items[i] = T(float(i % period - 2));
    return items;
}

// `multiply` is to compute C = 2 A' B + 3 C for the first `batch` matrices.
template <class In, class Out, class Multiply> void check(int batch, Multiply multiply)
{
    In *a = matrices<In>(5), *b = matrices<In>(7);
    Out *c = matrices<Out>(3), *expected = matrices<Out>(3);
    for (int base = 0; base < batch * STRIDE; base += STRIDE)
        for (int i = 0; i < M * N; i++) {
            int row = i % M, column = i / M;
            float sum = 3 * float(expected[base + column * LD + row]);
            for (int k = 0; k < K; k++)
                sum += 2 * float(a[base + row * LD + k]) * float(b[base + column * LD + k]);
            expected[base + column * LD + row] = Out(sum);
        }
    OK(multiply(a, b, c));
    finish();
    for (int i = 0; i < STRIDE * BATCH; i++)
        EXPECT(float(c[i]) == float(expected[i]));
}

template <class T> const T scalars[] = {T(2.f), T(3.f)};

static void check_vectors(cublasHandle_t handle)
{
    float *x = managed<float>(8), *y = managed<float>(8), two = 2, zero = 0, result;
    for (int i = 0; i < 8; i++)
        x[i] = i - 1;
    auto holds = [=](std::initializer_list<float> wanted) {
        finish();
        return std::equal(wanted.begin(), wanted.end(), y);
    };
    OK(cublasScopy(handle, 3, x, 2, y, 1));
    OK(cublasSaxpy(handle, 2, &two, x + 2, 1, y, 2));
    OK(cublasSscal(handle, 1, &two, y + 1, 1));
    EXPECT(holds({1, 2, 7, 0}));
    OK(cublasSdot(handle, 3, x, 1, y, 1, &result));
    EXPECT(result == 6);
    OK(cublasSasum(handle, 3, x, 2, &result));
    EXPECT(result == 5);
    OK(cublasSnrm2(handle, 2, x + 4, 1, &result));
    EXPECT(result == 5);
    OK(cublasSgemv(handle, CUBLAS_OP_N, 2, 3, &two, x, 2, x + 2, 1, &zero, y, 1));
    EXPECT(holds({20, 32}));
    OK(cublasSgemv(handle, CUBLAS_OP_T, 2, 3, &two, x, 2, x + 2, 1, &zero, y, 1));
    EXPECT(holds({-2, 10, 22}));
    OK(cublasSgeam(handle, CUBLAS_OP_T, CUBLAS_OP_N, 3, 2, &two, x, 2, &zero, nullptr, 3, y, 3));
    EXPECT(holds({-2, 2, 6, 0, 4, 8}));
}

int main()
{
    cublasHandle_t handle;
    OK(cublasCreate(&handle));
#define SHAPE handle, CUBLAS_OP_T, CUBLAS_OP_N, M, N, K
#define PLAIN(T, gemm) \
    check<T, T>(1, [&](T *a, T *b, T *c) { return gemm(SHAPE, scalars<T>, a, LD, b, LD, scalars<T> + 1, c, LD); })
#define MIXED(In, Out, Scalar, in, out, compute)                                                        \
    check<In, Out>(BATCH, [&](In *a, In *b, Out *c) {                                                   \
        return cublasGemmStridedBatchedEx(SHAPE, scalars<Scalar>, a, in, LD, STRIDE, b, in, LD, STRIDE, \
                                          scalars<Scalar> + 1, c, out, LD, STRIDE, BATCH, compute,      \
                                          CUBLAS_GEMM_DEFAULT);                                         \
    })
    PLAIN(float, cublasSgemm);
    PLAIN(double, cublasDgemm);
    PLAIN(half, cublasHgemm);
    MIXED(half, float, float, CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
    MIXED(nv_bfloat16, nv_bfloat16, float, CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F);
    MIXED(int8_t, int, int, CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I);

    check_vectors(handle);

    float *device_scalars = managed<float>(2), **lists = managed<float *>(6);
    OK(cublasSetVector(2, sizeof(float), scalars<float>, 1, device_scalars, 1));
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    OK(cublasSetStream(handle, cudaStreamPerThread));
    check<float, float>(BATCH, [&](float *a, float *b, float *c) {
        float **next = lists;
        for (float *matrix : {a, a + STRIDE, b, b + STRIDE, c, c + STRIDE})
            *next++ = matrix;
        return cublasSgemmBatched(SHAPE, device_scalars, lists, LD, lists + 2, LD, device_scalars + 1, lists + 4, LD,
                                  BATCH);
    });
    EXPECT(cublasSgemm(SHAPE, device_scalars, *lists, K - 1, *lists, LD, device_scalars, *lists, LD) ==
           CUBLAS_STATUS_INVALID_VALUE);
    OK(cublasDestroy(handle));
}
