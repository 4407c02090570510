"""Mini-batches for the window models: segments of consecutive tokens, in shuffled order.

A segment has one *entry* for each token, center and negative sample, so a context token's gradient
is summed over all the windows of the segment that contain it. The entries are, in order:

    | context: SEGMENT_SIZE + 2 * window | centers: SEGMENT_SIZE | negative samples, by group |

Center i belongs to group i % group_count, whose centers share their negative samples. Adjacent
centers are in different groups because their contexts overlap: a shared negative sample would get
nearly the same gradient from each, and so be as noisy as one sample with a large weight.

Table rows 0..V-1 are the words as context, and rows V..2V-1 are the words as centers.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba import prange

from wordshapes.compute import spill
from wordshapes.corpus.corpus import LINE_END, Corpus
from wordshapes.training import randomness
from wordshapes.training.jit import configure_threads, inline, parallel_kernel, subroutine
from wordshapes.training.randomness import draw_quasi_uniform, draw_uniform, sample_alias_table
from wordshapes.training.settings import WindowSettings
from wordshapes.training.trainer import TrainerOptions

SEGMENT_SIZE = 32  # centers per segment
EMPTY = -1  # An entry with no word. In NumPy and torch, it indexes the table's unused last row.
_DROPPED = -2  # A token that subsampling dropped, if `close_gaps` is false.
_MAX_GROUP_SEGMENTS = 8192  # per batch group
_MIN_STEP_COUNT = 1000  # The default batch size shrinks to give a training this many steps.


class Layout(NamedTuple):
    """The offsets and sizes of a segment's entries."""

    window: int
    negative_count: int  # per center
    group_count: int
    center_offset: int
    negative_offset: int
    entry_count: int

    @classmethod
    def from_settings(cls, settings: WindowSettings) -> Layout:
        window, group_count = settings.window, math.ceil(SEGMENT_SIZE / settings.share_negatives)
        center_offset = SEGMENT_SIZE + 2 * window
        negative_offset = center_offset + SEGMENT_SIZE
        size = negative_offset + group_count * settings.negatives
        return cls(window, settings.negatives, group_count, center_offset, negative_offset, size)


class Batch(NamedTuple):
    """The segments of one step. A *batch group* has an extra leading axis, for several batches."""

    rows: Any  # (segments, entries) table row indices. A center with no context is EMPTY.
    spans: Any  # (segments, SEGMENT_SIZE, 2) each center's window of entries, as [start, stop)

    def select(self, index: Any) -> Batch:
        """Return both arrays indexed by `index`."""
        return Batch(self.rows[index], self.spans[index])


class Segment(NamedTuple):
    """One segment of a Batch, as kernels receive it."""

    rows: np.ndarray  # (entries,)
    spans: np.ndarray  # (SEGMENT_SIZE, 2)
    layout: Layout


@inline
def has_center(segment: Segment, center: int) -> bool:
    """Return whether position `center` of `segment` has a word to train."""
    return segment.rows[segment.layout.center_offset + center] != EMPTY


@inline
def is_context(segment: Segment, center: int, entry: int) -> bool:
    """Return whether `entry`, within the span of `center`, holds a word and is not the center."""
    return (entry != center + segment.layout.window) & (segment.rows[entry] != EMPTY)


@inline
def get_negative_entries(layout: Layout, center: int) -> range:
    """Return the entries that hold the negative samples of `center`."""
    start = layout.negative_offset + center % layout.group_count * layout.negative_count
    return range(start, start + layout.negative_count)


class _Subsampling(NamedTuple):
    keep_probabilities: np.ndarray
    close_gaps: bool
    key: np.uint64


class _Sampling(NamedTuple):
    """The inputs from which one epoch's segments are sampled."""

    tokens: np.ndarray  # word ids after subsampling
    shrink_window: bool
    thresholds: np.ndarray  # (words,) With `aliases`, the distribution of negative samples.
    aliases: np.ndarray
    first_negative_row: int  # the table row of word 0 as a negative sample
    window_key: np.uint64
    negative_key: np.uint64


