// what: the halves of a warp pass different tiles to load_matrix_sync
// expect: collective-arguments
// group: address
#include "case.cuh"

#include <mma.h>

using namespace nvcuda;

template <bool Bug> __global__ void copy_tiles(float *out, const float *in)
{
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> tile;
    const float *from = in + threadIdx.x / (Bug ? 16 : 32) * 256;
    wmma::load_matrix_sync(tile, from, 16, wmma::mem_row_major); // HERE
    wmma::store_matrix_sync(out + threadIdx.x / 32 * 256, tile, 16, wmma::mem_row_major);
}

int main(int argc, char **argv)
{
    float *in = to_device(ramp<float>(1024, 1024)), *out = to_device(std::vector<float>(512));
    (wants_bug(argc, argv) ? copy_tiles<true> : copy_tiles<false>)<<<1, 64>>>(out, in);
    return outcome(holds(out, 512, [](int i) { return i + 1; }));
}
