"""CUDA's and cuBLAS's error codes: how each is spelt, what it means and what to do about it."""

import re
from typing import NamedTuple

from .._findings.context import STICKY_ERRORS
from .._findings.statuses import CUBLAS_STATUSES, cublas_status_name


class Code(NamedTuple):
    name: str
    number: int | None
    meaning: str
    advice: str | None = None

    @property
    def is_cublas(self) -> bool:
        return self.name.startswith("CUBLAS")

    @property
    def identity(self) -> int | str:
        """The same for the runtime's and the driver's spelling of one error."""
        return self.name if self.is_cublas or self.number is None else self.number

    @property
    def sticky(self) -> bool | None:
        return None if self.meaning == _UNKNOWN else self.identity in STICKY_ERRORS

    @property
    def may_hide_a_fault(self) -> bool:
        """cuBLAS has no sticky status, and answers a poisoned context with one of these."""
        return self.is_cublas and self.number in (1, 3, 11, 13, 14)


_UNKNOWN = "an error that cublas-safe has no description of"
_DOCTOR = "run `cublas-safe doctor` to see the driver, the GPUs and the libraries"
_REBUILD = "build or install for this GPU's architecture and a CUDA that the driver supports"
_LAUNCH = "check the launch: at most 1,024 threads a block, no empty grid, grid before block"
_MEMORY = "free arrays, empty other libraries' memory pools, or work in smaller pieces"
_CAPTURE = "keep waits, plain allocations and the default stream out of the graph capture"
_GUARD = "rerun under `cublas-safe run`, which checks each cuBLAS argument and names the bad one"

