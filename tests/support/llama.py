"""One Llama layer from `transformers`, imported with each of its two attention routines."""

import pytest

from catlearn.interop import from_torch

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")


def attention_pair(width, heads):
    """The eager layer, the SDPA layer, and the latter with its query and key weights swapped."""
    nets = []
    for routine in ("eager", "sdpa"):
        config = transformers.LlamaConfig(
            hidden_size=width,
            intermediate_size=width * 11 // 4,
            num_attention_heads=heads,
            num_hidden_layers=1,
            vocab_size=32,
            use_cache=False,
            attn_implementation=routine,
        )
        example = {"inputs_embeds": torch.zeros(1, 8, width)}
        nets.append(from_torch(transformers.LlamaModel(config).eval(), example)[0])
    names = [n.replace("q_proj", "?").replace("k_proj", "q_proj") for n in nets[1].param_names]
    return *nets, nets[1].with_param_names(*(name.replace("?", "k_proj") for name in names))
