"""Whether quantize's config tells transformers the truth, for models that it builds on meta.

A sample of model types is tried, or with EXHAUSTIVE=1 all whose default config can be built.
"""

import os
import re

import torch
from common import Case, needs, new_folder
from models import Result, quietly
from safetensors.torch import save_file
from torch import nn

SAMPLE = """
    biogpt blip-2 cohere_asr ctrl deepseek_v3 deepseek_v4 distilbert electra gpt_bigcode
    gpt_neox_japanese granitemoe llama4_text llava mamba modernbert nemotron_h nomic_bert phimoe
    qwen2_5_vl roberta rwkv siglip t5gemma vit whisper zamba2
"""
TASKS = ["CAUSAL_LM", "IMAGE_TEXT_TO_TEXT", "SEQ_TO_SEQ_CAUSAL_LM", "MASKED_LM", "SPEECH_SEQ_2_SEQ"]


def shrink(config):
    for key in ("num_experts", "n_routed_experts", "num_local_experts", "num_hidden_layers"):
        if isinstance(vars(config).get(key), int):
            setattr(config, key, min(getattr(config, key), 4))
    for key in config.sub_configs:
        if getattr(config, key, None):
            shrink(getattr(config, key))
    return config


def build(model_type):
    import transformers
    from transformers.models.auto import modeling_auto as auto

    transformers.logging.set_verbosity_error()
    tables = [getattr(auto, f"MODEL_FOR_{task}_MAPPING_NAMES") for task in reversed(TASKS)]
    name = next(each for each in [*tables, auto.MODEL_MAPPING_NAMES] if model_type in each)
    name = name[model_type]
    with torch.device("meta"), quietly():
        model_class = getattr(transformers, name if isinstance(name, str) else name[0])
        return model_class(shrink(transformers.AutoConfig.for_model(model_type)))


def stand_in(model):
    """A folder with tensors of one element, and by their names, what transformers makes of them."""
    from transformers import core_model_loading as loading
    from transformers.conversion_mapping import get_model_conversion_mapping

    state = model.state_dict()
    untied = {name: each for name, each in state.items() if name not in model.all_tied_weights_keys}
    stored = loading.revert_weight_conversion(model, untied)
    folder = new_folder()
    model.config.to_json_file(folder / "config.json", use_diff=False)
    tensors = {name: torch.ones([1] * t.dim(), dtype=t.dtype) for name, t in stored.items()}
    save_file(tensors, folder / "model.safetensors")
    rules = get_model_conversion_mapping(model)
    kinds = (loading.WeightRenaming, loading.WeightConverter)
    rules = [[each for each in rules if isinstance(each, kind)] for kind in kinds]
    prefix = model.base_model_prefix
    return folder, {name: loading.rename_source_key(name, *rules, prefix, state) for name in stored}


@needs("compressed_tensors")
class Architectures(Case):
    def assert_true_config(self, model, result, fates):
        from compressed_tensors.utils.match import match_named_modules
        from transformers.quantizers.base import MODULES_TO_PATCH_FOR_QUANTIZATION as REPLACED

        if "only gemmill reads it" in result.said or not result.cast:
            return
        self.assertEqual({type(each).__name__ for each in model.modules()} & {*REPLACED}, set())
        targets = result.config["config_groups"]["group_0"]["targets"]
        matched = match_named_modules(model, targets, result.config["ignore"])
        layers = {name for name in result.cast if "experts" not in (fates[name][1] or "")}
        self.assertEqual([name for name in layers if fates[name][1]], [])
        self.assertEqual(
            {f"{name}.weight" for name, each in matched if isinstance(each, nn.Linear)},
            {fates[name][0] for name in layers},
        )

    def test_stacked_experts_get_the_names_that_transformers_stacks_again(self):
        from transformers.conversion_mapping import get_checkpoint_conversion_mapping
        from transformers.models.auto.configuration_auto import CONFIG_MAPPING_NAMES

        source = new_folder()
        stacks = {"gate_up_proj": torch.ones(1, 2, 1), "down_proj": torch.ones(1, 1, 1)}
        save_file({f"experts.{name}": t for name, t in stacks.items()}, source / "m.safetensors")
        for model_type in CONFIG_MAPPING_NAMES:
            rules = get_checkpoint_conversion_mapping(model_type) or []
            wanted = " ".join(each for rule in rules for each in rule.source_patterns)
            if "experts" not in wanted and "moe" not in model_type:
                continue
            with self.subTest(model_type):
                (source / "config.json").write_text(f'{{"model_type": "{model_type}"}}')
                result = Result(source)
                found = all(name.replace(".0.", ".*.") in wanted for name in result.cast)
                if "splits, joins" not in result.said:
                    self.assertEqual("compressed-tensors checkpoint" in result.said, found)

    def test_the_layers_that_the_config_matches_are_those_that_are_cast(self):
        from transformers.models.auto.modeling_auto import MODEL_MAPPING_NAMES

        exhaustive = os.environ.get("EXHAUSTIVE")
        readable = 0
        for model_type in MODEL_MAPPING_NAMES if exhaustive else SAMPLE.split():
            with self.subTest(model_type):
                try:
                    model = build(model_type)
                    folder, fates = stand_in(model)
                except Exception:
                    if exhaustive:
                        continue
                    raise
                self.assert_true_config(model, result := Result(folder), fates)
                readable += "compressed-tensors checkpoint" in result.said
                firsts = {re.sub(r"\d+", "", name): name for name in sorted(result.cast)[::-1]}
                options = [
                    f"--exclude {name}*" for name in firsts.values() if "experts" not in name
                ]
                self.assert_true_config(model, Result(folder, " ".join(options)), fates)
        self.assertGreaterEqual(readable, len(SAMPLE.split()) - 3)
