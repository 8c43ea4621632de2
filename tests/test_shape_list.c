#include "tests/support/test.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/input/shape_list.h"
#include "gen/core/file.h"

static const char path[] = "shapes.csv";

static const char *file_of_bytes(const void *bytes, size_t size) {
    assert_int_equal(gm_replace_file(path, bytes, size), 0);
    return path;
}

static const char *file_of(const char *text) {
    return file_of_bytes(text, strlen(text));
}

/* "name=MxNxK", or the shape alone. */
static gm_label item_text(const gm_named_shape *item) {
    gm_label label = {""};
    if (item->name)
        gm_append(label.text, sizeof label.text, "%s=", item->name);
    gm_append(label.text, sizeof label.text, "%s", gm_shape_text(&item->shape).text);
    return label;
}

static void assert_reads(const char *file, const char *expected) {
    gm_shape_list list = {0};
    gemmill_error error;
    if (gm_shape_list_add_file(&list, file, &error) != GEMMILL_OK)
        fail_msg("wanted %s, got: %s", expected, error.message);
    char found[1024] = "";
    for (size_t i = 0; i < list.count; i++)
        gm_append_item(found, sizeof found, item_text(&list.items[i]).text);
    gm_shape_list_free(&list);
    assert_string_equal(found, expected);
}

/* `expected` is how the message goes on after the file's name. */
static void assert_refuses(const char *file, const char *expected) {
    gm_shape_list list = {0};
    gemmill_error error = {0};
    const gemmill_status status = gm_shape_list_add_file(&list, file, &error);
    gm_shape_list_free(&list);
    char start[sizeof error.message] = "";
    gm_append(start, sizeof start, "%s%s", file, expected);
    error.message[strlen(start)] = '\0';
    assert_string_equal(error.message, start);
    assert_int_equal(status, GEMMILL_INVALID);
    assert_int_equal(gm_shape_list_add_file(&list, file, NULL), GEMMILL_INVALID);
    gm_shape_list_free(&list);
}

TEST(presets_have_their_shapes) {
    static const struct {
        const char *name;
        size_t count;
        const char *first, *last;
    } cases[] = {
        {"decode", 19, "tritonbench=1x2304x2048", "deepseek-v3-out=64x7168x16384"},
        {"prefill", 12, "tritonbench=2048x8192x2048", "deepseek-v3-down=2048x7168x2048"},
        {"ragged", 7, "ragged=200x5008x4112", "ragged=8352x1536x4096"},
        {"serving", 72, "qkv_proj=1x6144x4096", "down_proj=8192x4096x14336"},
        {"moe", 40, "qwen3-30b-a3b-gate-up=8x1536x2048", "gpt-oss-20b-down=32768x2880x2880"},
        {"llama", 4, "llama=16384x1280x8192", "llama=16384x8192x3584"},
        {"pow2", 5, "pow2=1024x1024x1024", "pow2=16384x16384x16384"},
        {"sweep", 512, "sweep=256x256x256", "sweep=32768x32768x32768"},
        {"llama3-8b-a", 6, "llama3-8b-a=13312x4096x16384", "llama3-8b-a=16384x4096x2816"},
        {"llama3-8b-w", 9, "llama3-8b-w=11008x16x4096", "llama3-8b-w=4096x8192x11008"},
        {"vit-mlp", 4, "vit-mlp=50432x768x3072", "vit-mlp=65792x5120x1280"},
        {"nvidia-fixed-k", 18, "nvidia-fixed-k=3072x3072x10240",
         "nvidia-fixed-k=20480x20480x10240"},
        {"nvidia-fixed-mn", 15, "nvidia-fixed-mn=10240x10240x2560",
         "nvidia-fixed-mn=10240x10240x20480"},
    };
    for (size_t i = 0; i < GM_COUNT(cases); i++) {
        gm_shape_list list = {0};
        assert_int_equal(gm_shape_list_add_preset(&list, cases[i].name, NULL), GEMMILL_OK);
        assert_int_equal(list.count, cases[i].count);
        assert_string_equal(item_text(&list.items[0]).text, cases[i].first);
        assert_string_equal(item_text(&list.items[list.count - 1]).text, cases[i].last);
        for (size_t a = 0; a < list.count; a++)
            for (size_t b = 0; b < a; b++)
                assert_string_not_equal(item_text(&list.items[a]).text,
                                        item_text(&list.items[b]).text);
        gm_shape_list_free(&list);
    }
}

