# Does a model use the grammatical number that a probe finds? One causal and one masked model, on
# agreement pairs of BLiMP (CC BY 4.0), with probes trained on UD English EWT (CC BY-SA 4.0).
# The states take 10 GB. Without a GPU, lower `intervention_pairs` or list fewer `layers` at first.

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
  blimp:
    files:
      determiner_noun_agreement_1.jsonl:
        url: https://raw.githubusercontent.com/alexwarstadt/blimp/3e56b06fcabca9b30822fc66435fca6b1aa40bb1/data/determiner_noun_agreement_1.jsonl
        sha256: f48065fd760d0fd1a895012860d38bdf3c2ac115cd221e521684cc430c0f1855
      distractor_agreement_relational_noun.jsonl:
        url: https://raw.githubusercontent.com/alexwarstadt/blimp/3e56b06fcabca9b30822fc66435fca6b1aa40bb1/data/distractor_agreement_relational_noun.jsonl
        sha256: 37c1553f4c6594b162256edce0f6b40bad1898b311c8aaa69605b526b6494a34
      regular_plural_subject_verb_agreement_1.jsonl:
        url: https://raw.githubusercontent.com/alexwarstadt/blimp/3e56b06fcabca9b30822fc66435fca6b1aa40bb1/data/regular_plural_subject_verb_agreement_1.jsonl
        sha256: 1a18d94062c8e792c0a200a3b00dff0e051a92bb084c05e9b5e5c73bee32a620
      regular_plural_subject_verb_agreement_2.jsonl:
        url: https://raw.githubusercontent.com/alexwarstadt/blimp/3e56b06fcabca9b30822fc66435fca6b1aa40bb1/data/regular_plural_subject_verb_agreement_2.jsonl
        sha256: e5b4668811e63b00ac4c9569cb9553281a39c21df43256905ad78e59ae24942c
  gpt2: {hub: openai-community/gpt2}
  bert: {hub: google-bert/bert-base-cased}

treebanks:
  ewt: {path: data/raw/ewt}

encoders:
  gpt2: {kind: transformer, path: data/raw/gpt2, treebank: ewt}
  bert: {kind: transformer, path: data/raw/bert, treebank: ewt}

probes:
  gpt2-number: {encoder: gpt2, tasks: [feats.Number], seeds: [0, 1, 2]}
  bert-number: {encoder: bert, tasks: [feats.Number], seeds: [0, 1, 2]}
  gpt2-trees: {encoder: gpt2, tasks: [distance], layers: [2, 4, 6, 8], ranks: [32]}

minimal_pairs:
  # Accuracy on every paradigm, and interchange on the pairs that differ in the subject
  gpt2-agreement: {path: data/raw/blimp, encoder: gpt2, probe: gpt2-number, intervention_pairs: 200}
  bert-agreement: {path: data/raw/blimp, encoder: bert, probe: bert-number, intervention_pairs: 200}
  # Accuracy without the structural probe's subspace
  gpt2-ablation: {path: data/raw/blimp, encoder: gpt2, probe: gpt2-trees, interventions: [ablation]}
