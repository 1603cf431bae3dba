"""The models of the survey of figures, each built on the meta device.

A model is named ``library/model``. There is one for each family in timm and torchvision, and one
for each causal language model of transformers, with its depth cut to eight.
"""

import importlib
import importlib.util
import re

import torch

DEPTH = 8
_DEPTHS = "num_hidden_layers", "num_layers", "n_layer", "n_layers", "decoder_layers"


def model_names(library):
    """The names of a library's models in the survey, or none if it is not installed."""
    if not importlib.util.find_spec(library):
        return []
    list_names = {"timm": _timm, "torchvision": _torchvision, "transformers": _transformers}
    return [f"{library}/{name}" for name in list_names[library](importlib.import_module(library))]


def _timm(timm):
    families = (timm.list_models(module=family) for family in timm.list_modules())
    return [_smallest(names) for names in families if names]


def _torchvision(torchvision):
    families = {}
    for name in torchvision.models.list_models(torchvision.models):
        family = torchvision.models.get_model_builder(name).__module__
        families.setdefault(family, []).append(name)
    return list(map(_smallest, families.values()))


def _smallest(names):
    small = [name for name in names if re.search("tiny|small|nano|b0|_s$|_t$|18", name)]
    return (small or names)[0]


def _transformers(_):
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

    return list(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES)


def build(name):
    """The model of this name in eval mode, and an example of its input."""
    library, _, model = name.partition("/")
    package = importlib.import_module(library)
    with torch.device("meta"):
        if library == "transformers":
            config = _shallow_config(package, model)
            module = package.AutoModelForCausalLM.from_config(config)
            return module.eval(), torch.zeros(1, 8, dtype=torch.long)
        if library == "timm":
            module = package.create_model(model)
            return module.eval(), torch.zeros(1, *module.default_cfg["input_size"])
        size = 299 if model.startswith("inception") else 224
        return package.models.get_model(model).eval(), torch.zeros(1, 3, size, size)


def _shallow_config(transformers, model):
    config = transformers.AutoConfig.for_model(model)
    text = config.get_text_config()
    depth = getattr(text, "num_hidden_layers", None)
    for key, value in list(vars(text).items()):
        if key in _DEPTHS and isinstance(value, int):
            setattr(text, key, min(value, DEPTH))
        elif isinstance(value, list) and len(value) == depth:  # a setting for each layer
            setattr(text, key, value[:DEPTH])
    config.use_cache = text.use_cache = False
    return config