TEST(an_unknown_preset_lists_the_known) {
    gm_shape_list list = {0};
    gemmill_error error;
    assert_int_equal(gm_shape_list_add_preset(&list, "decod", &error), GEMMILL_INVALID);
    assert_non_null(strstr(error.message, "unknown preset 'decod'; known: decode, prefill, "));
    assert_non_null(strstr(error.message, "nvidia-fixed-mn"));
}

TEST(layouts_give_the_clean_result) {
    static const char *const files[] = {
        "name,m,n,k\nup,16,384,128\nout,1..64,8,0\n",
        "K,Name,N,M\n128,up,384,16\n0,out,8,1..64",
        "name;m;n;k\r\nup;16;384;128\r\nout;1..64;8;0\r\n",
        "name\tm\tn\tk\rup\t16\t384\t128\rout\t1..64\t8\t0\r",
        "name   m      n    k\nup     16     384  128 # a b\n  out  1..64  8    0\n",
        "\uFEFFsep=|\nname|m|n|k\nup|16|384|128\nout|1..64|8|0\n",
        "Llama 3 shape list,,,\n2024-05-01\n\nname,m,n,k\n,,,\nup,16,384,128\n \nout,1..64,8,0\n",
        "Shape\n\"name\", \"m\", \"n\", \"k\"\n\"up\", 16 , 384,\"128\"\nout,1 .. 64,8,0\n",
        ",name,m,n,k,\"time\n(us)\"\n0,up,16,384,128,\"a,\nb\"\n1,out,1..64,8,0,5\" disk\n",
        "name,m,n,k\nup,16,384,128,\nout,1..64,8,0,,\n",
        "name,m,n,k,\nup,16,384,128,a note\nout,1..64,8,0,\n",
        "name,shape\nup,16x384x128\nout,1..64 \u00D7 8 \u00D7 0\n",
        "name,m,n,k\nup,16,384,128\n\uFEFFk;n;m;name\n0;8;1..64;out\n",
        "#sizes\nname,m,n,k\n# old,1,2,3\nup,16,384,128 # hot, really\n#end\nout,1..64,8,0\n",
        "# name,m,n,k\nup,16,384,128\nout,1..64,8,0\n",
        "#,name,m,n,k\n1,up,16,384,128\n2,out,1..64,8,0\n",
        "name,m,n,k,config,us\nup,16,384,128,\"tile=64x8,split=2\",3.5\nout,1..64,8,0,,\n",
    };
    for (size_t i = 0; i < GM_COUNT(files); i++)
        assert_reads(file_of(files[i]), "up=16x384x128, out=1..64x8x0");
}

TEST(names_are_optional) {
    static const char *const files[] = {
        "1x2x3\n4..5X6X7",
        "# m, n, k\n 1 x 2 x 3 # first\n\n#8x8x8\n4..5*6*7\n",
        "MxNxK\n1x2x3\n4..5x6x7\n",
        "m,n,k,name\n1,2,3\n#8,8,8\n4..5,6,7,\n",
    };
    for (size_t i = 0; i < GM_COUNT(files); i++)
        assert_reads(file_of(files[i]), "1x2x3, 4..5x6x7");
}

