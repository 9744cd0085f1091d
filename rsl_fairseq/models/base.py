"""What all our architectures share: a direction, tied embeddings and guarded checkpoints."""

import hashlib
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import FairseqEncoderDecoderModel
from torch import Tensor, nn

from rsl_fairseq.compat.batching import LosslessBatches
from rsl_fairseq.compat.cpu_matmul import Linear
from rsl_fairseq.compat.idle_flags import refuse_decoding_flags
from rsl_fairseq.compat.no_triton import disable_triton
from rsl_fairseq.compat.quick_strings import quicken_strings
from rsl_fairseq.compat.sharding import chosen_shard
from rsl_fairseq.models.config import ModelConfig
from rsl_fairseq.models.layers.embedding import embedding_table
from rsl_fairseq.models.layers.reversal import reorder_positions, reverse_decoder_input
from rsl_fairseq.models.search.generators import GeneratorFactory

CHECKPOINT_FORMAT = 1


class DirectedModel(FairseqEncoderDecoderModel):
    """An encoder-decoder whose `forward` takes and gives reading order in either direction.

    The decoder itself works in the order in which it writes. Besides fairseq's interface it has
    `extract_features`, and an `output_projection` without a bias.
    """

    shares_layers = False

    def __init__(self, cfg: ModelConfig, encoder: Any, decoder: Any) -> None:
        super().__init__(encoder, decoder)
        self.cfg = cfg
        self.direction = str(cfg.direction)
        self.batches: LosslessBatches | None = None
        # Buffers, so that every way of loading weights meets them.
        self.register_buffer("checkpoint_format", torch.tensor(CHECKPOINT_FORMAT))
        self.register_buffer("right_to_left", torch.tensor(int(self.direction == "r2l")))
        self.register_buffer("dictionary_hash", _hash(encoder.dictionary, decoder.dictionary))

    @classmethod
    def build_parts(cls, cfg: ModelConfig, source: "Side", target: "Side") -> tuple[Any, Any]:
        """Return the encoder and the decoder. Each architecture overrides this."""
        raise NotImplementedError

    @classmethod
    def build_model(cls, cfg: ModelConfig, task: Any) -> "DirectedModel":
        """Build the model, and make `task` batch and decode in the way that it needs."""
        _check_settings(cfg, task)
        disable_triton()
        if cfg.distinct_layers and not cls.shares_layers:
            raise ValueError("--distinct-layers is an option of rsl_transformer alone.")
        target = Side(task.target_dictionary, cfg.decoder_embed_dim)
        source = target
        if not cfg.share_all_embeddings:
            source = Side(task.source_dictionary, cfg.encoder_embed_dim)
        encoder, decoder = cls.build_parts(cfg, source, target)
        decoder.output_projection = Linear(cfg.decoder_embed_dim, len(target.dictionary), False)
        if cfg.share_all_embeddings or cfg.share_decoder_input_output_embed:
            decoder.output_projection.weight = target.table.weight
        else:
            nn.init.normal_(decoder.output_projection.weight, std=cfg.decoder_embed_dim**-0.5)
        model = cls(cfg, encoder, decoder)
        # fairseq-generate builds its task from the command line, so the task may be a stock one.
        model.batches = LosslessBatches.install(task)
        GeneratorFactory.install(task)
        return model

    def forward(
        self,
        src_tokens: Tensor,
        src_lengths: Tensor,
        prev_output_tokens: Tensor,
        features_only: bool = False,
        **_: Any,
    ) -> tuple[Tensor, dict[str, Any]]:
        """Return the logits [B * N, T, V] for N consecutive targets of each of B sources.

        With `features_only`, the features [B * N, T, D] instead, which `output_weight` in the
        returned dictionary turns into logits.
        """
        encoded = self.encoder(src_tokens, src_lengths=src_lengths)
        order = None
        if self.direction == "r2l":
            pad = self.decoder.dictionary.pad()
            prev_output_tokens, order = reverse_decoder_input(prev_output_tokens, pad)
        features, extra = self.decoder.extract_features(prev_output_tokens, encoded)
        if order is not None:
            features = reorder_positions(features, order)
            if extra["attn"] is not None:
                extra["attn"] = reorder_positions(extra["attn"], order)
        if features_only:
            return features, extra | {"output_weight": self.decoder.output_projection.weight}
        return self.decoder.output_projection(features), extra

    def extract_features(self, *args: Any, **kwargs: Any) -> tuple[Tensor, dict[str, Any]]:
        """Return what `forward` does with `features_only`."""
        kwargs["features_only"] = True
        return self.forward(*args, **kwargs)

    def max_positions(self) -> tuple[int, int]:
        return self.cfg.max_source_positions, self.cfg.max_target_positions

    def max_decoder_positions(self) -> int:
        return self.cfg.max_target_positions

    def set_num_updates(self, num_updates: int) -> None:
        """Do nothing, since no layer of ours needs the number of updates.

        fairseq's version would visit them all twice in each update.
        """

    def prepare_for_inference_(self, cfg: Any) -> None:
        """Apply the flags of a fairseq command that decodes, or refuse those that cannot work."""
        refuse_decoding_flags(cfg)
        super().prepare_for_inference_(cfg)
        quicken_strings(self.encoder.dictionary)
        quicken_strings(self.decoder.dictionary)
        if self.batches is not None:
            self.batches.keep_long_lines = True
            self.batches.shard = chosen_shard(cfg.dataset.shard_id, cfg.dataset.num_shards)
        if self.cfg.search_bf16:
            self.to(torch.bfloat16)

    def upgrade_state_dict_named(self, state_dict: dict[str, Tensor], name: str) -> None:
        """Refuse weights that would load but translate nonsense."""
        if "checkpoint_format" not in state_dict:
            raise ValueError("This checkpoint was not trained with an rsl_fairseq architecture.")
        if (found := int(state_dict["checkpoint_format"])) > CHECKPOINT_FORMAT:
            raise ValueError(
                f"This checkpoint has format {found}, but this version of rsl_fairseq reads up to"
                f" format {CHECKPOINT_FORMAT}. Upgrade rsl_fairseq."
            )
        trained = "r2l" if state_dict["right_to_left"] else "l2r"
        if trained != self.direction:
            raise ValueError(
                f"This checkpoint was trained with --direction {trained}, but the model has"
                f" --direction {self.direction}. Weights do not carry over between directions."
            )
        if int(state_dict["dictionary_hash"]) != int(self.dictionary_hash):
            raise ValueError(
                "This checkpoint was trained with other dictionaries. Use its own dict.*.txt files,"
                " and binarize new data with --srcdict and --tgtdict."
            )
        super().upgrade_state_dict_named(state_dict, name)


