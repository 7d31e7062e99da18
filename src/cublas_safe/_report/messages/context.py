"""Words for a CUDA context that can no longer be used."""

from ..finding import Finding

STICKY_ERRORS = {
    214: ("CUDA_ERROR_ECC_UNCORRECTABLE", "the GPU's memory had an uncorrectable error"),
    220: ("CUDA_ERROR_NVLINK_UNCORRECTABLE", "NVLink had an uncorrectable error"),
    226: ("CUDA_ERROR_CONTAINED", "a bad access to peer memory, or a hardware error"),
    700: ("CUDA_ERROR_ILLEGAL_ADDRESS", "a kernel read or wrote an illegal memory address"),
    702: ("CUDA_ERROR_LAUNCH_TIMEOUT", "a kernel ran past the display watchdog's limit"),
    710: ("CUDA_ERROR_ASSERT", "an assertion failed in a kernel"),
    714: ("CUDA_ERROR_HARDWARE_STACK_ERROR", "a kernel overflowed or corrupted its stack"),
    715: ("CUDA_ERROR_ILLEGAL_INSTRUCTION", "a kernel met an illegal instruction"),
    716: ("CUDA_ERROR_MISALIGNED_ADDRESS", "a kernel used a misaligned address"),
    717: ("CUDA_ERROR_INVALID_ADDRESS_SPACE", "a kernel used an address in the wrong space"),
    718: ("CUDA_ERROR_INVALID_PC", "a kernel jumped to an invalid address"),
    719: ("CUDA_ERROR_LAUNCH_FAILED", "a kernel failed while it ran"),
    721: ("CUDA_ERROR_TENSOR_MEMORY_LEAK", "a kernel ended without freeing its tensor memory"),
    810: ("CUDA_ERROR_MPS_CLIENT_TERMINATED", "the MPS server has ended this client"),
    911: ("CUDA_ERROR_EXTERNAL_DEVICE", "a device outside CUDA reported an error"),
}


def sticky_words(code: int) -> str:
    name, meaning = STICKY_ERRORS[code]
    return f"{name} ({code}): {meaning}"


def poisoned(routine: str, code: int) -> Finding:
    return Finding(
        "context-poisoned",
        routine,
        None,
        "an earlier fault has made this CUDA context unusable",
        "only a new process recovers; the fault lies in work queued before this call",
        details=(sticky_words(code),),
    )


def forked(routine: str) -> Finding:
    return Finding(
        "forked-context",
        routine,
        None,
        "this process was forked after CUDA had started, so it cannot use CUDA",
        'start children with spawn: multiprocessing.get_context("spawn")',
    )
