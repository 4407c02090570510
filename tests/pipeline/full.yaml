# The starter's names on synthetic data, with every stage and every kind of model. See conftest.py.
seed: 0

downloads:
  bert:
    files:
      config.json: {package: tiny_bert/config.json}
      model.safetensors: {package: tiny_bert/model.safetensors}
      vocab.txt: {package: tiny_bert/vocab.txt}

corpora:
  wiki:
    path: data/my-text.txt
    tokenize: {}
    vocab: {min_count: 1}
    subsample: {threshold: 0}
  talks: {path: data/talks.csv}

benchmarks:
  ws353: {kind: similarity, path: data/my-pairs.tsv}
  simlex: {kind: similarity, path: data/my-pairs.tsv}
  analogy: {kind: analogy, path: data/my-analogies.txt}

models:
  glove: {kind: glove, corpus: wiki, dim: 16, x_max: 5, epochs: 20}
  cbow: {kind: word2vec, corpus: wiki, mode: cbow, dim: 16, epochs: 5}
  skipgram: {kind: word2vec, corpus: wiki, mode: skipgram, dim: 16, epochs: 5}
  word2box: {kind: word2box, corpus: wiki, dim: 16, epochs: 5}
  svd: {kind: svd, corpus: wiki, dim: 16}
  talks: {kind: svd, corpus: talks, dim: 16, resamples: 2}

contrasts:
  eras: {model: talks, by: year, groups: [1790..1912, 1913..2021]}

imports:
  pretrained: {path: data/my-vectors.txt}

treebanks:
  sample: {path: data/my-treebank.conllu}

encoders:
  bert: {kind: transformer, path: data/raw/bert, treebank: sample}

probes:
  bert: {encoder: bert, ranks: [16], epochs: 2}

transfers:
  itself: {probe: bert, encoder: bert}

minimal_pairs:
  agreement: {path: data/samples/agreement.csv, encoder: bert, probe: bert}
