/* The GEMM calls. Each is checked, then issued to its stream as a host function, so that graphs can capture it. */
#include <stdlib.h>
#include <string.h>

#include "log/common/shield.h"
#include "virtual/blas/blas.h"
#include "virtual/notice.h"

struct job {
    struct gemm gemm;
    double alpha, beta; /* room for the bytes of scalars that the host lent */
    bool captured;      /* a graph may run it at any later time, so it is never freed */
};

static void run(void *data)
{
    struct job *job = data;
    shield_raise();
    product_compute(&job->gemm);
    if (!job->captured)
        free(job);
    shield_lower();
}

static cublasStatus_t issue(cublasHandle_t handle, const struct gemm *gemm)
{
    CUstreamCaptureStatus capture;
    if (cuStreamIsCapturing(handle->stream, &capture))
        return CUBLAS_STATUS_EXECUTION_FAILED;
    struct job *job = malloc(sizeof *job);
    if (!job)
        return CUBLAS_STATUS_ALLOC_FAILED;
    *job = (struct job){.gemm = *gemm, .captured = capture != CU_STREAM_CAPTURE_STATUS_NONE};
    if (handle->pointer_mode == CUBLAS_POINTER_MODE_HOST) {
        job->gemm.alpha = memcpy(&job->alpha, gemm->alpha, element_bytes(gemm->scalar_type));
        job->gemm.beta = memcpy(&job->beta, gemm->beta, element_bytes(gemm->scalar_type));
    }
    if (cuLaunchHostFunc(handle->stream, run, job) == CUDA_SUCCESS)
        return CUBLAS_STATUS_SUCCESS;
    free(job);
    return CUBLAS_STATUS_EXECUTION_FAILED;
}

static bool shape(struct operand *operand, cublasOperation_t operation, int rows, int columns)
{
    operand->rows = operation == CUBLAS_OP_N ? rows : columns;
    operand->columns = operation == CUBLAS_OP_N ? columns : rows;
    return operation <= CUBLAS_OP_C && rows >= 0 && columns >= 0 && operand->leading >= (operand->rows ?: 1);
}

cublasStatus_t blas_submit(cublasHandle_t handle, struct gemm gemm)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    const bool adds = gemm.routine == ROUTINE_GEAM;
    if (!shape(&gemm.a, gemm.operation_a, gemm.m, adds ? gemm.n : gemm.k) ||
        !shape(&gemm.b, gemm.operation_b, adds ? gemm.m : gemm.k, gemm.n) ||
        !shape(&gemm.c, CUBLAS_OP_N, gemm.m, gemm.n) || gemm.batch < 0 || !gemm.alpha || !gemm.beta)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (gemm.a.type != gemm.b.type || !element_bytes(gemm.a.type) || element_bytes(gemm.c.type) < 2) {
        static atomic_flag once;
        notice_unsupported(&once, "cuBLAS products of complex, 8-bit float or mixed inputs");
        return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    if (!gemm.m || !gemm.n || !gemm.batch)
        return CUBLAS_STATUS_SUCCESS;
    return gemm.routine != ROUTINE_GEMM || product_available() ? issue(handle, &gemm) : CUBLAS_STATUS_NOT_SUPPORTED;
}

static cudaDataType scalar_type_of(cublasComputeType_t compute)
{
    switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC:
        return CUDA_R_16F;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
        return CUDA_R_64F;
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC:
        return CUDA_R_32I;
    default:
        return CUDA_R_32F;
    }
}

