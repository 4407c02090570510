"""Quantizes a model's linear layers to 8-bit integers, on an x86 CPU.

The matrix products are oneDNN's, which torch's compiler also calls. Their sums are exact, and each
token has its own quantization scale, so that no token affects another.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.pytorch_utils import Conv1D

from wordshapes.compute.torch_runtime import limit_torch_threads
from wordshapes.core.errors import UserError
from wordshapes.training.jit import kernel

# Without VNNI, a CPU adds two products in 16 bits. 2 * 255 * 64 is the largest sum that fits.
MAX_INPUT, MAX_WEIGHT = 255, 64

# Calibrates the scale of each layer's inputs. Saved probes depend on this exact text.
CALIBRATION_TEXT = (
    "When the river rose in March , the farmers who live near it moved their animals to higher "
    "ground . Did anyone warn them ? I do n't think so , but the town has promised 40 new pumps ."
)


def check_device(device: str) -> None:
    """Raise UserError unless `device` is an x86 CPU with AVX2."""
    if device != "cpu":
        raise UserError(
            f"`precision: int8` runs only on a CPU, and the device is {device}. "
            "Set the environment variable WORDSHAPES_DEVICE=cpu, or choose another precision."
        )
    if not (torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2")):
        raise UserError("`precision: int8` needs an x86 CPU with AVX2. Choose another precision.")


def quantize_model(model: torch.nn.Module, encode_words: Callable[[list[str]], object]) -> None:
    """Quantize, in place, each linear layer of `model` that `encode_words` calls."""
    layer_inputs: dict[Any, list[Tensor]] = defaultdict(list)  # ALBERT calls a layer many times.
    hooks = [
        layer.register_forward_pre_hook(lambda layer, args: layer_inputs[layer].append(args[0]))
        for layer in model.modules()
        if type(layer) in (torch.nn.Linear, Conv1D)
    ]
    with limit_torch_threads():
        encode_words(CALIBRATION_TEXT.split())
        for hook in hooks:
            hook.remove()
        # Only `forward` is replaced, because some models read a layer's `weight`.
        for layer, inputs in layer_inputs.items():
            weight = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
            sample = torch.cat([x.reshape(-1, weight.shape[1]) for x in inputs])
            layer.forward = QuantizedLinear(weight, layer.bias, sample)


class QuantizedLinear:
    """Computes `inputs @ weight.T + bias`, calibrated on `sample` (tokens, width).

    A few dimensions of a transformer's states are outliers, which would use the whole 8-bit range.
    So the inputs are centered, and each dimension's scale is divided equally between the inputs
    and the weights, as in SmoothQuant (Xiao et al., 2023).
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, sample: Tensor) -> None:
        mean = sample.mean(0)
        smoothing = (_compute_column_rms(sample - mean) / _compute_column_rms(weight)).sqrt()
        self._mean, self._gain = mean.numpy(), (1 / smoothing).numpy()
        self._bias = torch.nn.functional.linear(mean, weight, bias).numpy()

        smoothed_weight = weight * smoothing
        self._scales = smoothed_weight.abs().amax(1).clamp_min(1e-20) / MAX_WEIGHT
        levels = smoothed_weight.div_(self._scales[:, None]).round_()
        self._row_sums = (levels.sum(1) * self._scales).numpy()
        self._packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8).contiguous(), None)
        self._zero_points = torch.zeros(len(weight), dtype=torch.int64)

    def __call__(self, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1]).contiguous().numpy()
        levels, offsets, scales = _quantize_rows(rows, self._mean, self._gain)
        # Each tensor is followed by its scale and zero point. There is no activation function.
        outputs = torch.ops.onednn.qlinear_pointwise(
            *(torch.from_numpy(levels), 1.0, 0),
            *(self._packed, self._scales, self._zero_points),
            *(None, 1.0, 0, torch.float32, "none", [], ""),
        )
        _dequantize_rows(outputs.numpy(), offsets, scales, self._row_sums, self._bias)
        return outputs.unflatten(0, inputs.shape[:-1])


def _compute_column_rms(rows: Tensor) -> Tensor:
    """Clamp to the median, because a column that is small here may be large on other text."""
    rms = rows.square().mean(0).sqrt()
    return rms.clamp_min(rms.median() + 1e-12)


@kernel
def _quantize_rows(
    rows: np.ndarray, mean: np.ndarray, gain: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Approximate each row of `(rows - mean) * gain` as `offset + scale * levels`."""
    row_count, width = rows.shape
    levels, row = np.empty((row_count, width), np.uint8), np.empty(width, np.float32)
    offsets, scales = np.empty(row_count, np.float32), np.empty(row_count, np.float32)
    for i in range(row_count):
        low = high = np.float32(0)
        for k in range(width):
            row[k] = (rows[i, k] - mean[k]) * gain[k]
            low, high = min(low, row[k]), max(high, row[k])
        offsets[i], scales[i] = low, (high - low) / MAX_INPUT + 1e-30
        inverse_scale = np.float32(1 / scales[i])
        for k in range(width):
            levels[i, k] = np.int32((row[k] - low) * inverse_scale + np.float32(0.5))
    return levels, offsets, scales


@kernel
def _dequantize_rows(
    rows: np.ndarray, offsets: np.ndarray, scales: np.ndarray, sums: np.ndarray, bias: np.ndarray
) -> None:
    for i in range(len(rows)):
        offset, scale = offsets[i], scales[i]
        for k in range(len(bias)):
            rows[i, k] = rows[i, k] * scale + offset * sums[k] + bias[k]
