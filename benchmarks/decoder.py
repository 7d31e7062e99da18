"""A decoder of four layers, with five Triton kernels of its own beside torch's products."""

import itertools
import random
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from torch.nn import functional

WIDTH, HEADS, LAYERS, TILE = 256, 4, 4, 64
SIZES = list(itertools.product(range(1, 9), range(16, 1025)))
"""Of a batch: how many sequences it has, and their length."""


@triton.jit
def normalize(x, weight, out, width: tl.constexpr):
    columns = tl.arange(0, width)
    at = tl.program_id(0) * width + columns
    row = tl.load(x + at).to(tl.float32)
    tl.store(out + at, row * tl.rsqrt(tl.sum(row * row) / width + 1e-6) * tl.load(weight + columns))


@triton.jit(do_not_specialize=["length"])
def rotate(qkv, angles, length, width: tl.constexpr, half: tl.constexpr):
    token, pairs = tl.program_id(0), tl.arange(0, width)
    first = qkv + token * 3 * width + pairs // half * 2 * half + pairs % half
    angle = tl.load(angles + token % length * half + pairs % half)
    a, b = tl.load(first), tl.load(first + half)
    tl.store(first, a * tl.cos(angle) - b * tl.sin(angle))
    tl.store(first + half, a * tl.sin(angle) + b * tl.cos(angle))


@triton.jit(do_not_specialize=["length"])
def attend(qkv, out, length, width: tl.constexpr, head: tl.constexpr, tile: tl.constexpr):
    rows = tl.program_id(0) * tile + tl.arange(0, tile)
    columns, start = tl.program_id(1) * head + tl.arange(0, head), tl.program_id(2) * length
    qkv += start * 3 * width + columns[None, :]
    q = tl.load(qkv + rows[:, None] * 3 * width, rows[:, None] < length, 0)
    peak, total = tl.full([tile], -1e30, tl.float32), tl.zeros([tile], tl.float32)
    mixed = tl.zeros([tile, head], tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * tile, tile):
        keys = first + tl.arange(0, tile)
        k = tl.load(qkv + keys[:, None] * 3 * width + width, keys[:, None] < length, 0)
        v = tl.load(qkv + keys[:, None] * 3 * width + 2 * width, keys[:, None] < length, 0)
        scores = tl.dot(q, tl.trans(k)) / head**0.5
        scores = tl.where(keys[None, :] <= rows[:, None], scores, -1e30)
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, fading = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        peak, total = higher, total * fading + tl.sum(weights, 1)
        mixed = mixed * fading[:, None] + tl.dot(weights.to(tl.float16), v)
    out += (start + rows[:, None]) * width + columns[None, :]
    tl.store(out, mixed / total[:, None], rows[:, None] < length)


@triton.jit
def gate(both, out, width: tl.constexpr):
    columns, token = tl.arange(0, width), tl.program_id(0)
    a = tl.load(both + token * 2 * width + columns).to(tl.float32)
    b = tl.load(both + token * 2 * width + width + columns)
    tl.store(out + token * width + columns, a * tl.sigmoid(a) * b)


@triton.jit(do_not_specialize=["count"])
def add(x, y, out, count, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + at, tl.load(x + at, at < count) + tl.load(y + at, at < count), at < count)


class Decoder:
    def __init__(self, device: str = "cuda") -> None:
        def weights(*shape: int) -> Any:
            return (torch.randn(shape, device=device) / shape[0] ** 0.5).half()

        torch.manual_seed(0)
        self.scale, self.angles = (
            1 + weights(WIDTH),
            torch.rand(1024, WIDTH // HEADS // 2).to(device),
        )
        shapes = ((1, 3), (1, 1), (1, 8), (4, 1))
        self.layers = [[weights(m * WIDTH, n * WIDTH) for m, n in shapes] for _ in range(LAYERS)]
        self.tokens = torch.randn(8 * 1024, WIDTH, device=device).half()

    def __call__(self, batch: int, length: int) -> Any:
        x, head = self.tokens[: batch * length], WIDTH // HEADS
        for mix, project, widen, narrow in self.layers:
            qkv, mixed = self._normalized(x) @ mix, torch.empty_like(x)
            rotate[(len(x),)](qkv, self.angles, length, WIDTH, head // 2)
            attend[(triton.cdiv(length, TILE), HEADS, batch)](qkv, mixed, length, WIDTH, head, TILE)
            x, gated = self._sum(x, mixed @ project), x.new_empty(len(x), 4 * WIDTH)
            gate[(len(x),)](self._normalized(x) @ widen, gated, 4 * WIDTH)
            x = self._sum(x, gated @ narrow)
        return x

    def _normalized(self, x: Any) -> Any:
        normalize[(len(x),)](x, self.scale, out := torch.empty_like(x), WIDTH)
        return out

    def _sum(self, x: Any, y: Any) -> Any:
        add[(triton.cdiv(x.numel(), 1024),)](x, y, out := torch.empty_like(x), x.numel(), 1024)
        return out

    def in_torch(self, batch: int, length: int) -> Any:
        x, scale = self.tokens[: batch * length].float(), self.scale.float()
        cos, sin = self.angles[:length].cos(), self.angles[:length].sin()
        for mix, project, widen, narrow in ([w.float() for w in each] for each in self.layers):
            qkv = functional.rms_norm(x, [WIDTH], scale, 1e-6) @ mix
            qkv = qkv.view(batch, length, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
            a, b = qkv[:2].chunk(2, -1)
            q, k = torch.cat([a * cos - b * sin, a * sin + b * cos], -1)
            mixed = functional.scaled_dot_product_attention(q, k, qkv[2], is_causal=True)
            x = x + mixed.transpose(1, 2).reshape(x.shape) @ project
            a, b = (functional.rms_norm(x, [WIDTH], scale, 1e-6) @ widen).chunk(2, -1)
            x = x + functional.silu(a) * b @ narrow
        return x


def step(sizes_change: bool, device: str = "cuda") -> Callable[[], object]:
    """If the sizes change, each step has a batch and a length that 8,000 before it did not have."""
    decoder = Decoder(device)
    expected = decoder.in_torch(2, 70)
    if not (decoder(2, 70) - expected).norm() < 0.01 * expected.norm():
        raise ArithmeticError("the kernels do not give torch's result")
    sizes = itertools.cycle(random.Random(0).sample(SIZES, len(SIZES) if sizes_change else 1))
    return lambda: decoder(*next(sizes))
