"""The names and meanings of the statuses of CUDA and its libraries."""

import re

from .messages.context import STICKY_ERRORS

_DOCTOR = "run `cublas-safe doctor` to see the driver, the GPUs and the libraries"
_REBUILD = "build or install for this GPU's architecture and a CUDA that the driver supports"
LAUNCH = "check the launch: at most 1,024 threads a block, no empty grid, grid before block"
MEMORY = "free arrays, empty other libraries' memory pools, or work in smaller pieces"
_CAPTURE = "keep waits, plain allocations and the default stream out of the graph capture"

# number: the runtime's name, the driver's name, and words of the runtime's message.
CUDA_SPELLINGS = {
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
CUDA_MEANINGS = {
    1: ("an argument is not valid", "check the call's pointers, sizes and flags"),
    2: ("there is not enough free memory", MEMORY),
    3: ("CUDA has not started, or was started before a fork", "start children with spawn"),
    4: ("CUDA was already shutting down", "release GPU objects before the program ends"),
    9: ("the grid or block is not one that this GPU can launch", LAUNCH),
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
CUBLAS_STATUSES = {
    1: ("NOT_INITIALIZED", "the handle is not valid, or cuBLAS could not start"),
    3: ("ALLOC_FAILED", "cuBLAS could not allocate memory"),
    7: ("INVALID_VALUE", "a size, leading dimension or other argument is not valid"),
    8: ("ARCH_MISMATCH", "this GPU lacks a feature that the call needs"),
    11: ("MAPPING_ERROR", "cuBLAS could not reach GPU memory"),
    13: ("EXECUTION_FAILED", "cuBLAS could not run its kernel"),
    14: ("INTERNAL_ERROR", "a CUDA call inside cuBLAS failed"),
    15: ("NOT_SUPPORTED", "cuBLAS has no kernel for these types, sizes or alignments"),
    16: ("LICENSE_ERROR", "cuBLAS's licence check failed"),
}
_CURAND_STATUSES = {
    101: ("NOT_INITIALIZED", "the generator is not valid"),
    102: ("ALLOCATION_FAILED", "cuRAND could not allocate memory"),
    103: ("TYPE_ERROR", "this kind of generator cannot do that"),
    104: ("OUT_OF_RANGE", "an argument is out of range"),
    105: ("LENGTH_NOT_MULTIPLE", "the count must be even, or a multiple of the dimensions"),
}
_CUFFT_STATUSES = {
    1: ("INVALID_PLAN", "the plan is destroyed, or has not been made"),
    2: ("ALLOC_FAILED", "cuFFT could not allocate memory"),
    3: ("INVALID_TYPE", "there is no such kind of transform"),
    4: ("INVALID_VALUE", "a pointer, direction or other argument is not valid"),
    5: ("INTERNAL_ERROR", "a CUDA call inside cuFFT failed"),
    6: ("EXEC_FAILED", "cuFFT could not run its kernels"),
    8: ("INVALID_SIZE", "a size, stride or batch is not valid"),
    9: ("UNALIGNED_DATA", "a pointer is not aligned"),
    13: ("NO_WORKSPACE", "the plan has no work area"),
    16: ("NOT_SUPPORTED", "cuFFT cannot do that for this plan"),
}
_CUSOLVER_STATUSES = {
    1: ("NOT_INITIALIZED", "the handle is not valid, or cuSOLVER could not start"),
    2: ("ALLOC_FAILED", "cuSOLVER could not allocate memory"),
    3: ("INVALID_VALUE", "a size, option, workspace or other argument is not valid"),
    4: ("ARCH_MISMATCH", "this GPU lacks a feature that the call needs"),
    6: ("EXECUTION_FAILED", "cuSOLVER could not run its kernel"),
    7: ("INTERNAL_ERROR", "a CUDA call inside cuSOLVER failed"),
    9: ("NOT_SUPPORTED", "cuSOLVER cannot do that for these types, shapes or options"),
    31: ("INVALID_WORKSPACE", "the workspace is too small"),
}
_NCCL_STATUSES = {
    1: ("UnhandledCudaError", "a CUDA call inside NCCL failed"),
    2: ("SystemError", "a system call inside NCCL failed"),
    3: ("InternalError", "a check inside NCCL failed"),
    4: ("InvalidArgument", "the communicator, a rank, the type or the operator is not valid"),
    5: ("InvalidUsage", "the calls do not fit together"),
    6: ("RemoteError", "another rank has gone, or the network failed"),
}
LIBRARY_STATUSES = {
    "cublas": ("CUBLAS_STATUS_", CUBLAS_STATUSES),
    "curand": ("CURAND_STATUS_", _CURAND_STATUSES),
    "cufft": ("CUFFT_", _CUFFT_STATUSES),
    "cusolver": ("CUSOLVER_STATUS_", _CUSOLVER_STATUSES),
    "nccl": ("nccl", _NCCL_STATUSES),
}
"""By the prefix of a library's routines: that of its statuses, and the rest of their names."""
_START_THE_DRIVER = "call cuInit first; in a forked child, start children with spawn"


def cublas_status_name(code: int) -> str:
    return f"CUBLAS_STATUS_{CUBLAS_STATUSES[code][0] if code in CUBLAS_STATUSES else 'UNKNOWN'}"


def status_words(routine: str, code: int) -> tuple[str, str, str]:
    """The name, meaning and usual fix of a status that this routine returned, as far as known."""
    routine = routine.removeprefix("__")  # nvcc makes __cudaLaunchKernel of <<<...>>>
    for prefix, (start, statuses) in LIBRARY_STATUSES.items():
        if routine.startswith(prefix) and code in statuses:
            return start + statuses[code][0], statuses[code][1], ""
    if not re.match(r"cu(da)?[A-Z]", routine):
        return "status", "", ""
    runtime, driver, _ = CUDA_SPELLINGS.get(code, ("", "", ""))
    sticky, meaning = STICKY_ERRORS.get(code, ("", ""))
    meaning, advice = CUDA_MEANINGS.get(code, (meaning, ""))
    if routine.startswith("cuda"):
        return f"cudaError{runtime}" if runtime else "status", meaning, advice
    name = f"CUDA_ERROR_{driver}" if driver else sticky or "status"
    return name, meaning, _START_THE_DRIVER if driver == "NOT_INITIALIZED" else advice
