"""Read-only views of a model's data. An edit would invalidate the model's cached tables."""

from typing import Any, NoReturn

import numpy as np


class ReadOnlyList(list[str]):
    """An immutable list. Unlike a tuple, it compares equal to a list, and copies to a list."""

    def _reject_mutation(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("A model's `words` is read-only. Edit a copy, such as list(model.words).")

    append = clear = extend = insert = pop = remove = reverse = sort = _reject_mutation
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _reject_mutation

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (tuple(self),)


def view_read_only(array: np.ndarray) -> np.ndarray:
    """Return a view of `array` that raises on assignment."""
    view = array.view()
    view.flags.writeable = False
    return view
