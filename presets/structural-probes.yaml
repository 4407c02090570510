# Repeats Hewitt and Manning's experiments by layer and by rank, on UD English EWT (CC BY-SA 4.0).
# The states take 22 GB. With `dvc repro --keep-going`, a failed download stops only its own encoders.

seed: 0

downloads:
  ewt:
    files:
      en_ewt-ud-train.conllu:
        url: https://raw.githubusercontent.com/UniversalDependencies/UD_English-EWT/4c89b5833a70aa5ed3a00bad2f23f57992cc7df8/en_ewt-ud-train.conllu
        sha256: 3fb78e2b55482c8ee00caa653af436c88c9e5bc9a73ce26e4ae3ddc79d2b7e7b
      en_ewt-ud-dev.conllu:
        url: https://raw.githubusercontent.com/UniversalDependencies/UD_English-EWT/4c89b5833a70aa5ed3a00bad2f23f57992cc7df8/en_ewt-ud-dev.conllu
        sha256: 531a54ff90d6ab12201c5a50c3e78e6ddac4de69abc4bce5d275d3cd29efe2b6
      en_ewt-ud-test.conllu:
        url: https://raw.githubusercontent.com/UniversalDependencies/UD_English-EWT/4c89b5833a70aa5ed3a00bad2f23f57992cc7df8/en_ewt-ud-test.conllu
        sha256: e266e515a0a7547657ed3d90d9ba46487d6bd251f27ad4269d4e8a427c8555cd
  bert-base: {hub: google-bert/bert-base-cased}
  bert-large: {hub: google-bert/bert-large-cased}
  elmo:  # the paper's model, trained on 5.5B tokens
    files:
      options.json:
        url: https://s3-us-west-2.amazonaws.com/allennlp/models/elmo/2x4096_512_2048cnn_2xhighway_5.5B/elmo_2x4096_512_2048cnn_2xhighway_5.5B_options.json
      weights.hdf5:
        url: https://s3-us-west-2.amazonaws.com/allennlp/models/elmo/2x4096_512_2048cnn_2xhighway_5.5B/elmo_2x4096_512_2048cnn_2xhighway_5.5B_weights.hdf5

treebanks:
  ewt: {path: data/raw/ewt}

encoders:
  bert-base: {kind: transformer, path: data/raw/bert-base, treebank: ewt, layers: all}
  bert-large: {kind: transformer, path: data/raw/bert-large, treebank: ewt, layers: all}
  bert-decay: {kind: transformer, path: data/raw/bert-base, treebank: ewt, control: decay}
  bert-lstm: {kind: transformer, path: data/raw/bert-base, treebank: ewt, control: random_lstm}
  bert-random: {kind: transformer, path: data/raw/bert-base, treebank: ewt, control: random_weights, layers: [7]}
  elmo: {kind: elmo, path: data/raw/elmo, treebank: ewt, layers: all}
  elmo-decay: {kind: elmo, path: data/raw/elmo, treebank: ewt, control: decay}
  elmo-lstm: {kind: elmo, path: data/raw/elmo, treebank: ewt, control: random_lstm}

probes:
  # Every layer
  bert-base: {encoder: bert-base, ranks: [128]}
  bert-large: {encoder: bert-large, ranks: [128]}
  elmo: {encoder: elmo, ranks: [128]}
  # Every rank
  bert-base-ranks: {encoder: bert-base, tasks: [distance, depth], layers: [7], ranks: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, full]}
  bert-large-ranks: {encoder: bert-large, tasks: [distance, depth], layers: [16], ranks: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, full]}
  elmo-ranks: {encoder: elmo, tasks: [distance, depth], layers: [1], ranks: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, full]}
  # Baselines. The paper's ELMo0, DECAY0 and PROJ0 are the last three.
  bert-0: {encoder: bert-base, layers: [0], ranks: [128]}
  bert-decay: {encoder: bert-decay, ranks: [128]}
  bert-lstm: {encoder: bert-lstm, ranks: [128]}
  bert-random: {encoder: bert-random, ranks: [128]}
  elmo-0: {encoder: elmo, layers: [0], ranks: [128]}
  elmo-decay: {encoder: elmo-decay, ranks: [128]}
  elmo-lstm: {encoder: elmo-lstm, ranks: [128]}
