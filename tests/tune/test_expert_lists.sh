# shellcheck shell=bash
# Lists whose shapes have groups or experts: models, the preset moe, and files.
. "$SOURCE_DIR/tests/support/tap.sh"

# rows ARGUMENT...: each shape, with a slash before its groups, their grouping and its top-k.
rows() {
    need jq
    gemmill configs "$@" --gpu h100 --explain --json 2>stderr | jq -r '
        def joined(joint): map(values | tostring) | join(joint);
        [([.m, .n, .k, .rows, .cols, .tokens, .hidden, .width] | joined("x")),
         .groups, .grouping, .experts, .top_k] | joined("/")' | uniq | xargs
}

model() {
    echo "{\"model_type\": \"$1\"${2:+, $2}}" >config.json
}

# headings ARGUMENT...: the command that heads each source.
headings() {
    need jq
    gemmill gen "$@" --gpu h100 --json 2>stderr | jq -r .source | grep 'gemmill gen' >stdout
}

test_routed_experts_have_a_row_for_each_visit() {
    model mixtral
    expect_equal "$(rows gemm --model . --tokens 16)" \
        "16x6144x4096 16x4096x4096 32x28672x4096/8 32x4096x14336/8"
    expect_text stderr "the router (N=8, K=4096)"
    expect_equal "$(rows gemm --model . --tokens 16 --ep 4 --tp 2)" \
        "16x3072x4096 16x4096x2048 32x14336x4096/2 32x4096x7168/2"
    headings gemm --model . --tokens 1..16
    expect_equal "$(grep -c -e '--groups 8' stdout) of $(wc -l <stdout)" "2 of 4"
    expect_text stdout "2..32x4096x14336"
}

# Each GPU makes whole latent vectors, and has a part of the heads, groups and widths.
test_tensor_parallelism_divides_each_kind_of_layer() {
    model deepseek_v3
    expect_equal "$(rows gemm --model . --tokens 1 --tp 8)" "1x2112x7168 1x3072x1536 1x4096x512 \
1x7168x2048 1x4608x7168 1x7168x2304 1x512x7168 1x7168x256 8x512x7168/256 8x7168x256/256"
    model deepseek_v4 '"num_hidden_layers": 2'
    expect_equal "$(rows gemm --model . --tokens 1 --tp 4)" "1x1536x4096 1x8192x1024 \
1x1024x4096/2/batched 1x4096x2048 1x1024x4096 1x4096x512 6x1024x4096/256 6x4096x512/256"
    model qwen3_next '"num_experts": 0'
    expect_equal "$(rows gemm --model . --tokens 1 --tp 4)" \
        "1x2560x2048 1x2048x1024 1x3072x2048 1x16x2048 1x2048x1024 1x2816x2048 1x2048x1408"
    model granitemoehybrid '"num_local_experts": 0'
    expect_equal "$(rows gemm --model . --tokens 1 --tp 2)" "1x8768x4096 1x4096x4096 1x1024x4096 1x4096x512"
}

test_weights_are_stacked_and_activations_grouped_where_scales_restart() {
    model mixtral
    local weights="6144x4096 4096x4096 28672x4096/4/batched 4096x14336/4/batched"
    expect_equal "$(rows cast --model . --ep 2)" "$weights"
    expect_equal "$(rows pack --format mxfp4 --model . --ep 2)" "$weights"
    expect_equal "$(rows cast --model . --tokens 16)" "16x4096 32x4096 32x14336"
    expect_equal "$(rows cast --model . --tokens 16 --both)" "16x4096 32x4096/8 32x14336/8"
}

test_a_problem_that_takes_no_groups_leaves_a_models_experts_out() {
    model mixtral
    expect_equal "$(rows gemm --model . --tokens 16 --sparse)" "16x6144x4096 16x4096x4096"
    expect_text stderr "experts.down_proj (this problem takes no groups)"
    expect_equal "$(rows compress --model .)" "6144x4096 4096x4096"
    expect_exit 0 gemmill roofline --model . --tokens 16 --gpu h100 --json
    expect_json 'map(.name) == ["qkv_proj", "o_proj"]'
    expect_refusal "the list has groups" roofline --preset moe --gpu h100
    expect_refusal "compress takes no groups" gen compress --preset moe
}

