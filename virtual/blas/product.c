/* Computes products: operands are widened to float or double for CBLAS, and the result is rounded once. */
#include <cblas.h>
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "engine/engine.h"
#include "virtual/blas/blas.h"
#include "virtual/notice.h"
#include "virtual/protocol.h"

#define CBLAS_LIBRARY "libblas.so.3"

static __typeof__(cblas_sgemm) *single_gemm;
static __typeof__(cblas_dgemm) *double_gemm;

/* Not at start-up: this library is in every process of a run, and OpenBLAS starts threads as it loads. */
static void load(void)
{
    void *library = dlopen(CBLAS_LIBRARY, RTLD_NOW);
    if (library) {
        single_gemm = (__typeof__(single_gemm))dlsym(library, "cblas_sgemm");
        double_gemm = (__typeof__(double_gemm))dlsym(library, "cblas_dgemm");
    }
    if (!single_gemm || !double_gemm)
        notice_failure("the virtual device's cuBLAS needs a " CBLAS_LIBRARY " with CBLAS: install OpenBLAS");
}

bool product_available(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return single_gemm && double_gemm;
}

size_t element_bytes(cudaDataType type)
{
    static const uint8_t sizes[] = {
        [CUDA_R_8I] = 1, [CUDA_R_16F] = 2, [CUDA_R_16BF] = 2, [CUDA_R_32F] = 4, [CUDA_R_32I] = 4, [CUDA_R_64F] = 8};
    return type < sizeof sizes ? sizes[type] : 0;
}

static double element_get(const void *data, cudaDataType type, size_t index)
{
    switch (type) {
    case CUDA_R_8I:
        return ((const int8_t *)data)[index];
    case CUDA_R_16F:
        return f16_to_float(((const uint16_t *)data)[index]);
    case CUDA_R_16BF:
        return bf16_to_float(((const uint16_t *)data)[index]);
    case CUDA_R_32F:
        return ((const float *)data)[index];
    case CUDA_R_32I:
        return ((const int32_t *)data)[index];
    default:
        return ((const double *)data)[index];
    }
}

static void element_set(void *data, cudaDataType type, size_t index, double value)
{
    switch (type) {
    case CUDA_R_16F:
        ((uint16_t *)data)[index] = f16_from_double(value);
        break;
    case CUDA_R_16BF:
        ((uint16_t *)data)[index] = bf16_from_double(value);
        break;
    case CUDA_R_32F:
        ((float *)data)[index] = (float)value;
        break;
    case CUDA_R_32I:
        ((int32_t *)data)[index] = (int32_t)(int64_t)value;
        break;
    default:
        ((double *)data)[index] = value;
    }
}

static void convert(const struct operand *to, const struct operand *from)
{
    for (size_t column = 0; column < (size_t)from->columns; column++)
        for (size_t row = 0; row < (size_t)from->rows; row++)
            element_set((void *)to->data, to->type, column * to->leading + row,
                        element_get(from->data, from->type, column * from->leading + row));
}

/* The matrix itself if it has that type, else a copy to be freed, whose data is NULL if memory ran out. */
static struct operand widen(const struct operand *matrix, cudaDataType type)
{
    struct operand wide = *matrix;
    if (matrix->type == type)
        return wide;
    wide.type = type;
    wide.leading = matrix->rows ?: 1;
    wide.data = calloc((size_t)wide.leading * wide.columns + 1, element_bytes(type));
    if (wide.data)
        convert(&wide, matrix);
    return wide;
}

/* Whether the device could reach all of it. Mappings that adjoin are ranges of their own. */
static bool on_device(const void *data, size_t size_bytes)
{
    CUdeviceptr base = (uintptr_t)data;
    for (size_t range_bytes = 0; base + range_bytes < (uintptr_t)data + size_bytes;)
        if (cuMemGetAddressRange(&base, &range_bytes, base + range_bytes))
            return false;
    return true;
}

