"""torch.compile with its CUDA graphs, which must give no finding:
`cublas-safe run torch_compiled.py`.

A replay's results lie in blocks that torch's allocator counts as free.
"""

import os

# One small kernel is compiled sooner than a pool of compilers starts.
os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"

import torch
from own_binding import absolute_sum
from torch_training import show


@torch.compile(mode="reduce-overhead")
def layer(x, weights):
    return torch.relu(x @ weights + 1) @ weights.T


if __name__ == "__main__":
    torch.manual_seed(0)
    weights = torch.randn(50, 70, device="cuda")
    for step in range(4):  # it warms up, records, and then replays
        torch.compiler.cudagraph_mark_step_begin()
        y = layer(torch.randn(9, 50, device="cuda"), weights)
        print("own call", absolute_sum(y.data_ptr(), y.numel()))
        show(f"step {step}", y)
