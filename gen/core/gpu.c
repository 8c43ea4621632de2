#include "gen/core/gpu.h"

#include <string.h>

#include "gen/core/parse.h"
#include "gen/core/text.h"

/* A capability's first row is its usual GPU. A cubin also runs on later minor versions, so those
 * that add no instruction of use to us take an earlier one's kernels. */
static const struct row {
    const char *name, *capability, *arch;
    const char *model; /* words of the name that the driver reports. The last match counts */
    int sms, l2_mib, l3_mib, shared_kib;
    double bf16_tflops, byte_tflops, fp4_tflops, terabytes_per_second;
} gpus[] = {
    {"h100", "sm_90", "sm_90a", "H100", 132, 50, 0, 227, 989, 1979, 0, 3.35},
    {"h100-pcie", "sm_90", "sm_90a", "H100 PCIe", 114, 50, 0, 227, 756, 1513, 0, 2.0},
    {"h100-nvl", "sm_90", "sm_90a", "H100 NVL", 132, 50, 0, 227, 835, 1671, 0, 3.9},
    {"h20", "sm_90", "sm_90a", "H20", 78, 60, 0, 227, 148, 296, 0, 4.0},
    {"h200", "sm_90", "sm_90a", "H200", 132, 60, 0, 227, 989, 1979, 0, 4.8},
    {"gh200", "sm_90", "sm_90a", "GH200", 132, 60, 0, 227, 989, 1979, 0, 4.0},
    {"a100", "sm_80", "sm_80", "A100", 108, 40, 0, 163, 312, 624, 0, 2.039},
    {"a10", "sm_86", "sm_80", "A10", 72, 6, 0, 99, 125, 250, 0, 0.6},
    {"orin", "sm_87", "sm_80", "Orin", 16, 4, 0, 163, 42.5, 85, 0, 0.2048},
    {"l40s", "sm_89", "sm_89", "L40S", 142, 96, 0, 99, 362, 733, 0, 0.864},
    {"b200", "sm_100", "sm_100", "B200", 148, 126, 0, 227, 2250, 4500, 9000, 7.67232},
    {"b300", "sm_103", "sm_100", "B300", 148, 126, 0, 227, 2250, 4500, 13500, 7.67232},
    {"rtx5090", "sm_120", "sm_120", "RTX 5090", 170, 96, 0, 99, 209.5, 419, 1676, 1.792},
    {"gb10", "sm_121", "sm_120", "GB10", 48, 24, 0, 99, 125, 250, 500, 0.273},
    {"mi300x", "gfx942", "gfx942", "MI300X", 304, 32, 256, 64, 1307, 2614, 0, 5.3},
};

/* Every `arch` above has a row. */
static const gm_architecture architectures[] = {
    {"sm_80", true, false, false, GM_CLASS_NONE, 32, 256, 1, 1024, 0, 1},
    {"sm_89", true, false, false, GM_CLASS_FP8, 32, 256, 1, 1024, 0, 1},
    {"sm_90a", true, true, true, GM_CLASS_FP8, 32, 256, 1, 1024, 0, 0.62},
    {"sm_100", true, true, true, GM_CLASS_FP8, 32, 256, 1, 1024, 16, 0.25},
    {"sm_120", true, false, true, GM_CLASS_FP8, 32, 256, 1, 1024, 0, 1},
    {"gfx942", false, false, false, GM_CLASS_FNUZ, 64, 448, 8, 0, 0, 1},
};

const gm_architecture *gm_gpu_architecture(const gm_gpu *gpu) {
    size_t i = 0;
    while (i + 1 < GM_COUNT(architectures) && strcmp(architectures[i].name, gpu->arch) != 0)
        i++;
    return &architectures[i];
}

