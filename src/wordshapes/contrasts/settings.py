"""One entry of `contrasts` in params.yaml."""

from pydantic import Field, field_validator

from wordshapes.core.settings import Settings


class ContrastSettings(Settings):
    model: str
    """The entry of `models` or `imports` to use."""
    corpus: str | None = None
    """The entry of `corpora` that has the documents. By default, the model's corpus."""
    by: str
    """The column of the corpus that determines a document's group."""
    groups: list[str | list[str]]
    """Two or more groups. Each is a value of that column, a range of numbers or dates such as
    `1790..1912` or `2020-03-01..`, or a list of these. Other documents are excluded."""
    where: dict[str, str | list[str]] = {}
    """Use only the documents that match each column's value, range or list, as in
    `{year: 1945..}`."""
    stratify_by: str | None = None
    """A column, such as the decade. Only documents with the same value are compared."""
    words: list[str] = []
    """Words whose distance from the first group is estimated in each group."""
    together: str | None = None
    """A column, such as the author. A group's documents with the same value count as one."""
    rate: float = Field(0.05, gt=0, lt=1)
    """The false discovery rate. A word counts as different if its `q` is at most this."""
    top: int = Field(30, ge=1)
    """The number of top-ranked words that get their nearest words and example lines."""

    @field_validator("groups")
    @classmethod
    def _check_groups(cls, groups: list[str | list[str]]) -> list[str | list[str]]:
        if not 2 <= len(set(map(str, groups))) == len(groups) or not all(groups):
            raise ValueError("expected two or more different groups, as in `[left, right]`.")
        return groups
