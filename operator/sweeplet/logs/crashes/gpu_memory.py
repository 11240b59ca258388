"""The words in which libraries say that a GPU's memory is full."""

import re

_FULL = re.compile(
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


def says_gpu_is_full(text: str) -> bool:
    return _FULL.search(text) is not None
