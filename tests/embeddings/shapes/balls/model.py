"""Words as balls. Similarity is the sum of two radii minus the distance between the centers."""

import numpy as np

from wordshapes.embeddings.model import Model


class Balls(Model):
    tables = ("centers", "radii")

    def similarities(self, a, b):
        return a[..., -1] + b[..., -1] - np.linalg.norm(a[..., :-1] - b[..., :-1], axis=-1)

    def term_scores(self, included_shapes, excluded_shapes):
        scores = self.similarities(included_shapes[:, None], self.shapes).min(axis=0)
        return scores - self.similarities(excluded_shapes[:, None], self.shapes).sum(axis=0)

    def figure_data(self, groups):
        return {"radii": [float(self[word][-1]) for word in groups]}
