"""The architectures that `scripts/exports` tries, and the requests that each is sent.

The list was fixed before Seam was tuned on it. Add to it, and drop nothing.
"""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Architecture:
    exporter: str  # optimum, torchscript, dynamo, timm or ultralytics
    model: str  # As the exporter's library names it.
    kind: str  # A key of INPUTS.
    config: dict[str, Any] = field(default_factory=dict)
    head: str = "AutoModel"

    @property
    def name(self) -> str:
        return f"{self.exporter}_{self.model}"


@dataclass(frozen=True)
class Inputs:
    """One row's shape. Beside the batch, the axes given as None vary."""

    shape: tuple[int | None, ...]
    buckets: tuple[int, ...] = ()
    lengths: tuple[int, ...] = (0,)


INPUTS = {
    "text": Inputs((None,), (16, 32), (1, 2, 7, 16, 17, 29, 32)),
    "audio": Inputs((None,), (2000, 4000), (500, 1234, 2000, 2001, 3777, 4000)),
    "mel": Inputs((16, 60)),
    "image": Inputs((3, 64, 64)),
    "any image": Inputs((3, None, None), (64, 128), (32, 64, 96, 128)),
}

TRANSFORMER = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_attention_heads": 4,
    "num_hidden_layers": 2,
}
TEXT = TRANSFORMER | {"vocab_size": 100, "max_position_embeddings": 64, "pad_token_id": 1}
DECODER = TEXT | {"num_key_value_heads": 2, "use_cache": False}
AUDIO = TRANSFORMER | {
    "conv_dim": [16, 16, 16],
    "conv_kernel": [10, 3, 3],
    "conv_stride": [5, 4, 2],
    "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 2,
}
VISION = TRANSFORMER | {"image_size": 64, "patch_size": 16}
T5 = {"d_model": 32, "d_ff": 64, "d_kv": 8, "num_heads": 4, "num_layers": 2, "vocab_size": 100}
GPT2 = {"n_embd": 32, "n_head": 4, "n_layer": 2, "vocab_size": 100, "use_cache": False}
DISTILBERT = {"dim": 32, "hidden_dim": 64, "n_heads": 4, "n_layers": 2, "vocab_size": 100}
DEBERTA = TEXT | {"relative_attention": True, "pos_att_type": "p2c|c2p", "position_buckets": 16}
WHISPER = {
    "d_model": 32,
    "encoder_attention_heads": 4,
    "encoder_ffn_dim": 64,
    "encoder_layers": 2,
    "decoder_attention_heads": 4,
    "decoder_ffn_dim": 64,
    "decoder_layers": 1,
    "max_source_positions": 30,
    "num_mel_bins": 16,
}
SEGFORMER = {
    "hidden_sizes": [8, 16, 20, 32],
    "depths": [1, 1, 1, 1],
    "decoder_hidden_size": 16,
}
SWIN = {"img_size": 64, "window_size": 4, "embed_dim": 24, "depths": (2, 2), "num_heads": (2, 4)}
EAGER = {"attn_implementation": "eager"}  # For those that dynamo fails to export otherwise.
CAUSAL = "AutoModelForCausalLM"

ARCHITECTURES = [
    Architecture("optimum", "albert", "text", TEXT | {"embedding_size": 16}),
    Architecture("optimum", "distilbert", "text", DISTILBERT),
    Architecture("optimum", "gpt2", "text", GPT2, CAUSAL),
    Architecture("optimum", "mpnet", "text", TEXT),
    Architecture("optimum", "qwen2", "text", DECODER, CAUSAL),
    Architecture("optimum", "roberta", "text", TEXT),
    Architecture("optimum", "wav2vec2", "audio", AUDIO, "AutoModelForCTC"),
    Architecture("optimum", "whisper", "mel", WHISPER, "AutoModelForSpeechSeq2Seq"),
    Architecture(
        "optimum", "segformer", "any image", SEGFORMER, "AutoModelForSemanticSegmentation"
    ),
    Architecture("optimum", "vit", "image", VISION, "AutoModelForImageClassification"),
    Architecture("torchscript", "bert", "text", TEXT),
    Architecture("torchscript", "deberta-v2", "text", DEBERTA),
    Architecture("torchscript", "electra", "text", TEXT | {"embedding_size": 16}),
    Architecture("torchscript", "hubert", "audio", AUDIO),
    Architecture("torchscript", "dinov2", "image", VISION),
    Architecture("dynamo", "clip_text_model", "text", TEXT),
    Architecture("dynamo", "llama", "text", DECODER, CAUSAL),
    Architecture("dynamo", "modernbert", "text", TEXT | {"local_attention": 8}),
    Architecture("dynamo", "t5", "text", T5 | EAGER, "AutoModelForTextEncoding"),
    Architecture("dynamo", "xlm-roberta", "text", TEXT),
    Architecture("dynamo", "wav2vec2-conformer", "audio", AUDIO | EAGER),
    Architecture("dynamo", "wavlm", "audio", AUDIO),
    Architecture("timm", "convnext_atto", "any image"),
    Architecture("timm", "mobilenetv3_small_050", "any image"),
    Architecture("timm", "mobilevit_xxs", "image"),
    Architecture("timm", "resnet10t", "any image"),
    Architecture("timm", "swin_tiny_patch4_window7_224", "image", SWIN),
    Architecture("timm", "tf_efficientnet_lite0", "any image"),
    Architecture("ultralytics", "yolov8n", "any image"),
    Architecture("ultralytics", "yolo11n-seg", "any image"),
    Architecture("ultralytics", "yolo26n", "any image"),
]
