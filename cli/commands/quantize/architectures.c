#include "cli/commands/quantize/architectures.h"

#include <string.h>

#include "cli/commands/quantize/io.h"

/* These are facts of transformers 5.17, and tests/python/torch_layer/test_architectures.py checks
 * them against it. Each list has model types between spaces. */
static const char *const types_with[GM_TRAITS] = {
    [GM_NOT_LINEAR] =
        " btlm clvp decision_transformer gpt-sw3 gpt2 ibert imagegpt jais openai-gpt ",
    [GM_RESHAPES] =
        " d_fine deimv2 ernie4_5_vl_moe granite_speech5_ctc hrm_text hy_v4 inkling_mm_model "
        "jina_embeddings_v3 kimi_k25 llama4_text llama4 minimax_m3_vl nomic_bert "
        "pp_doclayout_v3 qianfan_ocr radio rf_detr rt_detr_v2 sapiens2 step3p7 tipsv2 "
        "tipsv2_text_model tipsv2_vision_model zamba zamba2 ",
    [GM_RENAMES_LAYERS] =
        " altclip audio-spectrogram-transformer axk2 beit cohere_asr conditional_detr "
        "cosmos3_edge cosmos3_omni deepseek_ocr2 deepseek_v4 deformable_detr deit detr "
        "dinov3_convnext dinov3_vit gemma4_unified glm5_next hunyuan_vl hy_v3 ijepa kimi_linear "
        "laguna lw_detr maskformer nemotron_h pi0 pixio pp_doclayout_v2 rt_detr segformer swin "
        "t5gemma2 timesfm2_5 vit vit_mae vit_msn vivit ",
    [GM_STACKS_EXPERTS] =
        " afmoe axk1 axk2 cohere2_moe deepseek_ocr2 deepseek_v2 deepseek_v3 deepseek_v32 dots1 "
        "ernie4_5_moe exaone_moe flex_olmo glm4_moe glm4_moe_lite glm4v_moe glm5_next "
        "glm_moe_dsa hunyuan_v1_moe hy_v3 jamba kimi_k25 laguna longcat_flash mellum "
        "mimo_v2_flash olmoe qwen2_moe qwen3_5_moe_text qwen3_moe qwen3_next qwen3_omni_moe "
        "qwen3_omni_moe_thinker qwen4_exp_text solar_open ",
    [GM_STACKS_W1_W3_W2] =
        " deepseek_v4 kimi_linear lfm2_moe minimax minimax_m2 minimax_m3_vl mixtral phimoe ",
    [GM_INTERLEAVES_GATES] = " gpt_oss ",
};

static const struct {
    const char *types, *pattern;
} unlisted[] = {
    {" bark blip-2 instructblip instructblipvideo kosmos-2 kosmos-2.5 shieldgemma2 speecht5 "
     "t5gemma t5gemma2 ",
     "re:.*lm_head"},
    {" biogpt trocr ", "re:.*output_projection$"},
    {" canary moonshine moonshine_streaming whisper ", "re:proj_out$"},
    {" gpt_neox_japanese ", "re:embed_out$"},
    {" neomme ", "re:unembedding_projection$"},
    {" phimoe ", "re:.*\\.router$"},
};

static const char *find_type(const json_t *config, const char *list) {
    const char *type = json_string_value(json_object_get(config, "model_type"));
    for (const char *at = list; type && *type && (at = strstr(at + 1, type));)
        if (at[-1] == ' ' && at[strlen(type)] == ' ')
            return type;
    const char *key;
    json_t *nested;
    json_object_foreach((json_t *)config, key, nested) {
        if ((type = find_type(nested, list)))
            return type;
    }
    return NULL;
}

const char *gm_type_with(const json_t *config, gm_trait trait) {
    return find_type(config, types_with[trait]);
}

bool gm_may_rename(const json_t *config) {
    /* A model of several parts, such as a vision tower and a language model. */
    const char *key;
    json_t *nested;
    json_object_foreach((json_t *)config, key, nested) {
        if (json_object_get(nested, "model_type") || gm_ends_with(key, "vision_config"))
            return true;
    }
    return gm_type_with(config, GM_RENAMES_LAYERS) != NULL;
}

const char *gm_unlisted_layers(const json_t *config) {
    for (size_t i = 0; i < GM_COUNT(unlisted); i++)
        if (find_type(config, unlisted[i].types))
            return unlisted[i].pattern;
    return NULL;
}
