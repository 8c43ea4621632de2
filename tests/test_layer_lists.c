/* The expert layers that a model, a file or the preset gives the operation moe. */
#include "tests/support/test.h"

#include <string.h>

#include "cli/request.h"
#include "gen/core/file.h"

static void write_input(const char *text) {
    assert_int_equal(gm_replace_file("input", text, strlen(text)), 0);
}

/* The text of the last problem that the options give, or else the message that refuses them. */
static gm_long_label last_problem(const char *options) {
    gm_label line = {""};
    gm_append(line.text, sizeof line.text, "gemmill moe --gpu h100 %s", options);
    char *words[32];
    int count = 0;
    for (char *rest = line.text; rest;)
        words[count++] = strsep(&rest, " ");
    const gm_command command = {.name = "gen", .summary = "", .takes = GM_TAKES_PROBLEM};
    gm_request request;
    gm_problem problem;
    gemmill_error error = {0};
    gm_long_label text = {""};
    if (gm_request_parse(&command, count, words, &request, &error) == GEMMILL_OK) {
        const gm_named_shape *item = &request.shapes.items[request.shapes.count - 1];
        assert_ok(gm_request_item_problem(&request, item, &item->shape, &problem, &test_error));
        text = gm_problem_text(&problem);
    }
    gm_request_free(&request);
    gm_append(text.text, sizeof text.text, "%s", error.message);
    return text;
}

static void assert_same(const char *options, const char *spelled_out) {
    const gm_long_label expected = last_problem(spelled_out);
    assert_contains(expected.text, "op=moe,");
    assert_string_equal(last_problem(options).text, expected.text);
}

TEST(a_layer_has_the_keys_of_its_family) {
    static const char *const cases[][2] = {
        {"{\"model_type\": \"mixtral\"}", "16x4096x14336 --experts 8 --top-k 2"},
        {"{\"model_type\": \"mixtral\", \"hidden_act\": \"gelu\"}",
         "16x4096x14336 --experts 8 --top-k 2 --activation geglu"},
        {"{\"model_type\": \"llama4\"}", "16x5120x8192 --experts 16 --top-k 1 --weight-input"},
        {"{\"model_type\": \"gpt_oss\"}",
         "16x2880x2880 --experts 128 --top-k 4 --activation swiglu-clamped --interleaved --bias"},
        {"{\"model_type\": \"deepseek_v4\", \"swiglu_limit\": 2.5}",
         "16x4096x2048 --experts 256 --top-k 6 --activation swiglu-clamped --swiglu-limit 2.5 "
         "--swiglu-alpha 1 --swiglu-beta 0"},
    };
    for (size_t i = 0; i < GM_COUNT(cases); i++) {
        write_input(cases[i][0]);
        assert_same("--model input --tokens 16", cases[i][1]);
    }
}

TEST(options_divide_a_layer_and_override_its_family) {
    write_input("{\"model_type\": \"deepseek_v4\"}");
    assert_same("--model input --tokens 1..9 --ep 64 --tp 2 --activation swiglu",
                "1..9x4096x1024 --experts 4 --top-k 6");
    assert_same("--model input --tokens 1 --swiglu-limit 3",
                "1x4096x2048 --experts 256 --top-k 6 --activation swiglu-clamped --swiglu-limit 3 "
                "--swiglu-alpha 1 --swiglu-beta 0");
}

TEST(a_row_has_its_own_experts_or_else_those_of_the_options) {
    static const char *const cases[][2] = {
        {"tokens,hidden,width,experts,top_k\n4,256,384,4,3\n", "--shapes input"},
        {"T;H;I;E;K\n16;256;128;8;2\n4;256;384;4;-\n", "--shapes input --top-k 3"},
        {"Top-k,Tokens,Hidden size,I,Num experts\n,4,256,384,4.0\n", "--shapes input --top-k 3"},
        {"shape topk experts\n16x256x128 2 8\n4x256x384 3\n", "--shapes input --experts 4"},
        {"4x256x384\n", "--shapes input --top-k 3 --experts 4"},
    };
    for (size_t i = 0; i < GM_COUNT(cases); i++) {
        write_input(cases[i][0]);
        assert_same(cases[i][1], "4x256x384 --experts 4 --top-k 3");
    }
    assert_same("--preset moe --shard 12/20", "16x4096x14336 --experts 8 --top-k 2");
}

TEST(what_gives_no_layer_is_refused) {
    static const char *const cases[][3] = {
        {"{\"model_type\": \"llama\"}", "--model input --tokens 1", "no routed experts"},
        {"{\"model_type\": \"mixtral\", \"hidden_act\": \"tanh\"}", "--model input --tokens 1",
         "unknown hidden_act 'tanh'"},
        {"{\"model_type\": \"deepseek_v4\", \"swiglu_limit\": null}", "--model input --tokens 1",
         "swiglu_limit is not a number"},
        {"", "--model input --tokens 1 --experts 2", "use --ep"},
        {"m,n,k\n1,2,3\n", "--shapes input", "such as tokens,hidden,width"},
        {"t,h,i,e\n1,256,128,8\n", "--shapes input", "add top-k"},
        {"", "--preset moe --top-k 2", "has its own --top-k"},
        {"", "--preset decode", "try --preset moe"},
    };
    for (size_t i = 0; i < GM_COUNT(cases); i++) {
        write_input(cases[i][0]);
        assert_contains(last_problem(cases[i][1]).text, cases[i][2]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_layer_has_the_keys_of_its_family),
        cmocka_unit_test(options_divide_a_layer_and_override_its_family),
        cmocka_unit_test(a_row_has_its_own_experts_or_else_those_of_the_options),
        cmocka_unit_test(what_gives_no_layer_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
