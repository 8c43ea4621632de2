"""With --model and no operation, the command takes the very problems that warm_up does."""

import json
import os
import subprocess
from pathlib import Path
from unittest import mock

from common import DEVICE, Case, gemmill, needs, needs_gpu, new_folder
from gemmill import _contexts
from gemmill._tools import command_arguments
from gemmill._torch.launch import planned_keys
from gemmill._torch.warming import list_needs
from models import MIXTURE, quietly

# Every K is 64, so that the weights of all share one cast. The layers' N differ.
SIZES = MIXTURE | {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16}
LATENT = {"q_lora_rank": 64, "kv_lora_rank": 64, "qk_rope_head_dim": 16, "qk_nope_head_dim": 24}
LATENT |= {"v_head_dim": 16, "n_routed_experts": 4, "num_key_value_heads": 4, "head_dim": None}
LATENT |= {"num_hidden_layers": 2, "first_k_dense_replace": 1, "n_shared_experts": 1}
EXPERTS = {"num_local_experts": 4}

CASES = [
    ("llama", {}, "fp8-row"),
    ("llama", {"attention_bias": True, "mlp_bias": True}, "fp8-tensor"),
    ("qwen2", {"dtype": "float16", "attention_bias": True}, "int4-g32"),
    ("mixtral", EXPERTS | {"dtype": "float16"}, "bf16"),
    ("gemma3_text", {}, "fp8-row"),
    ("qwen3_moe", {"num_experts": 4}, "fp8-row"),
    ("gpt_oss", EXPERTS, "mxfp4"),
    ("llama4_text", EXPERTS | {"intermediate_size_mlp": 64}, "fp8-row"),
    ("deepseek_v3", LATENT, "fp8-row"),
]

# With EXHAUSTIVE=1, every type that the command knows, in a format of each kind.
PLAIN = "gemma gemma2 granite ministral mistral olmo2 olmo3 qwen3"
OTHERS = [(each, {}) for each in PLAIN.split()]
OTHERS += [(each, EXPERTS) for each in ("mixtral", "minimax_m2")]
OTHERS += [("olmoe", {"num_experts": 4}), ("deepseek_v2", LATENT | {"q_lora_rank": None})]
OTHERS += [("qwen2_moe", {"num_experts": 4, "shared_expert_intermediate_size": 64})]
OTHERS += [("glm4_moe", {"n_routed_experts": 4, "num_hidden_layers": 2, "attention_bias": True})]
FORMATS = "bf16 fp8-128x128 fp8-1x128 fp8-row-e5m2 int8-row mxfp8 nvfp4 int4-row-zp"
if os.environ.get("EXHAUSTIVE"):
    CASES += [(*each, "fp8-row") for each in OTHERS]
    CASES += [(*CASES[at][:2], each) for each in FORMATS.split() for at in (0, 6)]
    CASES += [("llama", {"dtype": "float32"}, each) for each in ("fp8-row", "mxfp4")]


def run(*arguments):
    return subprocess.run([gemmill._files.COMMAND, *arguments], capture_output=True, text=True)


def make(model_type, changes, format):
    """A converted model, and its config's folder."""
    import transformers

    keys = {"dtype": "bfloat16"} | SIZES | changes
    with quietly():
        config = transformers.AutoConfig.for_model(
            model_type, **{key: value for key, value in keys.items() if value or key != "head_dim"}
        )
        config.save_pretrained(folder := new_folder())
        model = transformers.AutoModelForCausalLM.from_config(config).to(DEVICE)
    return gemmill.convert(model, format), folder


@needs("transformers")
class CompileModel(Case):
    def sources(self, *arguments):
        """Their names, which spell out their problems."""
        done = run("gen", "--json", "--gpu=h100", "-o", new_folder(), *arguments)
        self.assertEqual(done.returncode, 0, done.stderr)
        return {Path(json.loads(row)["file"]).name for row in done.stdout.splitlines()}

    def test_the_two_lists_of_problems_are_equal(self):
        for index, (model_type, changes, format) in enumerate(CASES):
            with self.subTest(model_type, format=format):
                model, folder = make(model_type, changes, format)
                low, high = (2, 600) if index in (0, 5) else (2, 9)
                ours = set()
                for request, *_ in list_needs(model, low, high).values():
                    ours |= self.sources(*command_arguments(**planned_keys(request)))
                options = f"--model={folder}", f"--tokens={low}..{high}", f"--format={format}"
                self.assertEqual(self.sources(*options), ours)

    @needs_gpu
    def test_warm_up_compiles_nothing_after_compile(self):
        for case in CASES[0], CASES[5]:
            model, folder = make(*case)
            environment = gemmill._files.command_environment()
            command = gemmill._files.COMMAND, "compile", f"--model={folder}", "--tokens=1..100"
            subprocess.run(command, env=environment, check=True, capture_output=True)
            _contexts.start_afresh()
            with mock.patch.object(_contexts, "show_progress") as bar:
                gemmill.warm_up(model, (1, 100))
            bar.assert_not_called()

    def test_what_it_cannot_know_is_refused(self):
        for model_type, options, cause in [
            ("phi3", ["--tokens=1"], "convert makes of phi3"),
            ("llama", ["--tokens=1", "--tp=2"], "no --tp"),
            ("llama", ["--tokens=1", "--bias"], "no --bias"),
            ("llama", ["--tokens=0"], "at least 1"),
            ("llama", [], "needs --tokens"),
        ]:
            Path("model.json").write_text(json.dumps({"model_type": model_type}))
            done = run("compile", "--model=model.json", *options)
            self.assertEqual(done.returncode, 2)
            self.assertIn(cause, done.stderr)
