"""Autocast, a DataLoader's workers and a CUDA graph, which must give no finding:
`cublas-safe run torch_features.py`."""

import torch
from own_binding import absolute_sum
from torch_training import show


def small_model():
    layers = torch.nn.Linear(50, 100), torch.nn.GELU(), torch.nn.Linear(100, 50)
    return torch.nn.Sequential(*layers).to("cuda")


def mixed_precision(dtype):
    """The workers are forked after CUDA has started, and the last batch is a smaller one."""
    model, scaler = small_model(), torch.amp.GradScaler("cuda", init_scale=256)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    data = torch.randn(70, 50)
    for batch in torch.utils.data.DataLoader(data, 16, num_workers=2, pin_memory=True):
        x = batch.to("cuda", non_blocking=True)
        optimizer.zero_grad()
        with torch.autocast("cuda", dtype):
            loss = torch.nn.functional.mse_loss(model(x), x)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        gradient = model[0].weight.grad
        print("own call", absolute_sum(gradient.data_ptr(), gradient.numel()))
    return model.parameters()


@torch.no_grad()
def replays():
    model, x, stream = small_model(), torch.randn(9, 50, device="cuda"), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        model(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        y = model(model(x))
    for _ in range(3):
        graph.replay()
        print("own call", absolute_sum(y.data_ptr(), y.numel()))
        x.copy_(y)
        torch.cuda.empty_cache()
    return y


if __name__ == "__main__":
    torch.manual_seed(0)
    for dtype in (torch.float16, torch.bfloat16):
        show(f"autocast to {dtype}", *mixed_precision(dtype))
    show("graph", replays())
