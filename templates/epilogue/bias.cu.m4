DEVICE float add_bias(float x, const EpilogueInputs &inputs) { return GM_ADD(x, inputs.bias); }