static bool pick(struct operand *matrix, bool listed, int index)
{
    const void *const *list = matrix->data;
    size_t unit = element_bytes(matrix->type);
    if (!matrix->rows || !matrix->columns)
        return true;
    if (listed && !on_device((const void *)(list + index), sizeof *list))
        return false;
    matrix->data = listed ? list[index] : (const char *)matrix->data + index * matrix->stride * (long long)unit;
    return on_device(matrix->data, ((size_t)(matrix->columns - 1) * matrix->leading + matrix->rows) * unit);
}

static double element_at(const struct operand *matrix, cublasOperation_t operation, size_t row, size_t column)
{
    return element_get(matrix->data, matrix->type,
                       operation ? row * matrix->leading + column : column * matrix->leading + row);
}

/* What is scaled by 0 is not read. */
static bool add_matrices(const struct gemm *sum)
{
    const double alpha = element_get(sum->alpha, sum->scalar_type, 0),
                 beta = element_get(sum->beta, sum->scalar_type, 0);
    for (size_t column = 0; column < (size_t)sum->n; column++)
        for (size_t row = 0; row < (size_t)sum->m; row++)
            element_set((void *)sum->c.data, sum->c.type, column * sum->c.leading + row,
                        (alpha != 0 ? alpha * element_at(&sum->a, sum->operation_a, row, column) : 0) +
                            (beta != 0 ? beta * element_at(&sum->b, sum->operation_b, row, column) : 0));
    return true;
}

static bool reduce_vectors(const struct gemm *gemm)
{
    double total = 0;
    for (size_t i = 0; i < (size_t)gemm->k; i++) {
        const double x = element_at(&gemm->a, CUBLAS_OP_N, 0, i);
        total += gemm->routine == ROUTINE_ASUM ? fabs(x) : x * element_at(&gemm->b, CUBLAS_OP_N, 0, i);
    }
    element_set((void *)gemm->c.data, gemm->c.type, 0, gemm->routine == ROUTINE_NRM2 ? sqrt(total) : total);
    return true;
}

static bool multiply_matrices(const struct gemm *gemm)
{
    cudaDataType type = gemm->scalar_type == CUDA_R_64F || gemm->scalar_type == CUDA_R_32I ? CUDA_R_64F : CUDA_R_32F;
    double alpha = element_get(gemm->alpha, gemm->scalar_type, 0), beta = element_get(gemm->beta, gemm->scalar_type, 0);
    struct operand a = widen(&gemm->a, type), b = widen(&gemm->b, type), c = widen(&gemm->c, type);
    bool ready = (!gemm->k || (a.data && b.data)) && c.data;
#define CALL(function)                                                                                           \
    function(CblasColMajor, gemm->operation_a ? CblasTrans : CblasNoTrans,                                       \
             gemm->operation_b ? CblasTrans : CblasNoTrans, gemm->m, gemm->n, gemm->k, alpha, a.data, a.leading, \
             b.data, b.leading, beta, (void *)c.data, c.leading)
    if (ready)
        type == CUDA_R_64F ? CALL(double_gemm) : CALL(single_gemm);
    if (gemm->a.type != type) {
        free((void *)a.data);
        free((void *)b.data);
    }
    if (gemm->c.type != type) {
        if (ready)
            convert(&gemm->c, &c);
        free((void *)c.data);
    }
    return ready;
}

static bool ignores_b(const struct gemm *gemm)
{
    return gemm->routine == ROUTINE_GEAM && element_get(gemm->beta, gemm->scalar_type, 0) == 0;
}

void product_compute(const struct gemm *gemm)
{
    for (int index = 0; index < gemm->batch; index++) {
        struct gemm one = *gemm;
        bool valid = pick(&one.a, one.listed, index) && (ignores_b(&one) || pick(&one.b, one.listed, index)) &&
                     (one.answers_host || pick(&one.c, one.listed, index));
        if (asynccheck_virtual_skips((uintptr_t)one.c.data))
            continue;
        if (!valid || !(one.routine == ROUTINE_GEMM   ? multiply_matrices
                        : one.routine == ROUTINE_GEAM ? add_matrices
                                                      : reduce_vectors)(&one)) {
            notice_failure("a cuBLAS product of %d x %d x %d %s", gemm->m, gemm->n, gemm->k,
                           valid ? "ran out of host memory" : "has a matrix that does not lie within its allocation");
            return;
        }
    }
}
