"""Fits a small network with JAX."""

import jax
import jax.numpy as jnp


def loss_of(weights, inputs):
    return jnp.mean((jnp.tanh(inputs @ weights[0]) @ weights[1] - jnp.sort(inputs)) ** 2)


@jax.jit
def step(weights, inputs):
    loss, slopes = jax.value_and_grad(loss_of)(weights, inputs)
    return weights - 0.5 * slopes, loss


inputs = jax.random.normal(jax.random.key(1), (256, 128))
weights = 0.05 * jax.random.normal(jax.random.key(2), (2, 128, 128))
for _ in range(5):
    weights, loss = step(weights, inputs)
    print(jax.default_backend(), f"{loss:.2f}")
