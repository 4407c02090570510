# Each `foreach` makes one stage for every entry of a section of params.yaml, such as train@glove.
# A study is changed in params.yaml alone. You may add stages of your own to this file.
#
# The first stage fills data/.plan/, and the others depend on its files:
#   code/STAGE    a digest of the code that the stage can run, without comments and messages
#   params/KEY    a part of params.yaml that may be left out, and so cannot stand under `params`
#
# DVC deletes an output before its stage runs. So outputs are single files, and your own files
# beside them are safe. DVC keeps a directory with `persist`, and its stage deletes only the
# files that DVC recorded there.

vars:  # a section that is left out has no entries
  - {downloads: {}, corpora: {}, benchmarks: {}, models: {}, imports: {}, contrasts: {}}
  - {treebanks: {}, encoders: {}, probes: {}, transfers: {}, minimal_pairs: {}}

stages:
  # Checks params.yaml before anything long starts. The markers make their directories exist.
  settings:
    cmd: wordshapes stage settings
    deps: [stages, src/wordshapes, constraints.txt]
    params:
      - params.yaml:
    outs:
      - data/.plan
      - data/benchmarks/.checked: {cache: false}
      - data/scores/.checked: {cache: false}
      - data/corpora/.checked
      - data/.references/imports/.checked

  download:
    foreach: ${downloads}
    do:
      cmd: wordshapes stage download ${key}
      deps:
        - data/.plan/code/download
      params:
        - downloads.${key}
      outs:
        - data/raw/${key}: {persist: true}

  # Words as points and boxes

  tokenize:
    foreach: ${corpora}
    do:
      cmd: wordshapes stage tokenize ${key}
      deps:
        - data/.plan/code/tokenize
        - data/.plan/params/corpora.${key}.tokenize  # all but `phrases`
        - ${item.path}
      params:
        - corpora.${key}.path
      outs:
        - data/corpora/${key}/tokens/ids.int32
        - data/corpora/${key}/tokens/words.json
        - data/corpora/${key}/tokens/tokenize.json
        - data/corpora/${key}/tokens/summary.json
        - data/corpora/${key}/tokens/starts.int64
        - data/corpora/${key}/tokens/columns.jsonl

  # Only lists the phrases, which `vocab` joins. With `phrases` off, the list is empty.
  phrases:
    foreach: ${corpora}
    do:
      cmd: wordshapes stage phrases ${key}
      deps:
        - data/.plan/code/phrases
        - data/.plan/params/corpora.${key}.tokenize
        - data/.plan/params/corpora.${key}.tokenize.phrases
        - data/corpora/${key}/tokens/ids.int32
        - data/corpora/${key}/tokens/words.json
      outs:
        - data/corpora/${key}/phrases/phrases.tsv
        - data/corpora/${key}/phrases/settings.json

  vocab:
    foreach: ${corpora}
    do:
      cmd: wordshapes stage vocab ${key}
      deps:
        - data/.plan/code/vocab
        - data/.plan/params/corpora.${key}.vocab
        - data/corpora/${key}/tokens
        - data/corpora/${key}/phrases
      outs:
        - data/corpora/${key}/vocab/ids.int32
        - data/corpora/${key}/vocab/words.json
        - data/corpora/${key}/vocab/tokenize.json
        - data/corpora/${key}/vocab/counts.npy
        - data/corpora/${key}/vocab/starts.int64
        - data/corpora/${key}/vocab/joined.json

  subsample:
    foreach: ${corpora}
    do:
      cmd: wordshapes stage subsample ${key}
      deps:
        - data/.plan/code/subsample
        - data/.plan/params/corpora.${key}.subsample
        - data/corpora/${key}/vocab
      outs:
        - data/corpora/${key}/subsample/keep.npy

  benchmark:
    foreach: ${benchmarks}
    do:
      cmd: wordshapes stage benchmark ${key}
      deps:
        - data/.plan/code/benchmark
        - ${item.path}
      params:
        - benchmarks.${key}
      outs:
        - data/benchmarks/${key}.json

  # DVC cannot look up a key that may be missing. These two stages write a digest of what each
  # entry's `corpus` or `init_from` refers to, and the entry's stage depends on that file.
  # Only `init_from` and an import's `corpus` need the three lines that are marked as optional.
  # With them, every `train` waits for all corpora and imports.
  corpus_references:
    cmd: wordshapes stage references corpora
    deps:
      - data/.plan/code/references
      - data/.plan/params/references.corpora
      - data/corpora
    outs:
      - data/.references/corpora

  model_references:
    cmd: wordshapes stage references models
    deps:
      - data/.plan/code/references
      - data/.plan/params/references.models
      - data/.references/imports  # optional
      - data/corpora  # optional
    outs:
      - data/.references/models

  train:
    foreach: ${models}
    do:
      cmd: wordshapes stage train ${key}
      deps:
        - data/.plan/code/train.${item.kind}
        - data/.plan/params/seed
        - data/corpora/${item.corpus}/vocab
        - data/corpora/${item.corpus}/subsample
        - data/.plan/params/sources.${key}  # the settings and code behind `init_from`
        - data/.references/models/${key}
      params:
        - models.${key}
      outs:
        - data/models/${key}/info.json
        - data/models/${key}/tensors.safetensors
        - data/snapshots/${key}.zip

  import:
    foreach: ${imports}
    do:
      cmd: wordshapes stage import_model ${key}
      deps:
        - data/.plan/code/import_model
        - data/.references/corpora/imports.${key}  # optional
        - ${item.path}
      params:
        - imports.${key}
      outs:
        - data/models/${key}/info.json
        - data/models/${key}/tensors.safetensors
        - data/.references/imports/${key}

  evaluate_model:
    foreach: ${models}
    do:
      cmd: wordshapes stage evaluate_model ${key}
      deps:
        - data/.plan/code/evaluate_model
        - data/.plan/params/benchmarks
        - data/.plan/params/report
        - data/benchmarks
        - data/models/${key}/info.json
        - data/models/${key}/tensors.safetensors
        - data/snapshots/${key}.zip
      outs:
        - data/scores/models/${key}/metrics.json
        - data/scores/models/${key}/items.json
        - data/scores/models/${key}/details.json
        - data/scores/models/${key}/neighbours.json
      metrics:
        - metrics/models/${key}.json: {cache: false}

  evaluate_import:
    foreach: ${imports}
    do:
      cmd: wordshapes stage evaluate_model ${key}
      deps:
        - data/.plan/code/evaluate_model
        - data/.plan/params/benchmarks
        - data/.plan/params/report
        - data/benchmarks
        - data/models/${key}/info.json
        - data/models/${key}/tensors.safetensors
      outs:
        - data/scores/models/${key}/metrics.json
        - data/scores/models/${key}/items.json
        - data/scores/models/${key}/details.json
        - data/scores/models/${key}/neighbours.json
      metrics:
        - metrics/models/${key}.json: {cache: false}

  contrast:
    foreach: ${contrasts}
    do:
      cmd: wordshapes stage contrast ${key}
      deps:
        - data/.plan/code/contrast
        - data/.plan/params/seed
        - data/.references/corpora/contrasts.${key}
        - data/models/${item.model}/info.json
        - data/models/${item.model}/tensors.safetensors
      params:
        - contrasts.${key}
      outs:
        - data/scores/contrasts/${key}/metrics.json
        - data/scores/contrasts/${key}/items.json
        - data/scores/contrasts/${key}/details.json
        - data/scores/contrasts/${key}/words.csv
      metrics:
        - metrics/contrasts/${key}.json: {cache: false}

  # Words as trees

  treebank:
    foreach: ${treebanks}
    do:
      cmd: wordshapes stage treebank ${key}
      deps:
        - data/.plan/code/treebank
        - ${item.path}
      params:
        - treebanks.${key}
      outs:
        - data/treebanks/${key}/train.json
        - data/treebanks/${key}/dev.json
        - data/treebanks/${key}/test.json

  # Refuses an impossible layer, rank, label or model now, and not after minutes of extraction.
  check_probes:
    foreach: ${encoders}
    do:
      cmd: wordshapes stage check_probes ${key}
      deps:
        - data/.plan/code/check_probes.${item.kind}
        - data/.plan/params/dependents.${key}  # this encoder's probes and minimal pairs
        - data/treebanks/${item.treebank}/train.json
        - data/treebanks/${item.treebank}/dev.json
        - ${item.path}
      params:
        - encoders.${key}
      outs:
        - data/states/${key}/.checked
        - data/probes/.encoders/${key}  # the model's digest, for `minimal_pairs`

  extract:
    foreach: ${encoders}
    do:
      cmd: wordshapes stage extract ${key}
      deps:
        - data/.plan/code/extract.${item.kind}
        - data/states/${key}/.checked
        - data/treebanks/${item.treebank}/train.json
        - data/treebanks/${item.treebank}/dev.json
        - data/treebanks/${item.treebank}/test.json
        - ${item.path}
      params:
        - encoders.${key}
      outs:
        - data/states/${key}/states.json
        - data/states/${key}/train.json
        - data/states/${key}/train.bf16
        - data/states/${key}/dev.json
        - data/states/${key}/dev.bf16
        - data/states/${key}/test.json
        - data/states/${key}/test.bf16

  probe:
    foreach: ${probes}
    do:
      cmd: wordshapes stage probe ${key}
      deps:
        - data/.plan/code/probe
        - data/.plan/params/seed
        - data/states/${item.encoder}/states.json
        - data/states/${item.encoder}/train.json
        - data/states/${item.encoder}/train.bf16
        - data/states/${item.encoder}/dev.json
        - data/states/${item.encoder}/dev.bf16
      params:
        - probes.${key}
      outs:
        - data/probes/${key}/info.json
        - data/probes/${key}/tensors.safetensors

  evaluate_probe:
    foreach: ${probes}
    do:
      cmd: wordshapes stage evaluate_probe ${key}
      deps:
        - data/.plan/code/evaluate_probe
        - data/probes/${key}/info.json
        - data/probes/${key}/tensors.safetensors
        - data/states/${item.encoder}/states.json
        - data/states/${item.encoder}/train.json
        - data/states/${item.encoder}/test.json
        - data/states/${item.encoder}/test.bf16
      params:
        - probes.${key}
      outs:
        - data/scores/probes/${key}/metrics.json
        - data/scores/probes/${key}/items.json
        - data/scores/probes/${key}/details.json
      metrics:
        - metrics/probes/${key}.json: {cache: false}

  transfer:
    foreach: ${transfers}
    do:
      cmd: wordshapes stage transfer ${key}
      deps:
        - data/.plan/code/transfer
        - data/probes/${item.probe}/info.json
        - data/probes/${item.probe}/tensors.safetensors
        - data/states/${item.encoder}/states.json
        - data/states/${item.encoder}/train.json
        - data/states/${item.encoder}/test.json
        - data/states/${item.encoder}/test.bf16
      params:
        - transfers.${key}
      outs:
        - data/scores/transfers/${key}/metrics.json
        - data/scores/transfers/${key}/items.json
        - data/scores/transfers/${key}/details.json
      metrics:
        - metrics/transfers/${key}.json: {cache: false}

  evaluate_encoder:
    foreach: ${encoders}
    do:
      cmd: wordshapes stage evaluate_encoder ${key}
      deps:
        - data/.plan/code/evaluate_encoder.${item.kind}
        - data/.plan/params/benchmarks
        - data/benchmarks
        - ${item.path}
      params:
        - encoders.${key}
      outs:
        - data/scores/encoders/${key}/metrics.json
        - data/scores/encoders/${key}/items.json
        - data/scores/encoders/${key}/details.json
      metrics:
        - metrics/encoders/${key}.json: {cache: false}

  # `probe` is optional, and a dependency cannot be. So this cheap stage depends on all probes,
  # which stand for their states. Its outputs change only with the entry's own probe.
  subspaces:
    foreach: ${minimal_pairs}
    do:
      cmd: wordshapes stage subspaces ${key}
      deps:
        - data/.plan/code/subspaces
        - data/probes
      params:
        - minimal_pairs.${key}
      outs:
        - data/subspaces/${key}/info.json
        - data/subspaces/${key}/tensors.safetensors

  minimal_pairs:
    foreach: ${minimal_pairs}
    do:
      cmd: wordshapes stage minimal_pairs ${key}
      deps:
        - data/.plan/code/minimal_pairs
        - data/probes/.encoders/${item.encoder}
        - data/subspaces/${key}/info.json
        - data/subspaces/${key}/tensors.safetensors
        - ${item.path}
      params:
        - minimal_pairs.${key}
        - encoders.${item.encoder}
      outs:
        - data/scores/minimal_pairs/${key}/metrics.json
        - data/scores/minimal_pairs/${key}/items.json
        - data/scores/minimal_pairs/${key}/details.json
      metrics:
        - metrics/minimal_pairs/${key}.json: {cache: false}

  # Results

  baseline:
    foreach: ${treebanks}
    do:
      cmd: wordshapes stage baseline ${key}
      deps:
        - data/.plan/code/baseline
        - data/.plan/params/probes
        - data/.plan/params/transfers
        - data/scores
      metrics:
        - metrics/baselines/${key}.json: {cache: false}

  report:
    cmd: wordshapes stage report
    deps:
      - data/.plan/code/report
      - data/.plan/params/study  # all of our sections but `check`
      - data/scores
    outs:
      - report/index.html
      - report/tables: {persist: true}
      - report/figures: {persist: true}
      - report/predictions: {persist: true}
      # Declared under `plots`, each file would be drawn a second time, without the axes below.
      - plots/scores.csv: {cache: false}
      - plots/coverage.csv: {cache: false}
      - plots/loss.csv: {cache: false}
      - plots/by-epoch.csv: {cache: false}
      - plots/by-layer.csv: {cache: false}
      - plots/by-rank.csv: {cache: false}

