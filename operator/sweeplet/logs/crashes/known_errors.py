"""How libraries say that another process has gone, that memory is full, or that a GPU fails."""

import re

LAST_WORDS = 16_384
"""How much of the end of the output may explain an error, as NCCL does on later lines."""
_FROM_A_COLLECTIVE = re.compile(
    r"""(?i:gloo).*(?:Connection\ (?:closed|re)|Timed\ out|(?:Read|Write)\ error|Broken\ pipe)
      | Connection\ (?:closed|reset)\ by\ peer.*gloo
      | NCCL.*(?:remote\ process\ exited|unhandled\ system\ error|internal\ error|was\ aborted)
      | Watchdog\ caught\ collective\ operation\ timeout
      | DistStoreError | DistNetworkError(?!:\ The\ server\ socket)
      | Rendezvous(?:Timeout|Connection|Closed)Error | retrieving\ ncclUniqueId
      | JAX\ distributed\ service | [cC]oordination\ ?[sS]ervice | Barrier\ timed\ out
    """,
    re.VERBOSE,
)
_FROM_A_SOCKET = re.compile(
    r"""(?i:connection\ (?:reset|closed|refused|timed\ out)|broken\ pipe|socket\ time(?:d\ )?out)
      | (?i:time(?:d\ )?out.{0,60}\b(?:ranks?|peers?|barrier|collective|all_?reduce|recv)\b)
      | ^(?:Connection(?:Reset|Refused|Aborted)?Error|BrokenPipeError|gaierror)\b
      | ^(?:EOFError|(?:TimeoutError|timeout):\ timed\ out)(?:\ \(|$) | No\ route\ to\ host
      | Name\ or\ service\ not\ known | failure\ in\ name\ resolution | no\ such\ host
      | Name\ does\ not\ resolve | bad\ address\ ' | Could\ not\ resolve\ host
      | getaddrinfo\ E(?:NOTFOUND|AI_AGAIN) | UnknownHostException
    """,
    re.VERBOSE,
)
_FROM_THE_WEB = re.compile(r"HTTP|URL|https?://")
_WAS_TOLD_TO_STOP = re.compile(r"SignalException: .* signal: 15\b")
_GPU_IS_FULL = re.compile(
    r"""\b(?:CUDA|HIP|XPU|GPU|MPS\ backend)
        (?:\w{0,20}\ failed|\ (?:runtime|error|failure))*+ [\ \d:'"(\]]{1,12} out\ of\ memory
      | out.of.memory (?:\ error)? (?:\ on\ GPU|:\ CUDA) | rmm::out_of_memory
      | (?:torch|cuda|cupy)[\w.]{0,20}\.OutOfMemoryError | NCudaLib::TOutOfMemoryError
      | (?:cuda|hip)Error(?:MemoryAllocation|OutOfMemory) | CUDA_ERROR_OUT_OF_MEMORY
      | (?:BLAS|DNN|SOLVER|SPARSE)_STATUS_ALLOC_FAILED | CUFFT_ALLOC_FAILED
      | CL_MEM_OBJECT_ALLOCATION_FAILURE
      | RESOURCE_EXHAUSTED:\ .{0,80}(?:out\ of\ memory|allocat)
      | OOM\ when\ allocating(?!.{0,300}cpu)
      | ResourceExhaustedError.{0,200}failed\ to\ allocate\ memory
      | Out\ of\ memory\.\ Requested\ [\d.]+\ MB;\ Free              # CatBoost
      | No\ available\ memory\ for\ the\ cache\ blocks               # vLLM
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Errors that a bug in the script can cause too, such as an illegal memory access, are left out,
# and so are the counters that a health check prints.
_GPU_IS_BROKEN = re.compile(
    r"""uncorrectable\ (?:ECC|NVLink)\ error\b | ERROR_?(?:ECC|NVLINK)_?UNCORRECTABLE
      | GPU\ has\ fallen\ off\ the\ bus | GPU\ is\ lost | GPU_IS_LOST
      | invalid\ access\ of\ peer\ GPU\ memory\ over\ nvlink
    """,
    re.VERBOSE | re.IGNORECASE,
)
_GPU_IS_MISSING = re.compile(
    r"""no\ (?:CUDA|HIP)\ GPUs\ are\ available | no\ (?:CUDA|ROCm)-capable\ device\ is\ detected
      | CUDA_ERROR_(?:NO_DEVICE|SYSTEM_NOT_READY|SYSTEM_DRIVER_MISMATCH) | cudaErrorNoDevice
      | Found\ no\ NVIDIA\ driver | NVIDIA\ driver\ on\ your\ system\ is\ too\ old
      | CUDA\ driver\ (?:version\ is\ insufficient|initialization\ failed) | CUDA\ unknown\ error
      | Unexpected\ error\ from\ cudaGetDeviceCount | system\ not\ yet\ initialized
      | CUDA-capable\ device.{0,15}\ busy\ or\ unavailable | No\ supported\ gpu\ backend\ found
      | Failed\ to\ initialize\ NVML | Error:\ Unable\ to\ initialize\ backend\ '(?:cuda|rocm)'
      | nvidia-container-cli:\ (?:device|initialization|detection)\ error
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SHARED_MEMORY_IS_FULL = re.compile(
    r"""DataLoader\ worker.{0,40}Bus\ error | (?:insufficient|out\ of)\ shared\ memory\ ?[(.]
      | unable\ to\ (?:write\ to|resize)\ file\ </torch_ | unable\ to\ allocate\ shared\ memory
      | (?:creating\ shared\ memory\ segment|failed\ to\ extend)\ /dev/shm/
      | No\ space\ left\ on\ device.{0,10}/dev/shm
    """,
    re.VERBOSE | re.IGNORECASE,
)


def is_broken_collective(message: str) -> bool:
    """Whether gloo, NCCL, torch's store or JAX says that it has lost another process."""
    return _FROM_A_COLLECTIVE.search(message) is not None


def may_have_lost_a_peer(message: str) -> bool:
    """Whether this error may only follow from the end of another process.

    A doubtful match costs little: the order of an attempt's failures, and one free rerun.
    """
    is_broken_socket = _FROM_A_SOCKET.search(message) and not _FROM_THE_WEB.search(message)
    return is_broken_collective(message) or bool(
        is_broken_socket or _WAS_TOLD_TO_STOP.search(message)
    )


def find_broken_gpu(text: str) -> str | None:
    """Return the first line that tells of a fault in a GPU's hardware."""
    return next((line.strip() for line in text.splitlines() if _GPU_IS_BROKEN.search(line)), None)


def says_gpu_is_missing(message: str) -> bool:
    """Whether this error says so. TensorFlow's word on cuInit is only a warning."""
    return bool(_GPU_IS_MISSING.search(message)) and "failed call to cuInit" not in message


def says_shared_memory_is_full(text: str) -> bool:
    return _SHARED_MEMORY_IS_FULL.search(text) is not None


def says_gpu_is_full(text: str) -> bool:
    # The pattern takes 0.1 s over a whole tail, so it sees only the lines that could match.
    lines = (line for line in text.lower().split("\n") if "memory" in line or "alloc" in line)
    return any(map(_GPU_IS_FULL.search, lines))
