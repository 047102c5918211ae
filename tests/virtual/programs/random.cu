// A device generator of cuRAND gives the numbers that a host generator does.
#include <curand.h>

#include <initializer_list>

#include "expect.cuh"

int main()
{
    constexpr int count = 1000;
    float *on_device = managed<float>(count), on_host[count];
    curandGenerator_t device, host;
    OK(curandCreateGenerator(&device, CURAND_RNG_PSEUDO_DEFAULT));
    OK(curandCreateGeneratorHost(&host, CURAND_RNG_PSEUDO_DEFAULT));
    for (curandGenerator_t generator : {device, host}) {
        OK(curandSetPseudoRandomGeneratorSeed(generator, 7));
        OK(curandGenerateUniform(generator, generator == host ? on_host : on_device, count));
    }
    finish();
    for (int i = 0; i < count; i++)
        EXPECT(on_device[i] == on_host[i] && on_host[i] > 0);
    OK(curandDestroyGenerator(device));
}
