"""The `report` section of params.yaml."""

from pydantic import Field, field_validator

from wordshapes.core.settings import Settings
from wordshapes.embeddings.query import Query


class ReportSettings(Settings):
    """The words and queries that the report shows. The section is optional."""

    words: list[str] = Field(default=[], max_length=12)
    """Up to 12 words for the maps, the figures of boxes and the table of neighbors. By default
    six common words."""
    queries: list[str] = Field(default=[], max_length=100)
    """Queries that every model answers, such as `bank & river`. By default a few examples."""

    @field_validator("queries")
    @classmethod
    def _normalize_queries(cls, queries: list[str]) -> list[str]:
        return [str(Query.parse(query)) for query in queries]
