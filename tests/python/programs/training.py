"""Trains a small transformer layer, in the mode that its argument names."""

import sys

import torch

STEPS = 6

torch.manual_seed(1)
model = torch.nn.Sequential(
    torch.nn.Embedding(1000, 128),
    torch.nn.TransformerEncoderLayer(128, 4, 256, dropout=0.0, activation="gelu", batch_first=True),
    torch.nn.Linear(128, 1000),
).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
tokens = torch.randint(1000, (8, 64), device="cuda")


def loss_of(batch):
    return torch.nn.functional.cross_entropy(model(batch).flatten(0, 1), batch.flatten())


def step(forward=loss_of):
    optimizer.zero_grad()
    loss = forward(tokens)
    loss.backward()
    optimizer.step()
    return loss.detach()


def eager(forward=loss_of):
    return [step(forward).item() for _ in range(STEPS)]


def compiled():
    return eager(torch.compile(loss_of))


def compiled_graphs():
    return eager(torch.compile(loss_of, mode="reduce-overhead"))


def prefetched():
    """Batches come from a pinned data loader, by a side stream."""
    data, side, forward, losses = tokens.cpu().repeat(STEPS, 1), torch.cuda.Stream(), torch.compile(loss_of), []
    for batch in torch.utils.data.DataLoader(data, batch_size=len(tokens), num_workers=1, pin_memory=True):
        with torch.cuda.stream(side):
            uploaded = batch.cuda(non_blocking=True)
        torch.cuda.current_stream().wait_stream(side)
        uploaded.record_stream(torch.cuda.current_stream())
        tokens.copy_(uploaded)
        losses.append(step(forward))
    return [loss.item() for loss in losses]


def graph():
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        losses = eager()
    torch.cuda.synchronize()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        loss = step()
    for _ in range(STEPS):
        captured.replay()
        losses.append(loss.item())
    return losses


def profiled():
    losses = eager()
    for _ in range(2):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            losses += eager()
        print(sum(event.device_type == torch.autograd.DeviceType.CUDA for event in profile.events()), "device events")
    return losses


modes = {mode.__name__: mode for mode in (eager, compiled, compiled_graphs, prefetched, graph, profiled)}
print(*(f"{loss:.2f}" for loss in modes[sys.argv[1]]()))
