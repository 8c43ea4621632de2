# shellcheck shell=bash
# --model: the shapes of a config.json, and compiling them in shards.
. "$SOURCE_DIR/tests/support/tap.sh"

# layers JSON [OPTION...]: NxK of each that has no groups, as --explain lists them.
layers() {
    need jq
    echo "$1" >config.json
    gemmill configs gemm --model config.json --tokens 16 --gpu h100 --explain --json "${@:2}" 2>stderr |
        jq -r 'select(.groups | not) | "\(.n)x\(.k)"' | xargs
}

refused() {
    echo "$2" >config.json
    expect_refusal "$1" gen gemm --model config.json --tokens 16 --json "${@:3}"
}

llama='{"model_type": "llama", "hidden_size": 8192, "intermediate_size": 28672, "vocab_size": 128256,
    "num_attention_heads": 64, "num_key_value_heads": 8, "rope_scaling": null}'

test_grouped_queries_and_tensor_parallelism() {
    expect_equal "$(layers "$llama")" "10240x8192 8192x8192 57344x8192 8192x28672"
    expect_text stderr "lm_head (N=128256, K=8192)"
    expect_equal "$(layers "$llama" --tp 8)" "1280x8192 8192x1024 7168x8192 8192x3584"
    # Each of 16 GPUs keeps a copy of one of the 8 key-value heads.
    expect_equal "$(layers "$llama" --tp 16)" "768x8192 8192x512 3584x8192 8192x1792"
    expect_equal "$(layers "${llama/\"num_key_value_heads\": 8,/}")" "24576x8192 8192x8192 57344x8192 8192x28672"
}

test_a_head_need_not_be_the_hidden_size_over_the_heads() {
    expect_equal "$(layers '{"model_type": "qwen3", "hidden_size": 1024, "intermediate_size": 3072,
        "num_attention_heads": 16, "num_key_value_heads": 8, "head_dim": 128}')" "4096x1024 1024x2048 6144x1024 1024x3072"
    expect_equal "$(layers '{"model_type": "mistral", "hidden_size": 4096, "intermediate_size": 14336,
        "num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": null}')" "6144x4096 4096x4096 28672x4096 4096x14336"
}

test_a_nested_config_takes_its_class_defaults() {
    expect_equal "$(layers '{"model_type": "gemma3", "vision_config": {"hidden_size": 1152},
        "text_config": {"model_type": "gemma3_text", "hidden_size": 2560, "intermediate_size": 10240}}')" \
        "4096x2560 2560x2048 20480x2560 2560x10240"
    expect_text stderr "vision tower"
}

# The shapes are those of the models that transformers 5.17 builds from these configs.
test_a_key_that_is_left_out_takes_the_default_of_its_family() {
    local type wanted
    while read -r type wanted; do
        expect_equal "$type $(layers "{\"model_type\": \"$type\"}")" "$type $wanted"
    done <<'FAMILIES'
llama 12288x4096 4096x4096 22016x4096 4096x11008
llama4 7168x5120 5120x5120 16384x5120 5120x8192
mistral 6144x4096 4096x4096 28672x4096 4096x14336
ministral 6144x4096 4096x4096 28672x4096 4096x14336
mixtral 6144x4096 4096x4096
qwen2 12288x4096 4096x4096 44032x4096 4096x22016
qwen2_moe 6144x2048 2048x2048 11264x2048 2048x5632
qwen2_vl 10240x8192 8192x8192 59136x8192 8192x29568
qwen2_5_vl 10240x8192 8192x8192 59136x8192 8192x29568
qwen3 12288x4096 4096x4096 44032x4096 4096x22016
qwen3_moe 2560x2048 2048x2048
qwen3_vl 12288x4096 4096x4096 44032x4096 4096x22016
qwen3_vl_moe 6144x2048 2048x2048
gemma 12288x3072 3072x4096 49152x3072 3072x24576
gemma2 4096x2304 2304x2048 18432x2304 2304x9216
gemma3 4096x2304 2304x2048 18432x2304 2304x9216
FAMILIES
    local mistral='"model_type": "mistral", "hidden_size": 2048, "intermediate_size": 512, "num_attention_heads": 16'
    expect_equal "$(layers "{$mistral}")" "4096x2048 2048x2048 1024x2048 2048x512"
    expect_text stderr "defaults of mistral: num_key_value_heads=8"
    expect_equal "$(layers "{$mistral, \"num_key_value_heads\": null}")" "6144x2048 2048x2048 1024x2048 2048x512"
    expect_no_text stderr defaults
}

test_a_text_config_without_a_type_has_that_of_its_wrapper() {
    local sizes='"text_config": {"hidden_size": 1024, "intermediate_size": 512, "num_attention_heads": 16}'
    expect_equal "$(layers "{\"model_type\": \"llava\", $sizes}")" "3072x1024 1024x1024 1024x1024 1024x512"
    expect_equal "$(layers "{\"model_type\": \"mistral3\", $sizes}")" "2048x1024 1024x1024 1024x1024 1024x512"
    expect_equal "$(layers "{\"model_type\": \"gemma3\", $sizes}")" "6144x1024 1024x4096 1024x1024 1024x512"
    expect_equal "$(layers "{\"model_type\": \"voxtral\", $sizes}")" "4096x1024 1024x2048 1024x1024 1024x512"
}

test_a_family_reads_only_its_own_keys() {
    expect_equal "$(layers '{"model_type": "qwen2_vl", "head_dim": 64}')" "$(layers '{"model_type": "qwen2_vl"}')"
    expect_equal "$(layers '{"model_type": "llama", "num_experts": 8}')" "$(layers '{"model_type": "llama"}')"
    expect_equal "$(layers '{"model_type": "qwen3_moe", "shared_expert_intermediate_size": 64}')" "2560x2048 2048x2048"
}

