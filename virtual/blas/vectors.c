/* The common routines of levels 1 and 2, and geam. A vector is a matrix of one row, whose columns lie a step apart. */
#include "virtual/blas/blas.h"
#include "virtual/notice.h"

static cublasStatus_t submit(cublasHandle_t handle, struct gemm gemm, cudaDataType type)
{
    static atomic_flag once;
    if (gemm.a.leading < 0 || gemm.b.leading < 0 || gemm.c.leading < 0) {
        notice_unsupported(&once, "cuBLAS vectors with negative steps");
        return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    gemm.a.type = gemm.b.type = gemm.c.type = gemm.scalar_type = type;
    gemm.batch = 1;
    gemm.answers_host = gemm.routine >= ROUTINE_DOT && handle && handle->pointer_mode == CUBLAS_POINTER_MODE_HOST;
    return blas_submit(handle, gemm)
               ?: gemm.answers_host && cuStreamSynchronize(handle->stream) ? CUBLAS_STATUS_EXECUTION_FAILED
                                                                           : CUBLAS_STATUS_SUCCESS;
}

#define AT(pointer, step)                    \
    {                                        \
        .data = (pointer), .leading = (step) \
    }
#define SUBMIT(type, routine_, ...) submit(handle, (struct gemm){.routine = (routine_), __VA_ARGS__}, type)
/* y = alpha x + beta y */
#define COMBINE(type, alpha_, x, incx, beta_, y, incy)                                                                 \
    SUBMIT(type, ROUTINE_GEAM, .m = 1, .n = n, .alpha = (alpha_), .a = AT(x, incx), .beta = (beta_), .b = AT(y, incy), \
           .c = AT(y, incy))
#define REDUCE(type, routine, one, y, incy)                                                                  \
    SUBMIT(type, routine, .operation_b = CUBLAS_OP_T, .m = 1, .n = 1, .k = n, .alpha = (one), .beta = (one), \
           .a = AT(x, incx), .b = AT(y, incy), .c = AT(result, 1))

/* NOLINTBEGIN(bugprone-macro-parentheses): `real` is a type */
#define ROUTINES(letter, real, type)                                                                                   \
    static const real letter##_zero = 0, letter##_one = 1;                                                             \
    cublasStatus_t cublas##letter##axpy_v2(cublasHandle_t handle, int n, const real *alpha, const real *x, int incx,   \
                                           real *y, int incy)                                                          \
    {                                                                                                                  \
        return COMBINE(type, alpha, x, incx, &letter##_one, y, incy);                                                  \
    }                                                                                                                  \
    cublasStatus_t cublas##letter##scal_v2(cublasHandle_t handle, int n, const real *alpha, real *x, int incx)         \
    {                                                                                                                  \
        return COMBINE(type, alpha, x, incx, &letter##_zero, x, incx);                                                 \
    }                                                                                                                  \
    cublasStatus_t cublas##letter##copy_v2(cublasHandle_t handle, int n, const real *x, int incx, real *y, int incy)   \
    {                                                                                                                  \
        return COMBINE(type, &letter##_one, x, incx, &letter##_zero, y, incy);                                         \
    }                                                                                                                  \
    cublasStatus_t cublas##letter##dot_v2(cublasHandle_t handle, int n, const real *x, int incx, const real *y,        \
                                          int incy, real *result)                                                      \
    {                                                                                                                  \
        return REDUCE(type, ROUTINE_DOT, &letter##_one, y, incy);                                                      \
    }                                                                                                                  \
    cublasStatus_t cublas##letter##nrm2_v2(cublasHandle_t handle, int n, const real *x, int incx, real *result)        \
    {                                                                                                                  \
        return REDUCE(type, ROUTINE_NRM2, &letter##_one, x, incx);                                                     \
    }                                                                                                                  \
    cublasStatus_t cublas##letter##asum_v2(cublasHandle_t handle, int n, const real *x, int incx, real *result)        \
    {                                                                                                                  \
        return REDUCE(type, ROUTINE_ASUM, &letter##_one, x, incx);                                                     \
    }                                                                                                                  \
    cublasStatus_t cublas##letter##gemv_v2(cublasHandle_t handle, cublasOperation_t operation, int m, int n,           \
                                           const real *alpha, const real *a, int lda, const real *x, int incx,         \
                                           const real *beta, real *y, int incy)                                        \
    {                                                                                                                  \
        return SUBMIT(type, ROUTINE_GEMM, .operation_b = operation ? CUBLAS_OP_N : CUBLAS_OP_T, .m = 1,                \
                      .n = operation ? n : m, .k = operation ? m : n, .alpha = alpha, .beta = beta, .a = AT(x, incx),  \
                      .b = AT(a, lda), .c = AT(y, incy));                                                              \
    }                                                                                                                  \
    cublasStatus_t cublas##letter##geam(cublasHandle_t handle, cublasOperation_t operation_a,                          \
                                        cublasOperation_t operation_b, int m, int n, const real *alpha, const real *a, \
                                        int lda, const real *beta, const real *b, int ldb, real *c, int ldc)           \
    {                                                                                                                  \
        return SUBMIT(type, ROUTINE_GEAM, .operation_a = operation_a, .operation_b = operation_b, .m = m, .n = n,      \
                      .alpha = alpha, .beta = beta, .a = AT(a, lda), .b = AT(b, ldb), .c = AT(c, ldc));                \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

ROUTINES(S, float, CUDA_R_32F)
ROUTINES(D, double, CUDA_R_64F)
