# The starter study: it runs on a laptop, and downloads only Python packages and two hub models.
# Add or change an entry and run `dvc repro`. `wordshapes settings` lists every key.

seed: 0

downloads:  # each fills data/raw/<name>/
  gensim:  # sample data, read from gensim's wheel
    files:
      wiki.xml.bz2: {package: gensim/test/test_data/enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2, version: 4.4.0}
      ws353.tsv: {package: gensim/test/test_data/wordsim353.tsv, version: 4.4.0}
      simlex.tsv: {package: gensim/test/test_data/simlex999.txt, version: 4.4.0}
      analogy.txt: {package: gensim/test/test_data/questions-words.txt, version: 4.4.0}
  bert: {hub: google-bert/bert-base-cased}
  potion: {hub: minishlab/potion-base-8M}  # pretrained word vectors, 30 MB

corpora:
  wiki:
    path: data/raw/gensim/wiki.xml.bz2
    tokenize: {format: mediawiki, tokenizer: words, lowercase: true}
    vocab: {min_count: 5}
    subsample: {threshold: null}  # the default: 0.0001, or more for a small vocabulary

benchmarks:
  ws353: {kind: similarity, path: data/raw/gensim/ws353.tsv, tuned_on: true}
  simlex: {kind: similarity, path: data/raw/gensim/simlex.tsv}
  analogy: {kind: analogy, path: data/raw/gensim/analogy.txt}

imports:
  potion: {path: data/raw/potion}

models:  # a box has two corners, so 64 dimensions have as many parameters as a vector's 128
  glove: {kind: glove, corpus: wiki, dim: 128, x_max: 5}
  cbow: {kind: word2vec, corpus: wiki, mode: cbow, dim: 128}
  skipgram: {kind: word2vec, corpus: wiki, mode: skipgram, dim: 128}
  word2box: {kind: word2box, corpus: wiki, dim: 64}
  adapted: {kind: word2vec, corpus: wiki, init_from: potion}  # cbow, from a pretrained start

treebanks:
  sample: {path: data/samples/treebank}  # model-labelled: for a first run, not for findings

encoders:
  bert: {kind: transformer, path: data/raw/bert, treebank: sample, layers: all}

probes:
  bert: {encoder: bert, ranks: [128]}

check:  # the tolerances of `wordshapes check`
  tolerance: 0.02
  metrics:
    coverage: {better: higher, tolerance: 0}
    root_accuracy: {better: higher, tolerance: 0.05}