TEST(numbers_have_many_spellings) {
    static const char *const spellings[] = {
        "4096.0",   "4096.000",    "4096,00",   "4,096",
        "4,096.00", "4.096,00",    "4 096",     "4\u202F096",
        "4'096",    "4_096",       "+4096",     "'4096",
        "04096",    "\u00A04096 ", "4.096E+03", "4.096000000000000000e+03",
    };
    for (size_t i = 0; i < GM_COUNT(spellings); i++) {
        char text[128] = "";
        gm_append(text, sizeof text, "m,n,k\n\"%s\",1,\"2,147,483,647\"\n", spellings[i]);
        assert_reads(file_of(text), "4096x1x2147483647");
    }
}

TEST(names_stay_text) {
    assert_reads(file_of("name,m,n,k\n\"#1, \"\"Q\"\"\",1,2,3\n'=A1,1,2,3\nup #2,1,2,3\n"),
                 "#1, \"Q\"=1x2x3, =A1=1x2x3, up #2=1x2x3");
}

/* Detectors that go by statistics take each of these for another code page. */
TEST(one_accent_is_enough) {
    assert_reads(file_of("name,m,n,k\ncaf\u00E9,1,2,3\n"), "caf\u00E9=1x2x3");
    assert_reads(file_of("name,m,n,k\nt\xEAte,1,2,3\n"), "t\u00EAte=1x2x3");
    assert_reads(file_of("m,n,k,name\n1,2,3,caf\xE9"), "caf\u00E9=1x2x3");
    assert_reads(file_of("name,shape\n\x80,4\x92"
                         "096\xD7"
                         "2x3\n"),
                 "\u20AC=4096x2x3");
}

TEST(an_accent_may_come_late) {
    gm_text text = {0};
    gm_text_printf(&text, "#%*s\n1\u00D72x3\n", 2 << 20, "");
    assert_reads(file_of(text.data), "1x2x3");
    gm_text_free(&text);
}

static void assert_reads_wide(size_t unit_size, bool big_endian, bool marked) {
    static const uint16_t characters[] = u"\uFEFFname\tm\tn\tk\r\n\u5C42\t1\t2\t3\r\n";
    unsigned char bytes[4 * GM_COUNT(characters)];
    size_t size = 0;
    for (const uint16_t *character = characters + !marked; *character; character++)
        for (size_t i = 0; i < unit_size; i++)
            bytes[size++] =
                (unsigned char)((uint32_t)*character >> 8 * (big_endian ? unit_size - 1 - i : i));
    assert_reads(file_of_bytes(bytes, size), "\u5C42=1x2x3");
}

TEST(wide_encodings_are_read) {
    for (int form = 0; form < 4; form++)
        assert_reads_wide(form & 1 ? 4 : 2, form & 2, true);
    assert_reads_wide(2, false, false);
}

