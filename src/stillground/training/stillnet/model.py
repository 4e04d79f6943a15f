"""stillnet's network in PyTorch, built from the same table of layers as the kernels."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from stillground.methods.stillnet.network import LAYERS, STALE, Weights


class TorchNetwork(nn.Module):
    """Each convolution's weights are one matrix, as Muon and the weights file want them."""

    def __init__(self) -> None:
        super().__init__()
        self.matrices, self.biases = nn.ParameterList(), nn.ParameterList()
        for layer in LAYERS:
            inputs = layer.inputs * layer.size**2
            self.matrices.append(torch.randn(layer.outputs, inputs) * (1.5 / inputs) ** 0.5)
            self.biases.append(torch.full((layer.outputs,), 0.05))
        with torch.no_grad():
            self.biases[-1].fill_(-2)  # Most of a scene is background.

    def forward(self, planes: Tensor) -> Tensor:
        held: list[Tensor] = []
        for index, layer in enumerate(LAYERS):
            if layer.level > len(held):
                held.append(planes)
                planes = functional.avg_pool2d(planes, 2, ceil_mode=True)
            elif layer.level < len(held):
                finer = held.pop()
                enlarged = functional.interpolate(planes, scale_factor=2)
                planes = finer + enlarged[..., : finer.shape[2], : finer.shape[3]]
            filters = self.matrices[index].view(layer.outputs, -1, layer.size, layer.size)
            planes = functional.conv2d(planes, filters, self.biases[index], padding=layer.size // 2)
            if index < len(LAYERS) - 1:
                planes = functional.relu(planes, inplace=True)
        return planes[:, : STALE + 1]

    def export(self) -> Weights:
        return {
            f"{name}{index}": tensor.detach().numpy().copy()
            for name, tensors in (("weight", self.matrices), ("bias", self.biases))
            for index, tensor in enumerate(tensors)
        }


def loss(verdict: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy, plus a Dice term so that a small object counts as much as a large one."""
    cover, weight = targets[:, :STALE], targets[:, -1:]
    entropy = functional.binary_cross_entropy_with_logits(
        verdict, targets[:, : STALE + 1], reduction="none"
    )
    found = torch.sigmoid(verdict[:, :STALE]) * weight
    overlap = (found * cover).sum((1, 2, 3))
    both = (found + cover * weight).sum((1, 2, 3))
    dice = 1 - (2 * overlap + 20) / (both + 20)
    each = (entropy[:, :STALE] * weight).mean((1, 2, 3)) + 0.3 * entropy[:, STALE].mean((1, 2))
    # The root keeps a few hopeless samples from outweighing the many that can be got right.
    return (each + 0.15 * dice + 0.02).sqrt().mean()
