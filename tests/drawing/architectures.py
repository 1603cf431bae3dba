"""Models at their published sizes, for the gallery. They are built on the meta device."""

COLUMN = '"3.3in", "9in"'


def from_transformers(title, about, name, model, config, example, *more):
    code = f"""
        import torch
        from transformers import {model[0]}Config, {"".join(model)}

        from catlearn.interop import from_torch

        with torch.device("meta"):
            model = {"".join(model)}({model[0]}Config({config}))
        net, _ = from_torch(model, {example})
        net.figure({", ".join([COLUMN, *more])}).save("{name}.svg")
        """
    return title, about, code, ("torch", "transformers")


TOKENS = "torch.zeros(1, 16, dtype=torch.long)"
ARCHITECTURES = [
    (
        "The Transformer",
        "`figure` folds the repeats, opens one of each, and sets an encoder beside its decoder. "
        "This and the next few need the package torch, and most need transformers.",
        """
        import torch

        from catlearn.interop import from_torch
        from docs.examples.architectures import Transformer

        tokens = torch.zeros(1, 16, dtype=torch.long)
        with torch.device("meta"):
            model = Transformer()
        net, _ = from_torch(model, (tokens, tokens))
        net.figure("3.3in", "9in", outputs=["probabilities"]).save("vaswani.svg")
        """,
        ("torch",),
    ),
    (
        "A ResNet block",
        "Any part of a net is a morphism too, and has its own figure.",
        """
        import torch
        from transformers import ResNetConfig, ResNetModel

        from catlearn.interop import from_torch

        with torch.device("meta"):
            model = ResNetModel(ResNetConfig()).eval()
        net, _ = from_torch(model, torch.zeros(1, 3, 224, 224))
        net.part("stages.1.layers.0").figure("3.3in", show=["params"]).save("bottleneck.svg")
        """,
        ("torch", "transformers"),
    ),
    from_transformers(
        "Llama, with 7 billion parameters",
        "On the `meta` device it takes no memory. The counts in a repeat are of one block.",
        "llama",
        ("Llama", "ForCausalLM"),
        "use_cache=False",
        TOKENS,
        'show=["params"]',
    ),
    from_transformers(
        "BERT",
        "It is imported in training mode. Dropout, masks and reshapes are left out of the figure.",
        "bert",
        ("Bert", "Model"),
        "",
        TOKENS,
        "legend=True",
    ),
    from_transformers(
        "The vision transformer",
        "An array of weights that is added or joined to the signal gets a box.",
        "vit",
        ("ViT", "ForImageClassification"),
        "num_labels=1000",
        "torch.zeros(1, 3, 224, 224)",
    ),
    from_transformers(
        "Mamba",
        "A recurrence that the model's code unrolls is one box.",
        "mamba",
        ("Mamba", "ForCausalLM"),
        "num_hidden_layers=24, use_cache=False",
        "torch.zeros(1, 4, dtype=torch.long)",
    ),
    (
        "Ours against theirs",
        "With `baseline=`, two nets are opened alike, and what differs is marked.",
        """
        import torch
        from transformers import MistralConfig, MistralForCausalLM

        from catlearn.interop import from_torch

        def mistral(**settings):
            with torch.device("meta"):
                model = MistralForCausalLM(MistralConfig(use_cache=False, **settings))
            return from_torch(model, torch.zeros(1, 64, dtype=torch.long))[0]

        theirs = mistral(num_hidden_layers=4, sliding_window=None)
        ours = mistral(num_hidden_layers=4, sliding_window=16, tie_word_embeddings=True)
        notes = {"self_attn": "Each token sees 16"}
        ours.figure("6.9in", "9in", baseline=theirs, notes=notes).save("baseline.svg")
        """,
        ("torch", "transformers"),
    ),
    from_transformers(
        "ResNet-50",
        "Stages of one design are a short column, with one block opened beside it.",
        "stages",
        ("ResNet", "ForImageClassification"),
        "num_labels=1000",
        "torch.zeros(2, 3, 224, 224)",
    ),
    (
        "U-Net",
        "A chain with nested skip connections is bent into a U.",
        """
        import torch

        from catlearn.interop import from_torch
        from docs.examples.architectures import UNet

        with torch.device("meta"):
            model = UNet()
        net, _ = from_torch(model, torch.zeros(1, 1, 572, 572))
        net.figure("3.3in", "9in", outputs=["segmentation"]).save("ronneberger.svg")
        """,
        ("torch",),
    ),
    (
        "A bidirectional LSTM",
        "Each direction of each layer is a loop.",
        """
        import torch

        from catlearn.interop import from_torch

        model = torch.nn.LSTM(300, 256, num_layers=2, bidirectional=True)
        net, _ = from_torch(model, torch.zeros(50, 1, 300))
        net = net >> net.cod[0] @ Para.discard(net.cod[1:])
        net.figure("3.3in", inputs=["words"], outputs=["features"]).save("bilstm.svg")
        """,
        ("torch",),
    ),
]
