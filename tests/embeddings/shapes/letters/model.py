"""Words as sums of letter vectors, so that out-of-vocabulary words also have a vector."""

import numpy as np

from wordshapes.embeddings.vectors.model import Vectors


class Letters(Vectors):
    def knows(self, words):
        return np.ones(len(words), bool)

    def look_up(self, words):
        letters = self.saved.tensors["letters"]
        sums = [letters[list(word.encode())].sum(axis=0) for word in words]
        return np.float32(sums).reshape(-1, self.dim)