class Side:
    """One language's dictionary, and a new table of embeddings for it."""

    def __init__(self, dictionary: Dictionary, width: int) -> None:
        self.dictionary = dictionary
        self.table = embedding_table(len(dictionary), width, dictionary.pad())


def _hash(*dictionaries: Dictionary) -> Tensor:
    text = "\n".join(" ".join(dictionary.symbols) for dictionary in dictionaries)
    # Six bytes leave room for checkpoint averaging, which adds up integer buffers too.
    return torch.tensor(int.from_bytes(hashlib.sha256(text.encode()).digest()[:6], "big"))


def _check_settings(cfg: ModelConfig, task: Any) -> None:
    if getattr(task.cfg, "left_pad_target", False):
        raise ValueError("rsl_fairseq's architectures do not support --left-pad-target.")
    if getattr(task.cfg, "num_batch_buckets", 0):
        raise ValueError("--num-batch-buckets cannot be used here. It pads batches for a TPU.")
    for side in ("encoder", "decoder"):
        width, heads = getattr(cfg, f"{side}_embed_dim"), getattr(cfg, f"{side}_attention_heads")
        if width % heads:
            raise ValueError(
                f"--{side}-embed-dim {width} is not a multiple of --{side}-attention-heads {heads}."
            )
    if cfg.share_all_embeddings:
        if task.source_dictionary.symbols != task.target_dictionary.symbols:
            raise ValueError("--share-all-embeddings needs one dictionary for both languages.")
        if cfg.encoder_embed_dim != cfg.decoder_embed_dim:
            raise ValueError("--share-all-embeddings needs an encoder and a decoder of one width.")
