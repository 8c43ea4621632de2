"""Stacked experts give the bytes that the same experts give when they are stored one by one."""

import json
import os
import shutil
import struct
from pathlib import Path

from checkpoints import INDEX, QuantizeTest, Tensor, floats, load, save

GATE_UP, DOWN = "mlp.experts.gate_up_proj", "mlp.experts.down_proj"


def bf16(rows):
    values = [value for row in rows for value in row]
    single = floats([len(values)], values).data
    return b"".join(single[at + 2 : at + 4] for at in range(0, len(single), 4))


def matrix(seed, rows, columns):
    values = struct.unpack(f"<{(seed + rows) * columns}f", floats([seed + rows, columns]).data)
    return [values[row * columns : (row + 1) * columns] for row in range(rows)]


def make(experts, hidden, width, transposed=False, interleaved=False):
    """The same weights, stacked and one by one."""
    gate_ups, downs, single = [], [], {}
    for expert in range(experts):
        gate, up = (matrix(2 * expert + side, width, hidden) for side in (0, 1))
        down = matrix(expert + 9, hidden, width)
        for name, rows in {"gate": gate, "up": up, "down": down}.items():
            tensor = Tensor("BF16", [len(rows), len(rows[0])], bf16(rows))
            single[f"mlp.experts.{expert}.{name}_proj.weight"] = tensor
        pairs = zip(gate, up, strict=True)
        gate_ups.append([row for pair in pairs for row in pair] if interleaved else gate + up)
        downs.append(down)
    stacked = {}
    for name, stack in {GATE_UP: gate_ups, DOWN: downs}.items():
        each = [list(zip(*rows, strict=True)) for rows in stack] if transposed else stack
        shape = [experts, len(each[0]), len(each[0][0])]
        stacked[name] = Tensor("BF16", shape, b"".join(map(bf16, each)))
    return stacked, single


class Stacks(QuantizeTest):
    def convert(self, tensors, model_type, options=""):
        for folder in ("in", "out"):
            shutil.rmtree(folder, ignore_errors=True)
        os.mkdir("in")
        save("in/model.safetensors", tensors)
        Path("in/config.json").write_text(json.dumps({"model_type": model_type}))
        output = self.run_command(f"in out --json {options}").stdout
        self.rows = {row["tensor"]: row for row in map(json.loads, output.splitlines())}
        return load("out/model.safetensors")

    def test_each_layout_in_each_kind_of_format(self):
        kinds = {"llama4": (), "llama4_text": (True,), "gpt_oss": (True, True)}
        formats = ["fp8-row", "fp8-128x128", "mxfp4", "int4-g32-zp", "mxfp8 --both"]
        for model_type, layout in kinds.items():
            for hidden, width in (160, 80), (33, 33), (5, 4200):
                stacked, single = make(2, hidden, width, *layout)
                for format in formats:
                    with self.subTest(model_type=model_type, width=width, format=format):
                        ours = self.convert(stacked, model_type, f"--format {format}")
                        self.assertEqual(len(self.rows), 12 if "both" in format else 6)
                        wanted = self.convert(single, "llama4", f"--format {format}")
                        self.assertTrue(ours == wanted)

    def test_gate_and_up_share_a_tensor_scale_and_experts_do_not(self):
        stacked, single = make(2, 32, 16)
        for tensors, format, part in [
            (stacked, "fp8-tensor", "scale"),
            (stacked, "nvfp4", "scale_2"),
            (single, "nvfp4", "scale_2"),
        ]:
            result, _ = self.convert(tensors, "llama4", f"--format {format}")
            gate, up, other = (
                result[f"mlp.experts.{name}_proj.weight_{part}"]
                for name in ("0.gate", "0.up", "1.gate")
            )
            self.assertEqual(gate, up)
            self.assertNotEqual(gate, other)

    def test_the_names_follow_the_model(self):
        stacked, _ = make(1, 4, 4)
        self.convert(stacked, "mixtral")
        self.assertEqual(list(self.rows), [f"mlp.experts.0.w{each}.weight" for each in (1, 3, 2)])
        granite = {"moe.input_linear.weight": stacked[GATE_UP]}
        self.convert(granite | {"moe.output_linear.weight": stacked[DOWN]}, "granitemoe")
        self.assertIn("moe.experts.0.down_proj.weight", self.rows)

    def test_what_cannot_be_taken_apart_is_copied(self):
        stacked, _ = make(2, 4, 4)
        for tensors, options, note in [
            ({GATE_UP: stacked[GATE_UP]}, "", "not 2-D"),
            (stacked | {DOWN: floats([2, 4, 3])}, "", "not 2-D"),
            (stacked | {f"{GATE_UP}_bias": floats([2, 8])}, "", "order of gate and up unknown"),
            (stacked, "--exclude experts", "excluded"),
        ]:
            self.assertEqual(self.convert(tensors, "other", options)[0], tensors)
            self.assertEqual(self.rows[GATE_UP]["note"], note)

    def test_the_index_lists_the_experts_of_stacks_in_two_shards(self):
        stacked, single = make(3, 4, 2)
        os.mkdir("in")
        files = {GATE_UP: "a.safetensors", DOWN: "b.safetensors"}
        for name, file in files.items():
            save(f"in/{file}", {name: stacked[name]})
        Path("in", INDEX).write_text(json.dumps({"weight_map": files}))
        self.run_command("in out")
        wanted = {
            name + part: files[DOWN if "down" in name else GATE_UP]
            for name in single
            for part in ("", "_scale")
        }
        self.assertEqual(json.loads(Path("out", INDEX).read_text())["weight_map"], wanted)

    def test_a_name_that_is_taken_is_refused(self):
        stacked, single = make(1, 4, 4)
        save("in", stacked | single)
        self.refused("in out", GATE_UP, "is taken")
