from pathlib import Path

from common import Case
from gemmill._torch import formats


class Formats(Case):
    def test_a_new_row_is_known_by_its_scale_and_not_by_its_name(self):
        rows = """
            "int8-tensor": Format("int8", "fp32", (0, 0)),
            "int8-1x32": Format("int8", "e8m0", (1, 32)),
        """
        source, extended = Path(formats.__file__).read_text(), {}
        exec(source.replace("FORMATS = {", "FORMATS = {" + rows), extended)
        names = "int8-tensor", "int8-1x32", "int8-row", "bf16", "nvfp4", "unknown"
        self.assertEqual([*filter(extended["is_tensorwise"], names)], ["int8-tensor"])
        self.assertEqual([*filter(extended["is_mx"], names)], ["int8-1x32"])
