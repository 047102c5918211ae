// Launches that fetch global memory through a texture object.
#include "scenario.cuh"

extern "C" __global__ void reverse(float *out, cudaTextureObject_t in)
{
    out[threadIdx.x] = tex1Dfetch<float>(in, threads - 1 - threadIdx.x);
}

extern "C" __global__ void reverse_listed(float *out, const cudaTextureObject_t *in)
{
    out[threadIdx.x] = tex1Dfetch<float>(*in, threads - 1 - threadIdx.x);
}

extern "C" __global__ void first_column(float *out, cudaTextureObject_t in)
{
    out[threadIdx.x] = tex2D<float>(in, 0, threadIdx.x);
}

static cudaTextureObject_t create(cudaResourceDesc resource)
{
    cudaTextureDesc sampling = {};
    cudaTextureObject_t object;
    MUST(cudaCreateTextureObject(&object, &resource, &sampling, nullptr));
    return object;
}

static cudaTextureObject_t view_of(float *buffer)
{
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {buffer, cudaCreateChannelDesc<float>(), threads * sizeof(float)};
    return create(resource);
}

static void launch(float *out, cudaTextureObject_t in)
{
    reverse<<<1, threads>>>(out, in);
    expect_success(cudaGetLastError());
}

SCENARIO(to_and_fro)
{
    float *a = allocate(), *b = allocate();
    const cudaTextureObject_t of_a = view_of(a), of_b = view_of(b);
    launch(b, of_a);
    launch(a, of_b);
}

SCENARIO(beside_and_in_place)
{
    float *a = allocate();
    const cudaTextureObject_t of_a = view_of(a);
    launch(a + 2 * threads, of_a);
    launch(a, of_a);
}

SCENARIO(object_made_anew)
{
    float *a = allocate(), *b = allocate();
    const cudaTextureObject_t of_a = view_of(a);
    launch(b, of_a);
    MUST(cudaDestroyTextureObject(of_a));
    launch(b, view_of(b));
}

SCENARIO(array_object_destroyed)
{
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaResourceDesc resource = {cudaResourceTypeArray};
    MUST(cudaMallocArray(&resource.res.array.array, &format, 1, threads));
    const cudaTextureObject_t object = create(resource);
    float *out = allocate();
    first_column<<<1, threads>>>(out, object);
    MUST(cudaDestroyTextureObject(object));
    first_column<<<1, threads>>>(out, object);
    expect_success(cudaGetLastError());
}

SCENARIO(object_in_memory)
{
    float *a = allocate(), *b = allocate();
    auto *list = reinterpret_cast<cudaTextureObject_t *>(allocate());
    const cudaTextureObject_t of_a = view_of(a);
    MUST(cudaMemcpy(list, &of_a, sizeof of_a, cudaMemcpyHostToDevice));
    for (float *out : {b, a})
        reverse_listed<<<1, threads>>>(out, list);
    expect_success(cudaGetLastError());
}

SCENARIO(unwritten_then_filled)
{
    constexpr size_t kRowBytes = 4 * sizeof(float);
    float *out = allocate(), *image;
    size_t pitch;
    MUST(cudaMallocPitch(&image, &pitch, kRowBytes, threads));
    cudaResourceDesc resource = {cudaResourceTypePitch2D};
    resource.res.pitch2D = {image, cudaCreateChannelDesc<float>(), 4, threads, pitch};
    const cudaTextureObject_t object = create(resource);
    for (int rows : {threads - 1, threads}) {
        MUST(cudaMemset2D(image, pitch, 0, kRowBytes, rows));
        first_column<<<1, threads>>>(out, object);
    }
    expect_success(cudaGetLastError());
}
