// Textures and surfaces, on values that the hardware's 8-bit weights give exactly.
#include "expect.cuh"

constexpr int W = 4, H = 4, D = 6;

template <class Fetch> __global__ void fetch(float *out, Fetch what)
{
    *out = what();
}

#define FETCHES(wanted, ...)                                               \
    fetch<<<1, 1>>>(out, [=] __device__ { return float((__VA_ARGS__)); }); \
    finish();                                                              \
    EXPECT(*out == (wanted))

// The texel at (x, y, z) is x + 4y + 16z.
template <class T> cudaResourceDesc counted_array(int depth, unsigned flags)
{
    T texels[W * H * D];
    for (int i = 0; i < W * H * D; i++)
        texels[i] = i;
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaChannelFormatDesc format = cudaCreateChannelDesc<T>();
    OK(cudaMalloc3DArray(&resource.res.array.array, &format, make_cudaExtent(W, H, depth), flags));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(texels, W * sizeof(T), W, H);
    copy.dstArray = resource.res.array.array;
    copy.extent = make_cudaExtent(W, H, depth ? depth : 1);
    copy.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&copy));
    return resource;
}

cudaTextureObject_t texture_of(cudaResourceDesc resource, cudaTextureAddressMode mode = cudaAddressModeClamp,
                               bool interpolates = false, bool is_normalised = false,
                               cudaTextureReadMode read = cudaReadModeElementType)
{
    cudaTextureDesc sampling = {{mode, mode, mode}, cudaTextureFilterMode(interpolates), read};
    sampling.normalizedCoords = is_normalised;
    cudaTextureObject_t texture;
    OK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    return texture;
}

void check_planes(float *out)
{
    const cudaResourceDesc plane = counted_array<float>(0, cudaArrayTextureGather);
    const auto nearest = texture_of(plane), linear = texture_of(plane, cudaAddressModeClamp, true),
               bordered = texture_of(plane, cudaAddressModeBorder, true),
               wrapped = texture_of(plane, cudaAddressModeWrap, false, true),
               mirrored = texture_of(plane, cudaAddressModeMirror, false, true);
    FETCHES(9, tex2D<float>(nearest, 1.9f, 2.0f));
    FETCHES(12, tex2D<float>(nearest, -5.0f, 77.0f));
    FETCHES(7.25f, tex2D<float>(linear, 1.75f, 2.0f));
    FETCHES(3.5f, tex2D<float>(bordered, 4.0f, 1.5f));
    FETCHES(13, tex2D<float>(wrapped, 1.3f, -0.1f));
    FETCHES(2, tex2D<float>(mirrored, 1.3f, -0.1f));
    FETCHES(9, tex2Dgather<float4>(nearest, 2.0f, 2.0f, 0).x);
    FETCHES(6, tex2Dgather<float4>(nearest, 2.0f, 2.0f, 0).z);
    const auto bytes =
        texture_of(counted_array<unsigned char>(0, 0), cudaAddressModeClamp, false, false, cudaReadModeNormalizedFloat);
    FETCHES(5 / 255.0f, tex2D<float>(bytes, 1.0f, 1.0f));
}

void check_slices(float *out)
{
    const auto volume = texture_of(counted_array<float>(D, 0), cudaAddressModeClamp, true),
               layers = texture_of(counted_array<short>(D, cudaArrayLayered)),
               cube = texture_of(counted_array<int>(D, cudaArrayCubemap), cudaAddressModeClamp, false, true);
    FETCHES(29, tex3D<float>(volume, 1.5f, 1.5f, 2.0f));
    FETCHES(38, tex2DLayered<short>(layers, 2.0f, 1.0f, 2));
    FETCHES(4, texCubemap<int>(cube, 1.0f, 0.25f, 0.75f));
    FETCHES(48 + 2, texCubemap<int>(cube, 0.25f, -1.0f, 0.75f));
    FETCHES(80 + 13, texCubemap<int>(cube, 0.25f, -0.75f, -1.0f));
}

void check_memory_and_surfaces(float *out)
{
    cudaResourceDesc row = {cudaResourceTypeLinear}, plane = counted_array<float>(0, cudaArraySurfaceLoadStore);
    int2 *pairs = managed<int2>(W);
    pairs[3] = {7, 8};
    row.res.linear = {pairs, cudaCreateChannelDesc<int2>(), W * sizeof *pairs};
    const auto texture = texture_of(row);
    FETCHES(8, tex1Dfetch<int2>(texture, 3).y);
    FETCHES(0, tex1Dfetch<int2>(texture, 4).y);

    cudaSurfaceObject_t surface;
    float written;
    OK(cudaCreateSurfaceObject(&surface, &plane));
    FETCHES(6, surf2Dwrite(99.0f, surface, 4, 3), surf2Dread<float>(surface, 8, 1));
    FETCHES(7, surf2Dread<float>(surface, 400, 1, cudaBoundaryModeClamp));
    FETCHES(0, surf2Dread<float>(surface, 400, 1, cudaBoundaryModeZero));
    OK(cudaMemcpy2DFromArray(&written, 4, plane.res.array.array, 4, 3, 4, 1, cudaMemcpyDeviceToHost));
    EXPECT(written == 99);
    EXPECT(cudaMemcpy2DFromArray(&written, 4, plane.res.array.array, 4, H, 4, 1, cudaMemcpyDeviceToHost) ==
           cudaErrorInvalidValue);
    cudaGetLastError();
    OK(cudaDestroySurfaceObject(surface));
    OK(cudaFreeArray(plane.res.array.array));
}

int main()
{
    float *out = managed<float>(1);
    check_planes(out);
    check_slices(out);
    check_memory_and_surfaces(out);
}