# number: the runtime's name, the driver's name, and words of the runtime's message.
_SPELLINGS = {
    1: ("InvalidValue", "INVALID_VALUE", "invalid argument"),
    2: ("MemoryAllocation", "OUT_OF_MEMORY", "out of memory"),
    3: ("InitializationError", "NOT_INITIALIZED", "initialization error"),
    4: ("CudartUnloading", "DEINITIALIZED", "driver shutting down"),
    9: ("InvalidConfiguration", "", "invalid configuration argument"),
    13: ("InvalidSymbol", "", "invalid device symbol"),
    17: ("InvalidDevicePointer", "", "invalid device pointer"),
    21: ("InvalidMemcpyDirection", "", "invalid copy direction"),
    34: ("StubLibrary", "STUB_LIBRARY", "driver is a stub library"),
    35: ("InsufficientDriver", "", "driver version is insufficient"),
    46: ("DevicesUnavailable", "DEVICE_UNAVAILABLE", "busy or unavailable"),
    98: ("InvalidDeviceFunction", "", "invalid device function"),
    100: ("NoDevice", "NO_DEVICE", "no cuda-capable device"),
    101: ("InvalidDevice", "INVALID_DEVICE", "invalid device ordinal"),
    200: ("InvalidKernelImage", "INVALID_IMAGE", "kernel image is invalid"),
    201: ("DeviceUninitialized", "INVALID_CONTEXT", "invalid device context"),
    209: ("NoKernelImageForDevice", "NO_BINARY_FOR_GPU", "no kernel image is available"),
    218: ("InvalidPtx", "INVALID_PTX", "ptx jit compilation failed"),
    222: ("UnsupportedPtxVersion", "UNSUPPORTED_PTX_VERSION", "unsupported toolchain"),
    400: ("InvalidResourceHandle", "INVALID_HANDLE", "invalid resource handle"),
    500: ("SymbolNotFound", "NOT_FOUND", "named symbol not found"),
    600: ("NotReady", "NOT_READY", "device not ready"),
    701: ("LaunchOutOfResources", "LAUNCH_OUT_OF_RESOURCES", "too many resources requested"),
    704: ("PeerAccessAlreadyEnabled", "PEER_ACCESS_ALREADY_ENABLED", "access is already enabled"),
    709: ("ContextIsDestroyed", "CONTEXT_IS_DESTROYED", "context is destroyed"),
    720: ("CooperativeLaunchTooLarge", "COOPERATIVE_LAUNCH_TOO_LARGE", "too many blocks in coop"),
    801: ("NotSupported", "NOT_SUPPORTED", "error: operation not supported"),
    802: ("SystemNotReady", "SYSTEM_NOT_READY", "system not yet initialized"),
    803: ("SystemDriverMismatch", "SYSTEM_DRIVER_MISMATCH", "unsupported display driver"),
    804: ("CompatNotSupportedOnDevice", "COMPAT_NOT_SUPPORTED_ON_DEVICE", "forward compatibility"),
    900: ("StreamCaptureUnsupported", "STREAM_CAPTURE_UNSUPPORTED", "when stream is capturing"),
    901: ("StreamCaptureInvalidated", "STREAM_CAPTURE_INVALIDATED", "error during capture"),
    999: ("Unknown", "UNKNOWN", "unknown error"),
    # The driver's names of these are in STICKY_ERRORS.
    214: ("ECCUncorrectable", "", "uncorrectable ecc error"),
    220: ("NvlinkUncorrectable", "", "uncorrectable nvlink error"),
    226: ("Contained", "", "invalid access of peer gpu memory"),
    700: ("IllegalAddress", "", "illegal memory access"),
    702: ("LaunchTimeout", "", "launch timed out"),
    710: ("Assert", "", "device-side assert triggered"),
    714: ("HardwareStackError", "", "hardware stack error"),
    715: ("IllegalInstruction", "", "illegal instruction was encountered"),
    716: ("MisalignedAddress", "", "misaligned address"),
    717: ("InvalidAddressSpace", "", "on global/shared address space"),
    718: ("InvalidPc", "", "invalid program counter"),
    719: ("LaunchFailure", "", "unspecified launch failure"),
    721: ("TensorMemoryLeak", "", "tensor memory not completely freed"),
}
_MEANINGS = {
    1: ("an argument is not valid", "check the call's pointers, sizes and flags"),
    2: ("there is not enough free memory", _MEMORY),
    3: ("CUDA has not started, or was started before a fork", "start children with spawn"),
    4: ("CUDA was already shutting down", "release GPU objects before the program ends"),
    9: ("the grid or block is not one that this GPU can launch", _LAUNCH),
    13: ("the symbol is not a device variable", "pass the variable, not its name or address"),
    17: ("the pointer is not device memory", "pass a pointer that a CUDA allocator returned"),
    21: ("the kind of copy is not valid", "pass cudaMemcpyDefault"),
    34: ("a stub of libcuda was loaded", "take the stubs folder off LD_LIBRARY_PATH"),
    35: ("the driver is missing, or older than the CUDA runtime", _DOCTOR),
    46: ("the GPU is busy or unavailable", "see in nvidia-smi who holds it, and its compute mode"),
    98: ("the kernel was not built for this GPU", _REBUILD),
    100: ("no GPU is visible", _DOCTOR),
    101: ("there is no GPU of that number", "compare the number with CUDA_VISIBLE_DEVICES"),
    200: ("the compiled module is not valid", _REBUILD),
    201: ("this thread has no usable context", "select the device on this thread first"),
    209: ("the program holds no code for this GPU", _REBUILD),
    218: ("the driver could not compile the PTX", _REBUILD),
    222: ("the PTX is newer than the driver", _REBUILD),
    400: ("a stream, event or module is destroyed or another device's", "check which GPU made it"),
    500: ("no kernel or variable has that name", 'check the name, and declare it extern "C"'),
    600: ("the work has not finished yet", "wait for the stream or event first"),
    701: ("the block needs more registers than the GPU has", "use fewer threads a block"),
    704: ("peer access was enabled already", "enable it once, or accept this status"),
    709: ("the context was destroyed", "do not use objects made before a device reset"),
    720: ("the cooperative grid does not fit on the GPU at once", "launch fewer blocks"),
    801: ("this GPU or system does not support the operation", _DOCTOR),
    802: ("the system is not ready for CUDA", "check that NVIDIA's fabric manager is running"),
    803: ("libcuda and the kernel's driver differ in version", _DOCTOR),
    804: ("a forward-compatibility libcuda was loaded, which this GPU cannot use", _DOCTOR),
    900: ("the call is not allowed during a graph capture", _CAPTURE),
    901: ("an earlier error ended the graph capture", _CAPTURE),
    999: ("the driver failed and gave no reason", "look for Xid messages in dmesg"),
}
_STICKY_ADVICE = {
    **dict.fromkeys((214, 220), "check the hardware: nvidia-smi -q, and Xid messages in dmesg"),
    702: "shorten the kernel, or use a GPU that drives no display",
    710: "look above the error for the assertion's text; it is often an index out of range",
}
# Until CUDA 10.1 the runtime numbered its errors in another way.
_OLD_NUMBERS = {4: 719, 6: 702, 7: 701, 11: 1, 33: 400, 59: 710, 73: 715, 74: 716, 77: 700}


