from functools import cache

import pytest
import torch
import transformers

from wordshapes.encoders.language_model import LanguageModel
from wordshapes.encoders.settings import EncoderSettings

TOKENS = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    *".abcdefgh",
    *(f"##{c}" for c in "abcdefgh"),
]
SIZES = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}


@pytest.fixture(scope="session")
def build_model(tmp_path_factory):
    """A factory of an untrained model's directory, its LanguageModel and an unmodified copy."""

    @cache
    def build_model(family):
        directory = tmp_path_factory.mktemp(family)
        options = {"intermediate_size": 16, "initializer_range": 0.3, "vocab_size": len(TOKENS)}
        options |= {"bos_token_id": 2, "eos_token_id": 3, "pad_token_id": 0}
        config = transformers.AutoConfig.for_model(family, **SIZES, **options)
        auto_name = "AutoModelForMaskedLM" if "bert" in family else "AutoModelForCausalLM"
        torch.manual_seed(0)
        reference = getattr(transformers, auto_name).from_config(config).eval()
        reference.requires_grad_(False).save_pretrained(directory)
        (directory / "vocab.txt").write_text("\n".join(TOKENS) + "\n")
        transformers.BertTokenizer.from_pretrained(directory).save_pretrained(directory)
        settings = EncoderSettings(kind="transformer", path=directory, treebank="", batch_tokens=40)
        return directory, LanguageModel(settings), reference

    return build_model
