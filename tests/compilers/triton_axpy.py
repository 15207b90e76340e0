"""Prints the PTX of a Triton kernel. This needs no GPU."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def axpy(y, x, a, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    tl.store(y + at, a * tl.load(x + at, mask=inside) + tl.load(y + at, mask=inside), mask=inside)


signature = {"y": "*fp32", "x": "*fp32", "a": "fp32", "count": "i32", "BLOCK": "constexpr"}
source = triton.compiler.ASTSource(axpy, signature, constexprs={"BLOCK": 256})
print(triton.compile(source, target=GPUTarget("cuda", 80, 32), options={"num_warps": 4, "ptx_version": 84}).asm["ptx"])