gemmill_status gm_gpu_accepts(const gm_gpu *gpu, const gm_format *format, gemmill_error *error) {
    const gm_class class = format->element->class;
    const gm_class native = gm_gpu_architecture(gpu)->fp8;
    if ((class != GM_CLASS_FP8 && class != GM_CLASS_FNUZ) || class == native)
        return GEMMILL_OK;
    if (native == GM_CLASS_NONE)
        return gm_invalid(
            error,
            "the %s (%s) has no FP8 instructions, so it cannot take %s; use int8-row or bf16",
            gpu->name, gpu->arch, format->name);
    /* An FP8 format's name is that of its e4m3 sibling, and then its element's suffix. */
    const bool e4m3 = format->element == &gm_elements[GM_E4M3];
    const int stem =
        (int)(e4m3 ? strlen(format->name) : (size_t)(strrchr(format->name, '-') - format->name));
    if (class == GM_CLASS_FNUZ)
        return gm_invalid(error, "%s is AMD's FP8, which the %s (%s) does not multiply; use %.*s",
                          format->name, gpu->name, gpu->arch, stem, format->name);
    return gm_invalid(
        error, "the %s (%s) multiplies FP8 as e4m3fnuz, so it cannot take %s; use %.*s-fnuz. %s",
        gpu->name, gpu->arch, format->name, stem, format->name,
        e4m3 ? "To convert e4m3 codes, change 0x80 to 0, then 0x7F and 0xFF to 0x80, and double "
               "the scale"
             : "There is no exact conversion from e5m2: quantize again, or use bf16");
}

static gm_gpu gpu_of(const struct row *row) {
    gm_gpu gpu = {.nearest = row->name,
                  .capability = row->capability,
                  .arch = row->arch,
                  .listed = true,
                  .sms = row->sms,
                  .l2_mib = row->l2_mib,
                  .l3_mib = row->l3_mib,
                  .shared_kib = row->shared_kib,
                  .bf16_tflops = row->bf16_tflops,
                  .byte_tflops = row->byte_tflops,
                  .fp4_tflops = row->fp4_tflops,
                  .terabytes_per_second = row->terabytes_per_second,
                  .nominal_terabytes_per_second = row->terabytes_per_second,
                  .nominal_l2_mib = row->l2_mib,
                  .max_cluster = GM_MAX_CLUSTER};
    gm_append(gpu.name, sizeof gpu.name, "%s", row->name);
    return gpu;
}

bool gm_gpu_listed(size_t index, gm_gpu *gpu) {
    if (index < GM_COUNT(gpus))
        *gpu = gpu_of(&gpus[index]);
    return index < GM_COUNT(gpus);
}

gemmill_status gm_gpu_find(const char *name, gm_gpu *gpu, gemmill_error *error) {
    int index;
    GM_TRY(GM_PARSE_CHOICE("GPU", name, gpus, &index, error));
    *gpu = gpu_of(&gpus[index]);
    return GEMMILL_OK;
}

gemmill_status gm_gpu_for_arch(const char *arch, gm_gpu *gpu, gemmill_error *error) {
    char known[sizeof error->message] = "";
    for (const struct row *row = gpus; row < gpus + GM_COUNT(gpus); row++) {
        if (strcmp(row->capability, arch) == 0 || strcmp(row->arch, arch) == 0) {
            *gpu = gpu_of(row);
            return GEMMILL_OK;
        }
        const char *spelling = strstr(row->arch, row->capability) ? row->arch : row->capability;
        if (!strstr(known, spelling))
            gm_append_item(known, sizeof known, spelling);
    }
    return gm_invalid(error, "unknown architecture '%.80s'; known: %s", arch, known);
}

static bool is_alphanumeric(char character) {
    const char lower = gm_lower(character);
    return (lower >= 'a' && lower <= 'z') || (lower >= '0' && lower <= '9');
}

/* "H100" is in "NVIDIA H100 PCIe", but "H20" is not in "NVIDIA H200". */
static bool has_words(const char *name, const char *words) {
    for (const char *at = name; (at = strstr(at, words)); at++)
        if ((at == name || !is_alphanumeric(at[-1])) && !is_alphanumeric(at[strlen(words)]))
            return true;
    return false;
}

/* Such as "rtx-4090-128sm". The count tells apart devices that report one name, as under MPS or in
 * AMD's partitions, and keeps it from being a row's. */