TEST(doubts_name_the_line_and_the_cause) {
    static const char *const cases[][2] = {
        {"m,n,k\r\n\r\n1,2.5,3\r\n", ", line 3: n=2.5: expected a whole number"},
        {"m,n,k,x\n1,2,3,\"a\nb\"\n-1,2,3\n", ", line 4: m=-1: expected a whole number"},
        {"m,n,k\n1,\"40,96\",3\n", ", line 2: n=40,96: expected a whole number"},
        {"m,n,k\n1,#REF!,3\n", ", line 2: n=#ref!: expected a whole number"},
        {"m,n,k\n1,,3\n", ", line 2: n is empty"},
        {"m,n,k\n1;2;3\n", ", line 2: m=1;2;3: expected a whole number"},
        {"m,n,k\n1,2\n", ", line 2: the row ends at '2', before column k"},
        {"m,n,k\n4.096,2,3\n", ", line 2: m=4.096: this could be more than one number"},
        {"m;n;k\n4,000;2;3\n", ", line 2: m=4,000: this could be more than one number"},
        {"m,n,k\n4.10E+03,2,3\n", ", line 2: m=4.10e+03: this could be more than one number"},
        {"m,n,k\n16,384,2,3\n", ", line 2: '16,384' could be one number or two"},
        {"m,n,k,note\n16,384,2,3,\n", ", line 2: '16,384' could be one number or two"},
        {"m,n,k,note\n4,096,2,3\n", ", line 2: '4,096' could be one number or two"},
        {"m,n,k,note\n1..4,096,2,3\n", ", line 2: '1..4,096' could be one number or two"},
        {"m,n,k,note\n1..8,192,2,3,\n", ", line 2: '1..8,192' could be one number or two"},
        {"m,n,k,note\n1,024..9000,2,3\n", ", line 2: '1,024..9000' could be one number or two"},
        {"shape,note\n2x3x4,096\n", ", line 2: '2x3x4,096' could be one number or two"},
        {"m,n,k\n1,2,3,4\n", ", line 2: '4' is in cell 4, but the header has 3"},
        {"m,n,k\n9..1,2,3\n", ", line 2: m=9..1: a range goes upwards"},
        {"m,n,k\n1,2,2147483648\n", ", line 2: k=2147483648: a dimension is at most 2147483647"},
        {"1x2x99999999999999999999\n", ", line 1: k=99999999999999999999: a dimension is at most"},
        {"name,m,n\nup,1,2\n", ", line 1: the header has no column named 'k'"},
        {"m,n,k,M\n1,2,3,4\n", ", line 1: the header has two columns named 'm'"},
        {"1,2,3\nm,n,k\n4,5,6\n", ", line 1: '1,2,3' has no header above it"},
        {"up,1x2x3\n", ", line 1: 'up,1x2x3' has no header above it"},
        {"1x2\n1x2x3\n", ", line 1: '1x2' is not MxNxK"},
        {"1x2x3\n1x2\n", ", line 2: '1x2' is not MxNxK"},
        {"MxKxN\n1x2x3\n", ", line 1: 'MxKxN' is not MxNxK"},
        {"shape\n1x2\n", ", line 2: '1x2' is not a shape"},
        {"name,m,n,k\n#1,1,2,3\n", ", line 2: '#1,1,2,3' could be a comment or a row"},
        {"m,n,k\n####,2,3\n", ", line 2: '####,2,3' could be a comment or a row"},
        {"name,m,n,k\n\"a,1,2,3\n\"b\",4,5,6\n", ", line 2: '\"a,1,2,3' has a quote that is not"},
        {"m,n,k,name\n1,2,3,\"a\n4,5,6,b\n", ", line 2: '1,2,3,\"a' has a quote that is not"},
        {"name,m,n,k\na,1,2,3\nb,1,2,3\nTotal,2,4,6\n", ", line 4: 'Total' looks like a summary"},
        {"name,m,n,k\na,1,2,3\nshape,1,2.5,3\n", ", line 3: n=2.5: expected a whole number"},
        {"", ": there are no shapes in it"},
        {"m,n,k\n# none\n", ": there are no shapes in it"},
    };
    for (size_t i = 0; i < GM_COUNT(cases); i++)
        assert_refuses(file_of(cases[i][0]), cases[i][1]);
}

static void assert_takes_for_title(const char *line, bool is_title) {
    char text[256] = "";
    gm_append(text, sizeof text, "%s\nm,n,k\n1,2,3\n", line);
    char message[256] = "";
    gm_append(message, sizeof message, ", line 1: '%s' has no header above it", line);
    if (is_title)
        assert_reads(file_of(text), "1x2x3");
    else
        assert_refuses(file_of(text), message);
}

TEST(a_shape_is_never_taken_for_a_title) {
    static const char *const shapes[] = {
        "16x64x32 qkv",        "qkv 16x64x32",    "qkv:16X64X32",     "qkv 16 \u00D7 64 \u00D7 32",
        "qkv 16 64 32",        "16 64 32 qkv",    "qkv (16, 64, 32)", "m=16 n=64 k=32",
        "M: 16, N: 64, K: 32", "1..16*64*32 qkv", "16;4.096;4.096",   "16,qkv,64,32",
        "1x2x99999999999 up",
    };
    static const char *const titles[] = {
        "Llama 3 70B on 8 x H100",
        "Exported 2024-05-01 10:30:15",
        "Page 1 of 2, run 3",
        "Mixtral 8x7B, tp 2, 1/2/24",
        "GPUs,8",
    };
    for (size_t i = 0; i < GM_COUNT(shapes); i++)
        assert_takes_for_title(shapes[i], false);
    for (size_t i = 0; i < GM_COUNT(titles); i++)
        assert_takes_for_title(titles[i], true);
}

