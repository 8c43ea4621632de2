"""warm_up: afterwards, nothing is left to plan."""

import io
import os
import runpy
import signal
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import torch
from common import DEVICE, ON_GPU, Case, gemmill, needs, normal
from gemmill import _contexts, _tools
from gemmill._torch import device
from gemmill._torch.rehearsing import rehearsal
from gemmill._torch.warming import list_needs
from models import logits, quietly, saved, tiny
from torch import nn


def converted(kind, format="fp8-row", **changes):
    return gemmill.convert(tiny(kind, **changes).to(DEVICE), format)


class WarmUp(Case):
    def without_planning(self, function):
        """On a GPU, the function's first call is the capture of a graph."""
        before = set(_contexts.plans)
        if ON_GPU:
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                result = function()
            graph.replay()
        else:
            result = function()
        self.assertEqual(set(_contexts.plans), before)
        return result

    def test_a_layer_plans_nothing_afterwards(self):
        model = nn.Sequential(nn.Linear(64, 48)).to(DEVICE, torch.bfloat16)
        most = 600 if ON_GPU else 32
        x = normal(most, 64)
        expected = model(x).detach()
        gemmill.convert(model, "fp8-row")
        model[0].register_forward_hook(hook := mock.Mock(return_value=None))
        _contexts.start_afresh()
        gemmill.warm_up(model, (1, most))
        hook.assert_not_called()
        for tokens in 1, most // 4, most:
            result = self.without_planning(lambda tokens=tokens: model(x[:tokens]))
            self.assert_near(result, expected[:tokens], 0.07)

    @needs("transformers")
    def test_a_model_s_mlp_and_experts_plan_nothing_afterwards(self):
        x, index = normal(5, 64), torch.arange(4, device=DEVICE).repeat(5, 1)
        for kind in ("llama", "qwen3-moe") if ON_GPU else ("llama",):
            model = converted(kind)
            mlp = model.model.layers[0].mlp
            layer, more = (mlp, ()) if kind == "llama" else (mlp.experts, (index, normal(5, 4)))
            _contexts.start_afresh()
            gemmill.warm_up(model, (1, 32))
            result = self.without_planning(lambda layer=layer, more=more: layer(x, *more))
            self.assert_same_bits(result, layer(x, *more))
            before = set(_contexts.plans)
            self.assertTrue(logits(model).isfinite().all())
            self.assertEqual(set(_contexts.plans), before)

    @needs("transformers")
    def test_it_lists_the_plans_that_whole_models_ask_for(self):
        kinds = "llama", "mixtral", "qwen2-moe", "gpt-oss", "llama4", "gpt2", "t5"
        models = {kind: converted(kind) for kind in kinds}
        models |= {"hooked": converted("llama"), "unconverted": tiny("mixtral").to(DEVICE)}
        models["4-bit"] = converted("llama", "int4-g32")
        models["hooked"].model.layers[0].mlp.up_proj.register_forward_hook(lambda *_: None)
        models["unconverted"].set_experts_implementation("gemmill")
        for name, model in models.items():
            with self.subTest(name):
                with rehearsal() as asked:
                    for tokens in 1, 40:
                        logits(model, torch.ones(2, tokens, dtype=torch.int64))
                listed = list_needs(model, 2, 80)
                self.assertEqual(asked.keys() - listed.keys(), set())
                spare = [each.problem for each in listed.keys() - asked.keys()]
                self.assertEqual([each for each in spare if "op=moe" not in each], [])

    def test_a_function_is_warmed_up_with_a_bar_and_can_be_interrupted(self):
        x = normal(9, 24)

        def function(tokens):
            self.assertFalse(gemmill.cast(x[:tokens], "int8-row").scale.any())

        with mock.patch.dict(os.environ, GEMMILL_CACHE=os.path.abspath("warm-up-cache")):
            self.addCleanup(_contexts.start_afresh)
            _contexts.start_afresh()
            usual = signal.signal(signal.SIGTERM, leave := lambda *_: sys.exit())
            self.addCleanup(signal.signal, signal.SIGTERM, usual)
            for number, raised in (signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit):
                send = mock.Mock(side_effect=lambda *_, each=number: signal.raise_signal(each))
                with mock.patch.object(_contexts, "show_progress", send), self.assertRaises(raised):
                    gemmill.warm_up(function, 9)
            self.assertIs(signal.getsignal(signal.SIGTERM), leave)
            with redirect_stderr(io.StringIO()) as said:
                gemmill.warm_up(function, 9)
        self.assertRegex(said.getvalue(), r"^gemmill: compiling \[#+\] 1/1\n$")
        self.assertTrue(self.without_planning(lambda: gemmill.cast(x, "int8-row")).scale.all())

    @needs("transformers")
    def test_each_problem_is_tuned_once_and_the_command_takes_it(self):
        model = converted("gpt-oss")
        with (
            mock.patch.object(_tools, "tune") as tune,
            mock.patch.object(_contexts, "prepare"),
            redirect_stderr(io.StringIO()),
        ):
            gemmill.warm_up(model, (2, 40), tune=True)
        tunable = [each for each in list_needs(model, 2, 2) if "rmsnorm" not in each.problem]
        self.assertEqual(tune.call_count, len(tunable))
        for call in tune.call_args_list:
            arguments = _tools.command_arguments(**call.kwargs | {"device": None})
            self.assertRegex(arguments[-1], r"^2\.\.40x")
            command = [gemmill._files.COMMAND, "gen", "--json", *arguments]
            done = subprocess.run(command, capture_output=True, text=True)
            self.assertEqual(done.returncode, 0, done.stderr)

    def test_a_function_is_tuned_on_the_rows_that_its_ops_get(self):
        x = normal(160, 24)
        with (
            mock.patch.object(_tools, "tune") as tune,
            mock.patch.object(_contexts, "prepare"),
            redirect_stderr(io.StringIO()),
        ):
            gemmill.warm_up(lambda count: gemmill.cast(x[: 4 * count], "fp8-row"), (2, 40), True)
        self.assertEqual([call.kwargs["rows"] for call in tune.call_args_list], [(8, 160)])

    def test_no_function_keeps_its_zeros(self):
        x, weight = normal(9, 64), normal(32, 64)
        for make, said in [
            (lambda: gemmill.cast(weight, "fp8-row"), "kept the result of a cast"),
            (lambda: gemmill.linear(x, weight)[1:], "kept the result of a gemm"),
            (lambda: gemmill.Linear(gemmill.cast(weight, "mxfp4")), "make the weights before"),
            (lambda: gemmill.fold(gemmill.cast(weight, "mxfp8")), "make the weights before"),
        ]:
            kept = []
            with self.subTest(said), self.assertRaisesRegex(RuntimeError, said):
                gemmill.warm_up(lambda _, kept=kept, make=make: kept.append(make()), 9)

    def test_zeros_in_a_dead_cycle_are_not_kept(self):
        def function(tokens):
            cycle = [gemmill.cast(normal(tokens, 24), "int8-row")]
            cycle.append(cycle)

        self.assertEqual(len(list_needs(function, 9, 9)), 1)

    def test_no_graph_captures_its_zeros(self):
        x = normal(9, 24)

        def capture(_):
            with mock.patch.object(device, "is_capturing", return_value=True):
                gemmill.cast(x, "int8-row")

        with self.assertRaisesRegex(RuntimeError, "warm_up cannot run while a graph"):
            gemmill.warm_up(capture, 9)

    @needs("transformers")
    def test_the_example_generates(self):
        import tokenizers
        import transformers

        example = Path(os.environ["SOURCE_DIR"]) / "examples/generate.py"
        if not example.exists():
            self.skipTest("no examples")
        folder = saved(tiny("llama", eos_token_id=None))
        words = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{i}": i for i in range(96)}))
        words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
        transformers.PreTrainedTokenizerFast(
            tokenizer_object=words, chat_template="{{ messages[0].content }}"
        ).save_pretrained(folder)
        with quietly(), redirect_stdout(io.StringIO()) as said:
            runpy.run_path(example)["main"]("w3 w4 w5", "fp8-row", str(folder), 3)
        self.assertRegex(said.getvalue(), r"^ ?w\d+ w\d+ w\d+\n$")

    def test_what_it_cannot_warm_up_is_named(self):
        model = gemmill.convert(nn.Sequential(nn.Linear(64, 48)).to(DEVICE).bfloat16(), "fp8-row")
        self.assert_refusals(
            [
                (ValueError, "convert it first", lambda: gemmill.warm_up(nn.Linear(2, 2))),
                (TypeError, "model is a str", lambda: gemmill.warm_up("llama")),
                (TypeError, "tokens is", lambda: gemmill.warm_up(model, (1, 2, 3))),
                (TypeError, "tokens is", lambda: gemmill.warm_up(model, 1.5)),
                (ValueError, "tokens is", lambda: gemmill.warm_up(model, (8, 1))),
                (ValueError, "tokens is", lambda: gemmill.warm_up(model, 0)),
            ]
        )
        experts = gemmill.Experts(normal(4, 128, 64), normal(4, 64, 64), "fp8-row")
        with self.assertWarnsRegex(UserWarning, "leaves out the model.*how many experts"):
            gemmill.warm_up(experts)
