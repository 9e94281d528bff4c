"""Real tokenizers, and models too small to know anything."""

import copy
import functools
from pathlib import Path

import torch
import transformers
import trl

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"  # its template has no tools
GRANITE = "ibm-granite/granite-4.0-350m"  # this one has


@functools.cache
def tokenizer_of(name):
    return transformers.AutoTokenizer.from_pretrained(name)


@functools.cache
def tokenizer_with(template, *special):
    """SmolLM2's vocabulary under one of the real templates that TRL ships."""
    tokenizer = copy.deepcopy(tokenizer_of(SMOLLM))
    tokenizer.chat_template = (Path(trl.__file__).parent / "chat_templates" / f"{template}.jinja").read_text()
    tokenizer.add_tokens(list(special), special_tokens=True)
    return tokenizer


def tiny_model(kind=transformers.LlamaConfig, *, vocab_size=49152, **options):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "num_key_value_heads": 1}
    sizes["initializer_range"] = 0.5  # large, so that a wrong position or mask changes the logprobs
    config = kind(vocab_size=vocab_size, num_hidden_layers=2, eos_token_id=2, **sizes | options)
    return transformers.AutoModelForCausalLM.from_config(config)


def logprobs_of(model, prompt, completion, temperature=1.0):
    """From one plain forward pass."""
    with torch.no_grad():
        ids = torch.tensor([[*prompt, *completion]])
        logits = model(ids, logits_to_keep=len(completion) + 1).logits[0, :-1]
    return (logits / temperature).log_softmax(-1)[range(len(completion)), list(completion)].tolist()
