# The part of full.yaml that most tests need. See conftest.py.
seed: 0

corpora:
  wiki:
    path: data/my-text.txt
    tokenize: {}
    vocab: {min_count: 1}
    subsample: {threshold: 0}

benchmarks:
  ws353: {kind: similarity, path: data/my-pairs.tsv}
  simlex: {kind: similarity, path: data/my-pairs.tsv}
  analogy: {kind: analogy, path: data/my-analogies.txt}

models:
  glove: {kind: glove, corpus: wiki, dim: 16, x_max: 5, epochs: 20}
  cbow: {kind: word2vec, corpus: wiki, mode: cbow, dim: 16, epochs: 5}