static void name_after(const gm_device_facts *facts, char name[GM_GPU_NAME_SIZE]) {
    static const char *const brands[] = {"NVIDIA ", "GeForce ", "AMD ", "Instinct "};
    const size_t room = GM_GPU_NAME_SIZE - sizeof "-00000sm";
    const char *at = facts->name;
    for (size_t i = 0; i < GM_COUNT(brands); i++)
        if (strncmp(at, brands[i], strlen(brands[i])) == 0)
            at += strlen(brands[i]);
    size_t size = 0;
    for (; *at && size < room; at++)
        if (is_alphanumeric(*at) || *at == '.')
            name[size++] = gm_lower(*at);
        else if (size > 0 && name[size - 1] != '-')
            name[size++] = '-';
    name[size] = '\0';
    gm_append(name, GM_GPU_NAME_SIZE, "%s%dsm", size > 0 && name[size - 1] != '-' ? "-" : "",
              facts->sms);
}

static void scale_peaks(gm_gpu *gpu, double share) {
    gpu->bf16_tflops *= share;
    gpu->byte_tflops *= share;
    gpu->fp4_tflops *= share;
}

gemmill_status gm_gpu_for_device(const gm_device_facts *facts, gm_gpu *gpu, gemmill_error *error) {
    if (gm_gpu_for_arch(facts->capability, gpu, NULL) != GEMMILL_OK)
        return gm_fail(error, "gemmill has no kernels for the %s (%s)", facts->name,
                       facts->capability);
    gpu->listed = false;
    for (const struct row *row = gpus; row < gpus + GM_COUNT(gpus); row++)
        if (strcmp(row->capability, facts->capability) == 0 && has_words(facts->name, row->model))
            *gpu = gpu_of(row);
    gpu->listed = gpu->listed && gpu->sms == facts->sms && gpu->shared_kib == facts->shared_kib &&
                  !has_words(facts->name, "MIG");
    const double share = (double)facts->sms / gpu->sms;
    scale_peaks(gpu, share);
    gpu->terabytes_per_second = facts->terabytes_per_second > 0 ? facts->terabytes_per_second
                                                                : share * gpu->terabytes_per_second;
    gpu->sms = facts->sms;
    gpu->l2_mib = facts->l2_mib;
    gpu->shared_kib = facts->shared_kib;
    if (!gpu->listed) {
        gpu->nominal_terabytes_per_second = gpu->terabytes_per_second;
        gpu->nominal_l2_mib = (int)gm_max(1, gpu->l2_mib);
        name_after(facts, gpu->name);
    }
    return GEMMILL_OK;
}

gm_gpu gm_gpu_part(const gm_gpu *whole, int sms) {
    gm_gpu part = *whole;
    if (sms >= whole->sms)
        return part;
    part.sms = sms;
    part.listed = false;
    part.max_cluster = (int)gm_min(part.max_cluster, sms);
    scale_peaks(&part, (double)sms / whole->sms);
    memset(part.resident_clusters, 0, sizeof part.resident_clusters);
    /* A part of a part is named after the GPU. */
    char *suffix = strstr(part.name, "-on-");
    if (suffix)
        *suffix = '\0';
    gm_append(part.name, sizeof part.name, "-on-%dsm", sms);
    return part;
}

gm_value gm_gpu_options(const gm_gpu *gpu) {
    const char *limit = strstr(gpu->name, "-on-");
    char name[GM_GPU_NAME_SIZE] = "";
    gm_append(name, sizeof name, "%.*s", limit ? (int)(limit - gpu->name) : GM_GPU_NAME_SIZE,
              gpu->name);
    gm_gpu whole;
    const bool listed = limit ? gm_gpu_find(name, &whole, NULL) == GEMMILL_OK : gpu->listed;
    gm_value options = {""};
    gm_append(options.text, sizeof options.text, "--%s %s", listed ? "gpu" : "arch",
              listed ? name : gpu->capability);
    if (limit)
        gm_append(options.text, sizeof options.text, " --sms %d", gpu->sms);
    return options;
}

gm_gpu gm_gpu_default(void) {
    return gpu_of(gpus);
}

double gm_gpu_peak(const gm_gpu *gpu, const gm_element *element) {
    return 1e12 * (element->bytes == 1 ? gpu->byte_tflops : gpu->bf16_tflops);
}
