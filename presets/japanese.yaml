# Your own Japanese text, scored on JWSAN (Inohara and Utsumi) and on the Japanese Word Similarity
# Dataset (Sakaizawa and Komachi, CC BY-SA 3.0).
# First save the raw text as data/my-text.txt. It needs the `japanese` extra, which `make install` includes.

seed: 0

downloads:
  jwsan:
    url: https://raw.githubusercontent.com/tomishima2904/word2box/2d6edee7ebd3519b8373c4668b0b8189276fae07/data/ja_similarity_datasets_origin/jwsan-1400.csv
    sha256: bd3b7bc1db83d6c9f83835b8cfe1569afa9c901fab644be348b9fa7dedf78339
  jwsd:
    files:
      noun.csv:
        url: https://raw.githubusercontent.com/tmu-nlp/JapaneseWordSimilarityDataset/f07ba54d414656fcfe2dd2d2fbdcb34fecc48500/score_noun.csv
        sha256: b6ba163c263f9fa196bf6dc24ac3ff20c1317391cc5a47110906ed6a80c02db1
      verb.csv:
        url: https://raw.githubusercontent.com/tmu-nlp/JapaneseWordSimilarityDataset/f07ba54d414656fcfe2dd2d2fbdcb34fecc48500/score_verb.csv
        sha256: 6eda632426d55ff20d8a38465369de5b7c14a40b0771ca753dfc77386ab297d3
      adj.csv:
        url: https://raw.githubusercontent.com/tmu-nlp/JapaneseWordSimilarityDataset/f07ba54d414656fcfe2dd2d2fbdcb34fecc48500/score_adj.csv
        sha256: 29eac98c17f0220e50f94e31e863820a002347efb7839d6b088d0e185877e132
      adv.csv:
        url: https://raw.githubusercontent.com/tmu-nlp/JapaneseWordSimilarityDataset/f07ba54d414656fcfe2dd2d2fbdcb34fecc48500/score_adv.csv
        sha256: 09116ffe2b6e624d2955249358a81d50914e865c8eb51617e2a1ed115b084814

corpora:
  japanese:
    path: data/my-text.txt
    tokenize: {tokenizer: japanese, lemmatize: true, phrases: true}
    vocab: {min_count: 5}
    subsample: {threshold: null}  # the default: 0.0001, or more for a small vocabulary

benchmarks:
  jwsan: {kind: similarity, path: data/raw/jwsan/jwsan-1400.csv, score_column: similarity}
  jwsan-association: {kind: similarity, path: data/raw/jwsan/jwsan-1400.csv, score_column: association}
  jwsd-noun: {kind: similarity, path: data/raw/jwsd/noun.csv, score_column: mean, in_mean: false}
  jwsd-verb: {kind: similarity, path: data/raw/jwsd/verb.csv, score_column: mean, in_mean: false}
  jwsd-adj: {kind: similarity, path: data/raw/jwsd/adj.csv, score_column: mean, in_mean: false}
  jwsd-adv: {kind: similarity, path: data/raw/jwsd/adv.csv, score_column: mean, in_mean: false}

models:
  glove: {kind: glove, corpus: japanese, dim: 128}
  cbow: {kind: word2vec, corpus: japanese, mode: cbow, dim: 128}
  skipgram: {kind: word2vec, corpus: japanese, mode: skipgram, dim: 128}
  fasttext: {kind: fasttext, corpus: japanese, dim: 128}
  word2box: {kind: word2box, corpus: japanese, dim: 64}
