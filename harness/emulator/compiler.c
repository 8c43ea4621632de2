#include "harness/emulator/compiler.h"

#include "gen/core/file.h"
#include "harness/emulator/emulator.h"
#include "reference/cxx.h"

static const char purpose[] = "the emulator";

gemmill_status gm_emulator_find_compiler(char *path, size_t size, gemmill_error *error) {
    return gm_cxx_find(purpose, path, size, error);
}

gemmill_status gm_cxx_open(gm_compiler **compiler, gm_identity *identity, gemmill_error *error) {
    gm_path program;
    GM_TRY(gm_emulator_find_compiler(program.text, sizeof program.text, error));
    *identity = (gm_identity){0};
    gm_append(identity->name, sizeof identity->name, "%s", program.text);
    return gm_duplicate(&program, sizeof program, compiler, error);
}

gemmill_status gm_cxx_compile(gm_compiler *compiler, const char *source, const char *arch,
                              gm_binary *binary, gemmill_error *error) {
    *binary = (gm_binary){0};
    gm_text text = {0};
    gm_text_printf(&text, "#include \"%s.hh\"\n#line 1 \"kernel\"\n",
                   gm_backend_for_arch(arch) == &gm_hip_backend ? "hip" : "cuda");
    gemmill_status status = gm_translate(source, &text, error);
    const gm_cxx_job job = {compiler, purpose, gm_emulator_headers, text.data, source};
    if (status == GEMMILL_OK)
        status = gm_cxx_build(&job, &binary->image, error);
    gm_text_free(&text);
    return status;
}
