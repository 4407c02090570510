"""The maximum spanning arborescence with one root, by the Chu-Liu-Edmonds algorithm in O(n^2).

networkx's implementation is over 1,000 times slower on sentences of 20 words.
"""

import numpy as np

from wordshapes.training.jit import kernel


def decode_arborescences(scores: np.ndarray) -> np.ndarray:
    """Return heads (sentences, n) for `scores` (sentences, dependent, head).

    The diagonal of `scores` has each word's score as the root.
    """
    sentence_count, length, _ = scores.shape
    heads = np.zeros((sentence_count, length), np.int64)
    # The first n nodes are the words, and the others are contracted cycles.
    weights = np.empty((2 * length, length + 1))
    dependents = np.empty(weights.shape, np.int64)
    buffers = np.empty((3, 2 * length), np.int64)
    for matrix, sentence_heads in zip(scores, heads, strict=True):
        weights[:length, :length], weights[:length, length] = matrix, matrix.diagonal()
        _decode_sentence(weights, dependents, *buffers, sentence_heads)
    return heads


@kernel
def _decode_sentence(
    weights: np.ndarray,  # (nodes, n + 1): of the edge into a node from each word, or from the root
    dependents: np.ndarray,  # (nodes, n + 1): the word of the node that this edge enters
    parents: np.ndarray,  # (nodes,): the source word of each node's best incoming edge
    cycles: np.ndarray,  # (nodes,): the node that each node was contracted into
    components: np.ndarray,  # (n,): the outermost node that contains each word
    heads: np.ndarray,
) -> None:
    """Fill `heads`. Only a node that contains every word attaches to the root, so it is unique."""
    root = node_count = len(heads)
    for node in range(len(parents)):
        parents[node], cycles[node], components[node] = -1, -1, node
        for head in range(root + 1):
            dependents[node, head] = node

    # Follow the best incoming edges. When the path closes a cycle, contract it and continue.
    node = 0
    while True:
        best_head, row = root, weights[node]
        for head in range(root):
            if components[head] != node and (best_head == root or row[head] > row[best_head]):
                best_head = head
        parents[node] = best_head
        if best_head == root:
            break
        node = components[best_head]
        if parents[node] >= 0:
            first, cycle = node, node_count
            while cycles[node] < 0:
                cycles[node] = cycle
                for head in range(root + 1):
                    gain = weights[node, head] - weights[node, parents[node]]
                    if node == first or gain > weights[cycle, head]:
                        weights[cycle, head], dependents[cycle, head] = gain, dependents[node, head]
                node = components[parents[node]]
            for word in range(root):
                if cycles[components[word]] == cycle:
                    components[word] = cycle
            node, node_count = cycle, node_count + 1

    # Expand cycles, outermost first. An edge into a cycle replaces that of the member it enters.
    for node in range(node_count - 1, -1, -1):
        if parents[node] >= 0:
            member = dependents[node, parents[node]]
            heads[member] = (parents[node] + 1) % (root + 1)
            while member != node:
                parents[member] = -1
                member = cycles[member]