#define SHAPE cublasHandle_t handle, cublasOperation_t operation_a, cublasOperation_t operation_b, int m, int n, int k
#define OPERAND(name, type_, stride_) \
    .name = {.data = (name), .type = (type_), .leading = ld##name, .stride = (stride_)}
#define MULTIPLY(scalar, count, ...)                                                                              \
    blas_submit(handle, (struct gemm){operation_a, operation_b, m, n, k, .scalar_type = (scalar), .alpha = alpha, \
                                      .beta = beta, .batch = (count), __VA_ARGS__})
#define TYPED_OPERANDS OPERAND(a, a_type, 0), OPERAND(b, b_type, 0), OPERAND(c, c_type, 0)
#define COMPUTE cublasComputeType_t compute, cublasGemmAlgo_t algorithm __attribute__((unused))

/* NOLINTBEGIN(bugprone-macro-parentheses): `element` is a type */
#define GEMMS(plain, strided, batched, element, type)                                                                \
    cublasStatus_t plain(SHAPE, const element *alpha, const element *a, int lda, const element *b, int ldb,          \
                         const element *beta, element *c, int ldc)                                                   \
    {                                                                                                                \
        return MULTIPLY(type, 1, OPERAND(a, type, 0), OPERAND(b, type, 0), OPERAND(c, type, 0));                     \
    }                                                                                                                \
    cublasStatus_t strided(SHAPE, const element *alpha, const element *a, int lda, long long a_stride,               \
                           const element *b, int ldb, long long b_stride, const element *beta, element *c, int ldc,  \
                           long long c_stride, int batch)                                                            \
    {                                                                                                                \
        return MULTIPLY(type, batch, OPERAND(a, type, a_stride), OPERAND(b, type, b_stride),                         \
                        OPERAND(c, type, c_stride));                                                                 \
    }                                                                                                                \
    cublasStatus_t batched(SHAPE, const element *alpha, const element *const a[], int lda, const element *const b[], \
                           int ldb, const element *beta, element *const c[], int ldc, int batch)                     \
    {                                                                                                                \
        return MULTIPLY(type, batch, OPERAND(a, type, 0), OPERAND(b, type, 0), OPERAND(c, type, 0), .listed = true); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

GEMMS(cublasSgemm, cublasSgemmStridedBatched, cublasSgemmBatched, float, CUDA_R_32F)
GEMMS(cublasDgemm, cublasDgemmStridedBatched, cublasDgemmBatched, double, CUDA_R_64F)
GEMMS(cublasHgemm, cublasHgemmStridedBatched, cublasHgemmBatched, uint16_t, CUDA_R_16F)

cublasStatus_t cublasSgemmEx(SHAPE, const float *alpha, const void *a, cudaDataType a_type, int lda, const void *b,
                             cudaDataType b_type, int ldb, const float *beta, void *c, cudaDataType c_type, int ldc)
{
    return MULTIPLY(CUDA_R_32F, 1, TYPED_OPERANDS);
}

cublasStatus_t cublasGemmEx(SHAPE, const void *alpha, const void *a, cudaDataType a_type, int lda, const void *b,
                            cudaDataType b_type, int ldb, const void *beta, void *c, cudaDataType c_type, int ldc,
                            COMPUTE)
{
    return MULTIPLY(scalar_type_of(compute), 1, TYPED_OPERANDS);
}

cublasStatus_t cublasGemmBatchedEx(SHAPE, const void *alpha, const void *const a[], cudaDataType a_type, int lda,
                                   const void *const b[], cudaDataType b_type, int ldb, const void *beta,
                                   void *const c[], cudaDataType c_type, int ldc, int batch, COMPUTE)
{
    return MULTIPLY(scalar_type_of(compute), batch, TYPED_OPERANDS, .listed = true);
}

cublasStatus_t cublasGemmStridedBatchedEx(SHAPE, const void *alpha, const void *a, cudaDataType a_type, int lda,
                                          long long a_stride, const void *b, cudaDataType b_type, int ldb,
                                          long long b_stride, const void *beta, void *c, cudaDataType c_type, int ldc,
                                          long long c_stride, int batch, COMPUTE)
{
    return MULTIPLY(scalar_type_of(compute), batch, OPERAND(a, a_type, a_stride), OPERAND(b, b_type, b_stride),
                    OPERAND(c, c_type, c_stride));
}