class WindowSampler:
    """Generates each epoch's batches as a function of the seed and the epoch index."""

    def __init__(self, corpus: Corpus, settings: WindowSettings, options: TrainerOptions) -> None:
        self.corpus, self.settings, self.seed = corpus, settings, options.seed
        self.layout = Layout.from_settings(settings)
        self.center_count = int(corpus.counts @ corpus.keep_probabilities) * (settings.epochs or 1)
        batch_size = settings.batch_size or min(self.center_count // _MIN_STEP_COUNT + 1, 4096)
        self.segment_count = math.ceil(batch_size / SEGMENT_SIZE)  # per batch
        self._tokens = spill.allocate_array(
            len(corpus.ids), np.dtype(np.int32), options.temp_directory
        )
        weights = (corpus.counts / corpus.counts.max()) ** settings.noise_exponent
        self._alias_table = randomness.build_alias_table(weights)

    def iter_batch_groups(self, epoch: int) -> Iterator[tuple[Batch, float]]:
        """Yield each batch group of `epoch`, and the fraction of the epoch in one batch."""
        corpus, settings, segment_count = self.corpus, self.settings, self.segment_count
        subsample_key, *keys = randomness.generate_keys(3, self.seed, epoch)
        rule = _Subsampling(corpus.keep_probabilities, settings.close_gaps, subsample_key)
        tokens = _subsample_tokens(np.asarray(corpus.ids), rule, configure_threads(), self._tokens)
        # Negative samples replace the center in CBOW, and the context in skip-gram.
        first_row = len(corpus.words) if settings.mode == "cbow" else 0
        sampling = _Sampling(tokens, settings.shrink_window, *self._alias_table, first_row, *keys)

        # Empty segments, past the end of `tokens`, make the count a multiple of `segment_count`.
        batch_count = math.ceil(len(tokens) / (segment_count * SEGMENT_SIZE))
        order = np.random.default_rng([self.seed, epoch]).permutation(batch_count * segment_count)
        starts = SEGMENT_SIZE * order.reshape(batch_count, segment_count)
        group_size = max(1, _MAX_GROUP_SEGMENTS // segment_count)
        for first_batch in range(0, batch_count, group_size):
            group_starts = starts[first_batch : first_batch + group_size]
            group = _sample_batch_group(sampling, self.layout, group_starts, first_batch)
            yield group, 1 / batch_count


@parallel_kernel
def _subsample_tokens(
    ids: np.ndarray, rule: _Subsampling, shard_count: int, output: np.ndarray
) -> np.ndarray:
    """Subsample each shard of `ids` into `output`, compact the shards, and return that prefix."""
    starts = np.arange(shard_count + 1) * len(ids) // shard_count
    stops = np.empty(shard_count, np.int64)
    for shard in prange(shard_count):
        stops[shard] = _subsample_shard(ids, starts[shard], starts[shard + 1], rule, output)
    length = stops[0]
    for shard in range(1, shard_count):
        for position in range(np.uint64(starts[shard]), np.uint64(stops[shard])):
            output[np.uint64(length)] = output[position]
            length += 1
    return output[:length]


@subroutine
def _subsample_shard(
    ids: np.ndarray, start: int, stop: int, rule: _Subsampling, output: np.ndarray
) -> int:
    output_position = start
    for position in range(start, stop):
        word = ids[position]
        # Branchless, since a branch would be mispredicted half the time.
        keep_probability = rule.keep_probabilities[max(word, 0)]
        is_kept = (word == LINE_END) | (draw_uniform(rule.key, position) < keep_probability)
        output[output_position] = word if is_kept else _DROPPED
        output_position += is_kept | (not rule.close_gaps)
    return output_position


@parallel_kernel
def _sample_batch_group(
    sampling: _Sampling, layout: Layout, starts: np.ndarray, first_batch: int
) -> Batch:
    """Return the epoch's batches from `first_batch` on. `starts` has the segments' positions."""
    batch_count, segment_count = starts.shape
    rows = np.empty((batch_count, segment_count, layout.entry_count), np.int32)
    spans = np.empty((batch_count, segment_count, SEGMENT_SIZE, 2), np.uint8)  # `window` <= 100
    for i in prange(starts.size):
        batch, index = divmod(np.int64(i), segment_count)
        segment = Segment(rows[batch, index], spans[batch, index], layout)
        _sample_windows(sampling, starts[batch, index], segment)
        _sample_negatives(sampling, first_batch * segment_count + np.int64(i), segment)
    return Batch(rows, spans)


@subroutine
def _sample_windows(sampling: _Sampling, start: int, segment: Segment) -> None:
    """Fill the spans and the context and center entries of `segment`, from position `start`."""
    rows, spans, layout = segment
    tokens, window, word_count = sampling.tokens, layout.window, len(sampling.aliases)
    for entry in range(layout.center_offset):
        position = start - window + entry
        rows[entry] = tokens[position] if 0 <= position < len(tokens) else LINE_END

    line_start = line_stop = used_stop = 0
    used_start = layout.center_offset
    for center in range(SEGMENT_SIZE):
        entry = center + window  # the center's token among the context entries
        if line_stop <= entry:
            line_start = line_stop = entry
            while line_start > 0 and rows[line_start - 1] != LINE_END:
                line_start -= 1
            while line_stop < layout.center_offset and rows[line_stop] != LINE_END:
                line_stop += 1
        radius = window
        if sampling.shrink_window:
            radius = 1 + int(draw_uniform(sampling.window_key, start + center) * window)
        cursor, stop = max(entry - radius, line_start), min(entry + radius + 1, line_stop)
        spans[center, 0], spans[center, 1] = cursor, stop
        used_start, used_stop = min(used_start, cursor), max(used_stop, stop)
        # A center is an example only if its span has a context word.
        while cursor < stop and (cursor == entry or rows[cursor] < 0):
            cursor += 1
        is_example = rows[entry] >= 0 and cursor < stop
        rows[layout.center_offset + center] = word_count + rows[entry] if is_example else EMPTY

    for entry in range(layout.center_offset):  # A row outside every span need not be loaded.
        rows[entry] = max(rows[entry], EMPTY) if used_start <= entry < used_stop else EMPTY


@subroutine
def _sample_negatives(sampling: _Sampling, segment_index: int, segment: Segment) -> None:
    """Fill the negative entries of `segment`. Those of a group with no center are EMPTY.

    Each word is drawn at nearly regular intervals, which trains faster than independent draws.
    """
    layout = segment.layout
    first_counter = segment_index * (layout.entry_count - layout.negative_offset)
    for group in range(layout.group_count):
        is_used = False
        for center in range(group, SEGMENT_SIZE, layout.group_count):
            is_used |= has_center(segment, center)
        for entry in get_negative_entries(layout, group):
            uniform = draw_quasi_uniform(sampling.negative_key, first_counter + entry)
            word = sample_alias_table(sampling.thresholds, sampling.aliases, uniform)
            segment.rows[entry] = sampling.first_negative_row + word if is_used else EMPTY
