"""Tensors that have no memory of their own. torch's CPU build is enough for these."""

import natives
import numpy as np
import pytest
from support import refused, run_code

import cublas_safe as cs

pytestmark = pytest.mark.filterwarnings("error")
USES = {
    "classify": cs.classify,
    "to_host": cs.to_host,
    "to_device": cs.to_device,
    "memcpy": lambda x: cs.memcpy(cs.empty((2, 2), "f4"), x),
    "gemm": lambda x: cs.sgemm(x, x),
    "wrap": lambda x: cs.wrap(natives.build("binding")).echo(x, 0, 0),
    "declared pointer": cs.HostPtr().from_param,
}


def assert_declined(x, words):
    for use in USES.values():
        with pytest.raises(TypeError, match=words):
            use(x)


def test_torchs_own_tensors_without_memory(torch):
    class Wrapper(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, *arguments, **options):
            raise NotImplementedError

    for offset in (0, 3):
        x = torch.Tensor._make_wrapper_subclass(Wrapper, (2, 2), (2, 1), offset)
        assert_declined(x, "a Wrapper has no memory of its own; pass the plain tensor")
    with pytest.raises(TypeError, match="no memory of its own"):
        cs.require_host([np.ones(2), x])
    for empty in (
        torch.Tensor._make_wrapper_subclass(Wrapper, (0, 2)),
        torch.empty(0, 2, device="meta"),
    ):
        assert cs.to_host(empty).shape == (0, 2)
    real = torch.ones(2, 2)
    assert_declined(real.to("meta"), "a Tensor on the meta device")
    assert_declined(torch._subclasses.FakeTensorMode().from_tensor(real), "a FakeTensor on the")
    for x in (torch.Tensor._make_subclass(Wrapper, real), torch.nn.Parameter(real)):
        assert cs.classify(x).address == real.data_ptr()


def test_a_tensor_whose_storage_was_freed_is_still_a_null_pointer(torch):
    x = torch.ones(4)
    x.untyped_storage().resize_(0)
    with refused("invalid-pointer", "x", "is null"):
        cs.require_host(x)


@pytest.mark.usefixtures("torch")
def test_torchs_own_dtensor():
    run_code(
        """
        import pytest, torch, cublas_safe as cs
        from support import refused
        from torch.distributed.tensor import DTensor, Shard, init_device_mesh
        from torch.testing._internal.distributed.fake_pg import FakeStore

        torch.distributed.init_process_group("fake", rank=0, world_size=1, store=FakeStore())
        w = DTensor.from_local(torch.ones(4), init_device_mesh("cpu", (1,)), [Shard(0)])
        cs.require_host(w)
        with refused("host-pointer", "w._local_tensor"):
            cs.require_device(w)
        with pytest.raises(TypeError, match="to_local"):
            cs.to_device(w)
        assert cs.to_host(w.to_local()).tolist() == [1, 1, 1, 1]
        """
    )
