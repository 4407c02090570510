import math
from dataclasses import replace

import pytest
import torch

from wordshapes.probes.online_code import Block, build_blocks, compute_compression
from wordshapes.probes.tasks.upos import Upos
from wordshapes.treebank.trees import Sentence


class MockMpsTensor(torch.Tensor):
    """Rejects float64, as a tensor on the `mps` device does, until `cpu` is called."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs)
        if function is torch.Tensor.cpu:
            return result.as_subclass(torch.Tensor)
        if isinstance(result, cls) and result.dtype == torch.float64:
            raise TypeError(f"{function.__name__} created a float64 tensor on the device")
        return result


def copy_to_mock_device(chunk):
    targets = {key: target.as_subclass(MockMpsTensor) for key, target in chunk.targets.items()}
    return replace(chunk, targets=targets)


def test_compression_creates_no_float64_tensor_on_the_device():
    task, sentences = Upos({"A": 1, "B": 1}), [Sentence(["a"], [0], upos=["A"])] * 1000
    blocks = [
        Block(block.training_chunks, [copy_to_mock_device(chunk) for chunk in block.chunks])
        for block in build_blocks([task], sentences, [0] * 1000, 0, "cpu")
    ]
    vectors = torch.ones(2, 1, 1).as_subclass(MockMpsTensor)
    matrices = torch.tensor([[[math.log(3), 0]], [[0, 0]]])  # P(A) is 3/4 and 1/2.

    result = compute_compression(task, vectors, blocks, lambda chunks: matrices)

    assert result.tolist() == pytest.approx([1000 / (1 + 999 * math.log2(4 / 3)), 1])


def test_compression_matches_manual_code_length():
    sentences = [Sentence(["a"], [0], upos=["A"])] * 1000
    task, training_sizes = Upos({"A": 1, "B": 1}), []
    blocks = build_blocks([task], sentences, [0] * 1000, 0, "cpu")

    def fit_chunks(chunks):
        training_sizes.append(sum(len(chunk.rows) for chunk in chunks))
        return torch.tensor([[math.log(3), 0]])  # P(A) is 3/4.

    result = compute_compression(task, torch.ones(1, 1), blocks, fit_chunks)
    assert training_sizes == [1, 2, 4, 8, 16, 32, 63, 125, 250, 500]
    assert result.item() == pytest.approx(1000 / (1 + 999 * math.log2(4 / 3)))