test_a_file_gives_each_row_its_groups() {
    printf 'M;N;K;Experts;Grouping\n16;64;128;8;\n16;64;256;;\n16;64;384;4.0;Masked\n' >list.csv
    local wanted="16x64x128/8 16x64x256 16x64x384/4/masked"
    expect_equal "$(rows gemm --shapes list.csv)" "$wanted"
    gemmill compile gemm --shapes list.csv --gpu h100 --csv --config tile=1x1x1 >results.csv 2>stderr || true
    expect_equal "$(rows gemm --shapes results.csv)" "$wanted"
    headings gemm --shapes list.csv --grouping batched
    expect_equal "$(grep -o -e '--group[a-z]* [a-z0-9]*' stdout | xargs)" \
        "--groups 8 --grouping batched --groups 4 --grouping masked"
    headings gemm --shapes list.csv --groups 2
    expect_equal "$(grep -o -e '--groups [0-9]*' stdout | xargs)" "--groups 8 --groups 2 --groups 4"
}

test_the_stages_of_a_models_layer_have_its_experts() {
    model gpt_oss
    headings moe --model . --tokens 16 --ep 4
    expect_equal "$(grep -c -e 'gen gemm 64x.* --bias.* --groups 32' stdout)" 2
}

test_tune_searches_each_row_with_its_groups() {
    printf 'm,n,k,groups\n16,64,128,2\n16,64,128,\n' >list.csv
    GEMMILL=$BUILD_DIR/tests/tune/simulated GEMMILL_CACHE=cache expect_exit 0 \
        gemmill tune gemm --shapes list.csv --format bf16 -o table \
        --config family=portable,tile=32x32x32,warps=1x1,schedule=persistent,group=1,stages=2
    expect_equal "$(grep -c groups=2 table) of $(grep -c op=gemm table)" "1 of 2"
}

test_bad_groups_are_refused() {
    local cells wanted
    while read -r cells wanted; do
        printf 'm,n,k,groups,grouping\n16,64,128,%s\n' "$cells" >list.csv
        expect_refusal "list.csv, line 2: $wanted" gen gemm --shapes list.csv
    done <<'CELLS'
2.5, groups=2.5: expected a whole number
1025, groups=1025: expected a whole number up to 1024
1..8, groups=1..8: expected a whole number
8,ragged unknown grouping 'ragged'
1,024 unknown grouping '024'
CELLS
    printf 'm,n,k,groups,experts\n' >list.csv
    expect_refusal "two columns named 'groups'" gen gemm --shapes list.csv
    expect_refusal "has its own --groups" gen gemm --preset moe --groups 4
    expect_refusal "list your own" gen gemm --preset moe --grouping masked
    expect_refusal "--ep needs --model" gen gemm --preset moe --ep 2
}

test_bad_mixtures_are_refused() {
    local type keys options wanted
    while IFS='|' read -r type keys options wanted; do
        model "$type" "$keys"
        read -r -a options <<<"$options"
        expect_refusal "$wanted" gen gemm --model . --json "${options[@]}"
    done <<'MODELS'
mixtral||--tokens 1 --ep 3|try --ep 2
mixtral||--tokens 1 --ep 0|--ep
mixtral||--tokens 1 --groups 4|use --ep
mixtral||--tokens 2000000000|at most 1073741823 tokens
mixtral|"num_experts_per_tok": 9|--tokens 1|num_experts_per_tok must be from 1
mixtral|"num_local_experts": 2048|--tokens 1|try --ep 2
mixtral|"num_local_experts": 2147482624|--tokens 1|try --ep 2097151
deepseek_v4|"o_groups": 2048|--tokens 1|o_groups gives a GPU 2048 groups
llama||--tokens 1 --ep 2|no routed experts
deepseek_v2||--tokens 1|num_experts_per_tok must be from 1
deepseek_v3|"kv_lora_rank": null|--tokens 1|kv_lora_rank is not a number above 0
deepseek_v3|"v_head_dim": 2147483647|--tokens 1|give kv_b_proj a dimension
deepseek_v32|"q_lora_rank": null|--tokens 1|an indexer needs a q_lora_rank
qwen3_next|"layer_types": ["full_attention"]|--tokens 1|an entry for each of the 48 layers
MODELS
}

run_tests
