"""Stacked experts that `gemmill quantize` has cast load as those that `convert` casts."""

import copy

from common import DEVICE, gemmill, needs
from models import MIXTURE, VISION, Result, quietly, reopened, saved
from pretrained import ModelCase, opened
from safetensors.torch import load_file, save_file


def build(name, **keys):
    import transformers

    model_class = getattr(transformers, name)
    with quietly():
        return model_class(model_class.config_class(**keys)).bfloat16().eval()


@needs("compressed_tensors")
class Stacks(ModelCase):
    def assert_loads_only_here(self, original, folder):
        result = Result(folder)
        self.assertRegex(result.said, "only gemmill reads it.*no scheme for the experts")
        with self.assertRaisesRegex(ValueError, "only gemmill.load reads"):
            reopened(original, result.folder)
        ours = opened(result.folder)
        with quietly():
            converted = gemmill.convert(copy.deepcopy(original).to(DEVICE), "fp8-row")
        names = [name for name, each in ours.named_modules() if type(each) is gemmill.Experts]
        self.assertEqual(len(names), 1)
        self.assert_same_state(*(each.get_submodule(*names) for each in (ours, converted)))

    def test_qwen3_vl_moe_whichever_way_its_stacks_lie(self):
        text = MIXTURE | {"num_experts": 4}
        vision = {"depth": 1, "num_heads": 2, "out_hidden_size": 64, "deepstack_visual_indexes": []}
        vision |= {key: VISION[key] for key in ("hidden_size", "intermediate_size", "patch_size")}
        vision |= {"spatial_merge_size": 1}
        model = build("Qwen3VLMoeForConditionalGeneration", text_config=text, vision_config=vision)
        folder = saved(model)
        self.assert_loads_only_here(model, folder)
        file = folder / "model.safetensors"
        transposed = {
            name: each.mT.contiguous() if ".experts." in name else each.clone()
            for name, each in load_file(file).items()
        }
        save_file(transposed, file, {"format": "pt"})
        self.assert_loads_only_here(model, folder)

    def test_granite_with_its_own_names(self):
        model = build("GraniteMoeForCausalLM", **MIXTURE, num_local_experts=4)
        folder = saved(model)
        self.assertIn("input_linear", " ".join(load_file(folder / "model.safetensors")))
        self.assert_loads_only_here(model, folder)
