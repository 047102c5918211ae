// A block owns the columns of tensor memory that it has allocated, until it frees them. It must free
// them before it exits, and after all of its loads, stores and products are over. Needs sm_100a.
#include "example.cuh"

// example: begin
__global__ void round_trip(float *out)
{
    __shared__ unsigned columns;
    const unsigned slot = __cvta_generic_to_shared(&columns);
    float value = threadIdx.x;
    asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], 32;" ::"r"(slot) : "memory");
    __syncwarp();
    asm volatile("tcgen05.st.sync.aligned.32x32b.x1.b32 [%0], {%1};" ::"r"(columns), "f"(value));
    asm volatile("tcgen05.wait::st.sync.aligned;");
    asm volatile("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1];" : "=f"(value) : "r"(columns));
    asm volatile("tcgen05.wait::ld.sync.aligned;" : "+f"(value));
    out[threadIdx.x] = value;
#if !FAULTY
    asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, 32;" ::"r"(columns));
#endif
}
// example: end

int main()
{
    round_trip<<<1, 32>>>(device_floats(32));
    return finish();
}