test_a_mixture_has_the_kinds_of_layer_that_its_config_gives_it() {
    local attention="7168x5120 5120x5120" dense="32768x5120 5120x16384" shared="16384x5120 5120x8192"
    expect_equal "$(layers '{"model_type": "llama4_text", "interleave_moe_layer_step": 2}')" "$attention $dense $shared"
    expect_equal "$(layers '{"model_type": "llama4_text", "moe_layers": [1, 2]}')" "$attention $dense $shared"
    expect_equal "$(layers '{"model_type": "llama4_text", "moe_layers": []}')" "$attention $dense"
    expect_equal "$(layers '{"model_type": "llama4_text", "moe_layers": [0, 1], "num_hidden_layers": 2}')" "$attention $shared"
    expect_equal "$(layers '{"model_type": "qwen3_moe", "mlp_only_layers": [0]}')" "2560x2048 2048x2048 12288x2048 2048x6144"
    expect_equal "$(layers '{"model_type": "qwen3_moe", "num_experts": 0}')" "2560x2048 2048x2048 12288x2048 2048x6144"
}

test_a_comma_that_may_separate_thousands_is_refused() {
    echo "$llama" >config.json
    local tokens wanted
    while read -r tokens wanted; do
        expect_refusal "write $wanted," roofline --model . --gpu h100 --tokens "$tokens"
    done <<'AMBIGUOUS'
8,192 8192
16,384 16384
131,072 131072
10,000 10000
1,048,576 1048576
8,388,608 8388608
1,500,000 1500000
1..8,192 8192
8,192..9000 8192
1,8,192 8192
1,32,768,5 32768
AMBIGUOUS
    for tokens in 1,128 16,256 128,256,512 192,8 "8, 192" 8,1920 1008,192 1..16,512; do
        expect_exit 0 gemmill gen gemm --model . --gpu h100 --tokens "$tokens" --json
        expect_equal "$(jq -r 'select(.name == "o_proj").m' stdout | paste -sd,)" "${tokens// /}"
    done
}

test_what_python_and_editors_write_is_read() {
    local wanted
    wanted=$(layers "$llama")
    expect_equal "$(layers "${llama/null/[0.0, Infinity, -Infinity, NaN]}")" "$wanted"
    expect_equal "$(layers $'\xEF\xBB\xBF'"${llama/8192/8192.0}"$'\r')" "$wanted"
    expect_exit 0 gemmill gen gemm --model . --tokens 1,2..9 --json
    expect_json 'map(.m) == [1, 1, 1, 1, "2..9", "2..9", "2..9", "2..9"] and .[1].name == "o_proj"'
}

matrices() {
    gemmill configs "$@" --gpu h100 --explain --json 2>stderr | jq -r '"\(.rows)x\(.cols)"' | xargs
}

test_a_cast_takes_the_activations_and_what_prepares_weights_takes_those() {
    local weights
    weights=$(layers "$llama" --tp 8)
    expect_equal "$(matrices pack-indices --model . --tp 8)" "$weights"
    expect_equal "$(matrices pack --format mxfp8 --mx folded --model . --tp 8)" "$weights"
    expect_equal "$(matrices cast --model . --tp 8 --tokens 1..9)" "1..9x8192 1..9x1024 1..9x8192 1..9x3584"
    expect_equal "$(matrices compress --preset ragged --shard 1/7)" 5008x4112
    expect_equal "$(matrices cast --preset ragged --shard 1/7)" 200x4112
}

test_bad_models_are_refused() {
    refused "unknown model_type 'falcon'" "${llama/llama/falcon}"
    refused "head_dim is not a number above 0" '{"model_type": "gemma2", "head_dim": null}'
    refused "keeps its sizes in a text_config" "${llama/llama/llava}"
    refused "keeps its sizes in a text_config" "${llama/llama/gemma3}"
    refused "unknown model_type 'other'" '{"model_type": "other", "text_config": {"hidden_size": 64}}'
    refused "needs a model_type" "${llama/\"model_type\": \"llama\"/\"num_experts\": 8}"
    refused "hidden_size is -1" "${llama/8192/-1}"
    refused "intermediate_size is [" "${llama/28672/[1, 2]}"
    refused "num_key_value_heads is not a number above 0" "${llama/: 8,/: 0,}"
    refused "hidden_size is not a number above 0" "${llama/8192/NaN}"
    refused "line 2 is not JSON" "${llama/null/}"
    refused "not a model's config.json" "{}"
    refused "expected a JSON object" "[]"
    refused "try --tp 4" "$llama" --tp 6
    expect_refusal "needs --tokens" gen gemm --model config.json
    expect_refusal "needs --model" gen gemm 8x8x16 --tp 2
    expect_refusal "not 4,096" gen gemm --model config.json --tokens 4,096
    expect_refusal "--tokens does not apply to compress" gen compress --model config.json --tokens 1
    expect_refusal "use --shapes" gen to-blocked --model config.json --tokens 1
    expect_refusal "absent.json: No such file" gen gemm --model absent.json --tokens 1
}

test_gnu_parallel_compiles_each_shape_once() {
    need parallel
    need_nvrtc
    echo "$llama" >config.json
    local request=(compile gemm --model config.json --tokens 16 --tp 8 --gpu h200 --json)
    expect_exit 0 "$SOURCE_DIR/examples/parallel.sh" 3 "${request[@]}"
    expect_json '(map(.name) | sort) == ["down_proj", "gate_up_proj", "o_proj", "qkv_proj"] and all(.cached | not)'
    GEMMILL_M4=/absent GEMMILL_NVRTC=/absent expect_exit 0 gemmill "${request[@]}"
    expect_json 'length == 4 and all(.cached)'
}

run_tests
