"""Times PyTorch from its import to a first launch, then a small transformer's training step: training_step.py STEPS

For each line of its input, it times that many steps again.
"""

import importlib
import sys
import time

WARM_UP_STEPS = 3


def main() -> None:
    steps = int(sys.argv[1])
    start = time.perf_counter()
    torch = importlib.import_module("torch")
    torch.ones(1, device="cuda").item()
    started_ms = (time.perf_counter() - start) * 1000

    layer = torch.nn.TransformerEncoderLayer(d_model=512, nhead=8, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, num_layers=4).cuda()
    optimiser = torch.optim.AdamW(model.parameters())
    batch = torch.randn(32, 256, 512, device="cuda")

    def step_ms(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            optimiser.zero_grad()
            with torch.autocast("cuda", dtype=torch.bfloat16):
                model(batch).square().mean().backward()
            optimiser.step()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1000 / count

    step_ms(min(steps, WARM_UP_STEPS))
    print(f"training: first launch {started_ms:.3f} ms, later launches {step_ms(steps):.6f} ms", flush=True)
    for _ in sys.stdin:
        print(step_ms(steps), flush=True)


if __name__ == "__main__":
    main()
