# shellcheck shell=bash
# Half of torch_layer/, so that two cores share it.
ONLY='test_[p-z]*' exec bash "$SOURCE_DIR/tests/python/test_torch.sh"