def _cuda_code(number: int) -> Code:
    if number in STICKY_ERRORS:
        name, meaning = STICKY_ERRORS[number]
        return Code(name, number, meaning, _STICKY_ADVICE.get(number))
    runtime, driver, _ = _SPELLINGS[number]
    name = f"CUDA_ERROR_{driver}" if driver else f"cudaError{runtime}"
    return Code(name, number, *_MEANINGS[number])


_CUDA = {number: _cuda_code(number) for number in _SPELLINGS | STICKY_ERRORS}
_CUBLAS = {
    number: Code(cublas_status_name(number), number, meaning, _MEMORY if number == 3 else _GUARD)
    for number, (_, meaning) in CUBLAS_STATUSES.items()
}
_BY_NAME = {code.name: code for code in (*_CUDA.values(), *_CUBLAS.values())} | {
    f"cudaError{runtime}": _CUDA[number]._replace(name=f"cudaError{runtime}")
    for number, (runtime, _, _) in _SPELLINGS.items()
}
_BY_WORDS = {words: _CUDA[number] for number, (_, _, words) in _SPELLINGS.items()}
_WORDS = re.compile("|".join(map(re.escape, _BY_WORDS)))


def by_name(name: str) -> Code:
    return _BY_NAME.get(name) or Code(name, None, _UNKNOWN)


def by_message(lower_case: str) -> tuple[Code, int] | None:
    """The code, and where its words begin. One message can begin with the whole of another."""
    found = [(_BY_WORDS[words[0]], words.start()) for words in _WORDS.finditer(lower_case)]
    return max(found, key=lambda each: bool(each[0].sticky), default=None)


def by_number(number: int, *, cublas: bool = False, old: bool = False) -> Code:
    if cublas:
        return _CUBLAS.get(number) or Code("CUBLAS status", number, _UNKNOWN)
    if old or number > 7:  # the higher of the old numbers mean nothing today
        number = _OLD_NUMBERS.get(number, number)
    return _CUDA.get(number) or Code("CUDA error", number, _UNKNOWN)


def is_probe(code: Code, routine: str) -> bool:
    """Whether libraries make this call to ask a question, and expect the error as an answer."""
    expected = {
        1: ("cuPointerGetAttribute", "cudaPointerGetAttributes", "cuGetProcAddress"),
        201: ("cuCtxGetDevice",),
        500: ("cuGetProcAddress", "cudaGetDriverEntryPoint"),
        600: ("cuStreamQuery", "cuEventQuery", "cudaStreamQuery", "cudaEventQuery"),
        704: ("cuCtxEnablePeerAccess", "cudaDeviceEnablePeerAccess"),
    }
    return routine.startswith(expected.get(code.number or 0, ()))


def advice_for(code: Code, routine: str) -> str | None:
    if code.number == 1 and not code.is_cublas:
        if "Launch" in routine:
            return _LAUNCH
        if "Memcpy" in routine:
            return "check the copy's direction, the order of its pointers, and its size"
        if "Free" in routine:
            return "free only the start of a live allocation, with the function that matches it"
    return code.advice
