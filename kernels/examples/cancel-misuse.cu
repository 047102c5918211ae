// A request to cancel a cluster fails when none is left to start. Its response then names no block,
// and the block that has seen it fail must make no further request. Needs sm_100a.
#include <cuda/ptx>

#include "example.cuh"

namespace ptx = cuda::ptx;

// example: begin
__global__ void take_one_more(float *done)
{
    __shared__ uint4 response;
    __shared__ uint64_t answered;
    ptx::mbarrier_init(&answered, 1);
    ptx::fence_proxy_async();
    ptx::clusterlaunchcontrol_try_cancel(&response, &answered);
    ptx::mbarrier_arrive_expect_tx(ptx::sem_relaxed, ptx::scope_cta, ptx::space_shared, &answered, sizeof response);
    done[blockIdx.x] = 1;
    while (!ptx::mbarrier_try_wait_parity(&answered, 0))
        ;
#if !FAULTY
    if (!ptx::clusterlaunchcontrol_query_cancel_is_canceled(response))
        return;
#endif
    done[ptx::clusterlaunchcontrol_query_cancel_get_first_ctaid_x<int>(response)] = 1;
}
// example: end

int main()
{
    take_one_more<<<2, 1>>>(device_floats(2));
    return finish();
}
