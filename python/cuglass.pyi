from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, Protocol, TypeAlias, final

from typing_extensions import Self

__all__ = ["Buffer", "Error", "Loan", "Picture", "Viewer", "__version__", "imshow"]
__version__: str

class _DlpackArray(Protocol):
    def __dlpack_device__(self) -> Any: ...

class _CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> Any: ...

_Array: TypeAlias = _DlpackArray | _CudaArray
_Path: TypeAlias = str | PathLike[str]
_Layout: TypeAlias = Literal["hwc", "chw", "HWC", "CHW"]
_Colormap: TypeAlias = Literal["grey", "gray", "viridis", "magma", "inferno", "turbo", "redblue"]
_Element: TypeAlias = Literal["bool", "uint8", "uint16", "float16", "bfloat16", "float32", "float64"]

class Error(RuntimeError): ...

@final
class Picture:
    @property
    def size(self) -> tuple[int, int]: ...
    @property
    def __array_interface__(self) -> dict[str, Any]: ...
    def save(self, path: _Path) -> None: ...
    def _repr_png_(self) -> bytes: ...

@final
class Loan:
    def __enter__(self) -> Self: ...
    def __exit__(self, *_exception: object) -> None: ...
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...

@final
class Buffer:
    @property
    def shape(self) -> tuple[int, ...]: ...
    def lend(self) -> Loan: ...

@final
class Viewer:
    def __new__(
        cls,
        title: str = "cuglass",
        *,
        size: tuple[int, int] | None = None,
        out: _Path | None = None,
        window: bool = True,
    ) -> Self: ...
    def show(
        self,
        array: _Array | Buffer,
        *,
        layout: _Layout | None = None,
        range: tuple[float, float] | None = None,
        colormap: _Colormap = "viridis",
    ) -> None: ...
    def points(
        self,
        xyz: _Array | Buffer,
        *,
        range: tuple[float, float] | None = None,
        colormap: _Colormap = "viridis",
        size: float = 3.0,
        brightness: float = 4.0,
    ) -> None: ...
    def set_camera(
        self, target: tuple[float, float, float], distance: float, *, yaw: float = 0.6, pitch: float = 0.4
    ) -> None: ...
    def buffer(self, shape: Sequence[int], dtype: _Element = "float32", *, device: int | None = None) -> Buffer: ...
    def picture(self, size: tuple[int, int] | None = None) -> Picture: ...
    def save(self, path: _Path) -> None: ...
    @property
    def is_open(self) -> bool: ...
    def wait(self, timeout: float | None = None) -> None: ...
    def close(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *_exception: object) -> None: ...
    def _repr_png_(self) -> bytes | None: ...

def imshow(
    array: _Array,
    *,
    layout: _Layout | None = None,
    range: tuple[float, float] | None = None,
    colormap: _Colormap = "viridis",
    title: str = "cuglass",
) -> Picture: ...
