from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, Protocol, TypeAlias, final

from typing_extensions import Self

__all__ = ["Buffer", "Error", "Input", "Loan", "Picture", "Viewer", "__version__", "imshow"]
__version__: str

class _DlpackArray(Protocol):
    def __dlpack_device__(self) -> Any: ...

class _CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> Any: ...

_Array: TypeAlias = _DlpackArray | _CudaArray
_Path: TypeAlias = str | PathLike[str]
_Layout: TypeAlias = Literal["hwc", "chw", "nhw", "HWC", "CHW", "NHW"]
_Colormap: TypeAlias = Literal["grey", "gray", "viridis", "magma", "inferno", "turbo", "redblue", "labels", "flow"]
_Range: TypeAlias = tuple[float | None, float | None] | Literal["auto", "centred", "centered"]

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
class Input:
    @property
    def camera_to_world(self) -> list[list[float]]: ...
    @property
    def world_to_camera(self) -> list[list[float]]: ...
    @property
    def intrinsics(self) -> list[list[float]]: ...
    @property
    def size(self) -> tuple[int, int]: ...
    @property
    def pointer(self) -> tuple[float, float] | None: ...
    @property
    def pressed(self) -> bool: ...
    @property
    def paused(self) -> bool: ...
    @property
    def keys(self) -> list[str]: ...
    @property
    def presses(self) -> list[str]: ...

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
        window: bool | None = None,
        serve: bool | int | str | None = None,
        fps: float | None = None,
    ) -> Self: ...
    def show(
        self,
        array: _Array | Sequence[_Array] | Buffer,
        *,
        layout: _Layout | None = None,
        range: _Range | None = None,
        log: bool = False,
        colormap: _Colormap | None = None,
        orbit: bool = False,
    ) -> None: ...
    def points(
        self,
        xyz: _Array | Buffer,
        colors: _Array | None = None,
        *,
        range: _Range | None = None,
        log: bool = False,
        colormap: _Colormap | None = None,
        size: float = 3.0,
        brightness: float = 4.0,
        blend: Literal["mean", "additive", "opaque"] = "mean",
    ) -> None: ...
    def volume(
        self,
        array: _Array | Buffer,
        *,
        range: _Range | None = None,
        log: bool = False,
        colormap: _Colormap | None = None,
        density: float = 4.0,
    ) -> None: ...
    def set_camera(
        self, target: tuple[float, float, float], distance: float, *, yaw: float = 0.6, pitch: float = 0.4
    ) -> None: ...
    def input(self) -> Input: ...
    def caption(self, text: str) -> None: ...
    def slider(self, label: str, low: float = 0.0, high: float = 1.0, value: float | None = None) -> float: ...
    def checkbox(self, label: str, value: bool = False) -> bool: ...
    @property
    def link(self) -> str | None: ...
    def buffer(self, shape: Sequence[int], dtype: object = None, *, device: int | None = None) -> Buffer: ...
    def picture(self, size: tuple[int, int] | None = None) -> Picture: ...
    def save(self, path: _Path) -> None: ...
    @property
    def is_open(self) -> bool: ...
    def wait(self, timeout: float | None = None) -> None: ...
    def close(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *_exception: object) -> None: ...
    def _repr_png_(self) -> bytes | None: ...
    def _repr_mimebundle_(self, **_options: object) -> Any: ...

def imshow(
    array: _Array | Sequence[_Array],
    *,
    layout: _Layout | None = None,
    range: _Range | None = None,
    log: bool = False,
    colormap: _Colormap | None = None,
    title: str = "cuglass",
) -> Picture: ...
