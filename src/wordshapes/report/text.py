"""Text and formatting that the findings, tables and figures have in common."""

from collections.abc import Iterable, Sequence

METRIC_DEFINITIONS = {
    "uas": "UAS (unlabelled attachment score) is the share of words that get the right head.",
    "las": "LAS (labelled attachment score) is the share of words that get the right head and "
    "the right relation.",
    "uuas": "UUAS (undirected unlabelled attachment score) is the share of the gold tree's edges "
    "that the distance probe finds, in either direction and without punctuation.",
    "dspr": "DSpr is the Spearman correlation between predicted and gold distances in the tree.",
    "nspr": "NSpr is the Spearman correlation between predicted and gold depths.",
    "root_accuracy": "Root accuracy is the share of sentences whose least deep word is the root.",
    "label_accuracy": "Label accuracy is the share of words that get the right relation.",
    "upos": "UPOS accuracy is the share of words that get the right part-of-speech tag.",
    "depprobe_uas": "The DepProbe scores are for a tree that is built from the distance probe.",
}
CONTROLS_NOTE = (
    "Selectivity is the accuracy minus the accuracy on a control task, which gives each word type "
    "a random answer. It is low if the probe only memorises words. Compression is how many times "
    "shorter the code for the training labels is with the probe than without it."
)


def format_score(score: float) -> str:
    """Return `score` with three decimals and a typographic minus sign."""
    return f"{score:z.3f}".replace("-", "−")


def join_names(names: Sequence[str], conjunction: str = "and") -> str:
    """Return `names` as "a, b and c", with `conjunction` before the last."""
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def format_layers(layers: Iterable[int]) -> str:
    """Return the distinct `layers` as "layer 1" or "layers 1 and 2"."""
    names = list(map(str, sorted(set(layers))))
    return f"layer{'s' * (len(names) > 1)} {join_names(names)}"


def format_file_stem(label: str) -> str:
    """Return `label` for use in a file name: "bert (transfer)" becomes "bert.transfer"."""
    return label.replace(" (", ".").rstrip(")")
