/* The stand-in cuBLAS: handles, and matrix products computed by the host's CBLAS library. */
#ifndef VIRTUAL_BLAS_BLAS_H
#define VIRTUAL_BLAS_BLAS_H

#include <cublas_v2.h>
#include <cuda.h>
#include <stdbool.h>

struct cublasContext {
    CUstream stream;
    cublasPointerMode_t pointer_mode;
    cublasMath_t math_mode;
    cublasAtomicsMode_t atomics_mode;
};

/* A batch of column-major matrices, as they are stored. */
struct operand {
    const void *data; /* the first matrix, or with `gemm.listed` an array of pointers to each */
    cudaDataType type;
    int leading;
    long long stride; /* in elements */
    int rows, columns;
};

enum routine {
    ROUTINE_GEMM, /* C = alpha op(A) op(B) + beta C */
    ROUTINE_GEAM, /* C = alpha op(A) + beta op(B) */
    ROUTINE_DOT,  /* This and the rest reduce A and B, each one row of k, to C. They have no scalars. */
    ROUTINE_NRM2,
    ROUTINE_ASUM,
};

struct gemm {
    cublasOperation_t operation_a, operation_b;
    int m, n, k;
    struct operand a, b, c;
    int batch;
    bool listed;
    cudaDataType scalar_type;
    const void *alpha, *beta;
    enum routine routine;
    bool answers_host; /* C is the host's */
};

/* Checks the call, and issues it to the handle's stream. */
cublasStatus_t blas_submit(cublasHandle_t handle, struct gemm gemm);

/* 0 for a type that is not supported. */
size_t element_bytes(cudaDataType type);
/* Loads the CBLAS library. If it cannot, says so. */
bool product_available(void);
/* The product must be valid. Failures come too late to be returned, so they fail the run. */
void product_compute(const struct gemm *gemm);

#endif