plots:
  - benchmark scores: {x: score, y: {plots/scores.csv: benchmark}, template: bar_horizontal}
  - training loss:
      x: epoch
      y: {plots/loss.csv: loss}
      template: plots/templates/loss.vl.json
  - similarity by epoch:
      x: epoch
      y: {plots/by-epoch.csv: spearman}
      template: &curves plots/templates/curves.vl.json
  - UUAS by layer: {x: layer, y: {plots/by-layer.csv: uuas}, template: *curves}
  - DSpr by layer: {x: layer, y: {plots/by-layer.csv: dspr}, template: *curves}
  - root accuracy by layer: {x: layer, y: {plots/by-layer.csv: root_accuracy}, template: *curves}
  - NSpr by layer: {x: layer, y: {plots/by-layer.csv: nspr}, template: *curves}
  - UAS by layer: {x: layer, y: {plots/by-layer.csv: uas}, template: *curves}
  - LAS by layer: {x: layer, y: {plots/by-layer.csv: las}, template: *curves}
  - UPOS accuracy by layer: {x: layer, y: {plots/by-layer.csv: upos}, template: *curves}
  - selectivity by layer: {x: layer, y: {plots/by-layer.csv: selectivity}, template: *curves}
  - UUAS by rank: {x: rank, y: {plots/by-rank.csv: uuas}, template: *curves}
  - UAS by rank: {x: rank, y: {plots/by-rank.csv: uas}, template: *curves}
  - DSpr by rank: {x: rank, y: {plots/by-rank.csv: dspr}, template: *curves}
  - root accuracy by rank: {x: rank, y: {plots/by-rank.csv: root_accuracy}, template: *curves}
  - NSpr by rank: {x: rank, y: {plots/by-rank.csv: nspr}, template: *curves}
