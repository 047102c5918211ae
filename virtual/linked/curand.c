/*
 * cuRAND's host API. NVIDIA's library has host generators with the same sequences as those on a device, so each device
 * generator is one of those, whose numbers are then uploaded.
 */
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <uthash.h>

/* cuRAND's header is not part of every toolkit, and these few plain arguments do not need it. */
enum { CURAND_NOT_INITIALIZED = 101, CURAND_ALLOCATION_FAILED = 102, CURAND_LAUNCH_FAILURE = 201 };

struct generator {
    void *handle;
    CUstream stream;
    UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct generator *generators;

static void *real_function(const char *name)
{
    void *library = dlopen("libcurand.so.10", RTLD_LAZY);
    return library ? dlsym(library, name) : NULL;
}

#define CALL_REAL(name, like, ...)                         \
    __extension__({                                        \
        __typeof__(like) *real = real_function(#name);     \
        real ? real(__VA_ARGS__) : CURAND_NOT_INITIALIZED; \
    })

/* NULL for one of the program's own host generators. */
static struct generator *find(void *handle, bool removes)
{
    struct generator *found;
    pthread_mutex_lock(&lock);
    HASH_FIND_PTR(generators, &handle, found);
    if (found && removes)
        HASH_DEL(generators, found);
    pthread_mutex_unlock(&lock);
    return found;
}

int curandCreateGenerator(void **handle, int type)
{
    struct generator *generator = calloc(1, sizeof *generator);
    const int status = generator ? CALL_REAL(curandCreateGeneratorHost, curandCreateGenerator, handle, type)
                                 : CURAND_ALLOCATION_FAILED;
    if (status) {
        free(generator);
        return status;
    }
    generator->handle = *handle;
    pthread_mutex_lock(&lock);
    HASH_ADD_PTR(generators, handle, generator);
    pthread_mutex_unlock(&lock);
    return 0;
}

int curandDestroyGenerator(void *handle)
{
    free(find(handle, true));
    return CALL_REAL(curandDestroyGenerator, curandDestroyGenerator, handle);
}

int curandSetStream(void *handle, CUstream stream)
{
    struct generator *generator = find(handle, false);
    if (generator)
        generator->stream = stream;
    return 0;
}

static int upload(int status, const struct generator *generator, void *to, void *numbers, size_t size_bytes)
{
    if (!status && cuMemcpyAsync((uintptr_t)to, (uintptr_t)numbers, size_bytes, generator->stream))
        status = CURAND_LAUNCH_FAILURE;
    free(numbers);
    return status;
}

#define SPREAD(...) __VA_ARGS__
/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type */
#define GENERATE(name, type, parameters, arguments)                                                               \
    int name(void *handle, type *out, size_t count SPREAD parameters)                                             \
    {                                                                                                             \
        const struct generator *generator = find(handle, false);                                                  \
        type *numbers = generator ? calloc(count + 1, sizeof *out) : out;                                         \
        const int status = numbers || !generator ? CALL_REAL(name, name, handle, numbers, count SPREAD arguments) \
                                                 : CURAND_ALLOCATION_FAILED;                                      \
        return generator ? upload(status, generator, out, numbers, count * sizeof *out) : status;                 \
    }
#define GENERATE_AROUND(name, type) GENERATE(name, type, (, type mean, type deviation), (, mean, deviation))
/* NOLINTEND(bugprone-macro-parentheses) */

GENERATE(curandGenerate, unsigned, (), ())
GENERATE(curandGenerateLongLong, unsigned long long, (), ())
GENERATE(curandGenerateUniform, float, (), ())
GENERATE(curandGenerateUniformDouble, double, (), ())
GENERATE(curandGeneratePoisson, unsigned, (, double lambda), (, lambda))
GENERATE_AROUND(curandGenerateNormal, float)
GENERATE_AROUND(curandGenerateNormalDouble, double)
GENERATE_AROUND(curandGenerateLogNormal, float)
GENERATE_AROUND(curandGenerateLogNormalDouble, double)