TEST(a_long_cell_is_not_cut_to_a_number) {
    char text[512] = "";
    gm_append(text, sizeof text, "m,n,k\n1,2,%0300d\n", 7);
    assert_refuses(file_of(text), ", line 2: k=000");
}

TEST(unreadable_files_say_why) {
    assert_refuses(file_of_bytes("PK\3\4\0\0", 6), ": this is not a text file");
    assert_refuses(file_of_bytes("1x2x3\0\n\n", 8), ": this is not a text file");
    assert_refuses(file_of("1x2x3 # \x81\n"), ": this is not a text file in a known encoding");
    assert_int_equal(unlink(path), 0);
    assert_refuses(path, ": No such file or directory");
    assert_refuses(".", ": Is a directory");
}

TEST(a_million_shapes_is_the_limit) {
    gm_text text = {0};
    for (int i = 0; i <= GM_MAX_SHAPES; i++)
        gm_text_add(&text, "1x2x3\n", strlen("1x2x3\n"));
    assert_refuses(file_of(text.data), ", line 1000001: a list holds at most 1000000 shapes");
    gm_text_free(&text);
}

static int pipe_of(const char *text) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(gm_write_descriptor(ends[1], text, strlen(text)), 0);
    close(ends[1]);
    return ends[0];
}

TEST(pipes_are_read) {
    const int named = pipe_of("1x2x3\n");
    char name[32] = "";
    gm_append(name, sizeof name, "/dev/fd/%d", named);
    assert_reads(name, "1x2x3");
    close(named);
    assert_int_equal(dup2(pipe_of("4x5x6\n"), STDIN_FILENO), STDIN_FILENO);
    assert_reads("-", "4x5x6");
}

TEST(files_append_to_a_list) {
    gm_shape_list list = {0};
    assert_int_equal(gm_shape_list_add_preset(&list, "pow2", NULL), GEMMILL_OK);
    assert_int_equal(gm_shape_list_add_file(&list, file_of("Title\nm,n,k\n1,2,3"), NULL),
                     GEMMILL_OK);
    assert_int_equal(gm_shape_list_add_file(&list, file_of("m,n,k"), NULL), GEMMILL_INVALID);
    assert_int_equal(list.count, 6);
    assert_string_equal(item_text(&list.items[5]).text, "1x2x3");
    gm_shape_list_free(&list);
}

TEST(a_shape_may_be_named_mean) {
    assert_reads(file_of("name,m,n,k\nmean,1,2,3\nsum,4,5,6\n"), "mean=1x2x3, sum=4x5x6");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shape_may_be_named_mean),
        cmocka_unit_test(presets_have_their_shapes),
        cmocka_unit_test(an_unknown_preset_lists_the_known),
        cmocka_unit_test(layouts_give_the_clean_result),
        cmocka_unit_test(names_are_optional),
        cmocka_unit_test(numbers_have_many_spellings),
        cmocka_unit_test(names_stay_text),
        cmocka_unit_test(one_accent_is_enough),
        cmocka_unit_test(an_accent_may_come_late),
        cmocka_unit_test(wide_encodings_are_read),
        cmocka_unit_test(doubts_name_the_line_and_the_cause),
        cmocka_unit_test(a_shape_is_never_taken_for_a_title),
        cmocka_unit_test(a_long_cell_is_not_cut_to_a_number),
        cmocka_unit_test(unreadable_files_say_why),
        cmocka_unit_test(a_million_shapes_is_the_limit),
        cmocka_unit_test(pipes_are_read),
        cmocka_unit_test(files_append_to_a_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
