"""Marches rays through a gyroid in PyTorch, from the viewer's camera. Drag to orbit it."""

import torch

import cuglass

torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")


def distance(at: torch.Tensor, cells: float) -> torch.Tensor:
    sheet = (torch.sin(cells * at) * torch.cos(cells * at.roll(1, -1))).sum(-1).abs() - 0.3
    return torch.maximum(sheet / (2 * cells), at.norm(dim=-1) - 1)


viewer = cuglass.Viewer("gyroid", serve=True)
viewer.set_camera((0, 0, 0), 3)
while viewer.is_open:
    view = viewer.input()
    cells = viewer.slider("cells", 2, 12, 6)
    pose = torch.tensor(view.camera_to_world)
    x, y = torch.meshgrid(torch.arange(view.size[0]) + 0.5, torch.arange(view.size[1]) + 0.5, indexing="xy")
    pixels = torch.stack([x, y, torch.ones_like(x)], -1)
    rays = torch.nn.functional.normalize(pixels @ (pose[:3, :3] @ torch.tensor(view.intrinsics).inverse()).T, dim=-1)
    at = pose[:3, 3].expand_as(rays)
    for _ in range(48):
        at = at + rays * distance(at, cells)[..., None].clamp(max=1)
    light = (distance(at - 0.02 * rays, cells) / 0.02).clamp(0, 1).sqrt() * (at.norm(dim=-1) < 1.01)
    viewer.show((0.6 + 0.4 * at).clamp(0, 1) * light[..., None], orbit=True)
