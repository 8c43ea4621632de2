/* The weights that are not quantized by default, known by the names that models give them. */
#include <fnmatch.h>
#include <string.h>

#include "gen/core/base.h"

/* Tables that are looked up rather than multiplied, and the small layers whose errors cost most.
 * A glob is tried, in any letter case, on the whole name and, unless it begins with ^, on what
 * follows each dot. */
static const struct {
    const char *glob, *role;
} roles[] = {
    {"*lm_head*", "lm_head"},
    {"^output.weight", "lm_head"},
    {"^proj_out.weight", "lm_head"},
    {"^decoder.weight", "lm_head"},
    {"head.weight", "lm_head"},
    {"embed_out.weight", "lm_head"},
    {"lm_loss.weight", "lm_head"},
    {"output_layer.weight", "lm_head"},
    {"output_projection.weight", "lm_head"},
    {"pred_layer.proj.weight", "lm_head"},
    {"*predictions.decoder.*", "lm_head"},
    {"vocab_projector.weight", "lm_head"},
    {"classifier.weight", "head"},
    {"classifier.dense.weight", "head"},
    {"classifier.out_proj.weight", "head"},
    {"classification_head.*.weight", "head"},
    {"pre_classifier.weight", "head"},
    {"logits_proj.weight", "head"},
    {"seq_relationship.weight", "head"},
    {"qa_outputs.weight", "head"},
    {"score.weight", "head"},
    {"*embed*", "embedding"},
    {"emb.*", "embedding"},
    {"*_emb.*", "embedding"},
    {"w[tp]e.*", "embedding"},
    {"*_token.weight", "embedding"},
    {"*_tokens.weight", "embedding"},
    {"audio.encoder.weight", "embedding"},
    {"codebook.weight", "embedding"},
    {"queries_features.weight", "embedding"},
    {"query_feat.weight", "embedding"},
    {"reference_points.weight", "embedding"},
    {"relative_attention_bias.*", "embedding"},
    {"relative_position_bias_table", "embedding"},
    {"shared.weight", "embedding"},
    {"transformer.w.weight", "embedding"},
    {"gate.weight", "router"},
    {"gate.wg.*", "router"},
    {"shared_expert_gate.*", "router"},
    {"*router*", "router"},
    {"*norm.weight", "norm"},
    {"lora_[ab].*", "adapter"},
};

static bool matches(const char *glob, const char *name) {
    if (*glob == '^')
        return fnmatch(glob + 1, name, FNM_CASEFOLD) == 0;
    for (const char *tail = name; tail; tail = strchr(tail, '.'), tail = tail ? tail + 1 : NULL)
        if (fnmatch(glob, tail, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

const char *gemmill_weight_role(const char *name) {
    for (size_t i = 0; name && i < GM_COUNT(roles); i++)
        if (matches(roles[i].glob, name))
            return roles[i].role;
    return NULL;
}
