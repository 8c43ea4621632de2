#include "reference/int4.h"

#include <math.h>

#include "reference/cast.h"
#include "reference/element.h"

enum { STEPS = 15 };

static float rounded(const gm_cast *cast, float value) {
    return (float)gm_rounded(cast->wide, value);
}

/* A range from zero whose step is zero gives 0 / 0, which PyTorch turns into the integer 0. */
static uint32_t zero_code_of(const gm_cast *cast, float min, float step) {
    const float zero = rounded(cast, -GM_INT4_ZERO - rounded(cast, min / step));
    return gm_encode(cast->format->element, isnan(zero) ? 0 : zero);
}

gm_int4_scale gm_int4_scale_for(const gm_cast *cast, float min, float max) {
    const gm_format *format = cast->format;
    const float step = rounded(cast, format->zero_points ? rounded(cast, max - min) / STEPS
                                                         : fmaxf(-min, max) / (STEPS / 2.0F));
    const double nearest = gm_rounded(format->scale, step);
    if (!isfinite(min) || !isfinite(max) || !isfinite(nearest))
        return (gm_int4_scale){GM_INT4_NAN_SCALE, GM_CODE_UNDER_NAN, NAN};
    const double epsilon = ldexp(1, -format->scale->mantissa_bits);
    const double scale = nearest == 0 ? epsilon : nearest;
    return (gm_int4_scale){gm_encode(format->scale, scale),
                           format->zero_points ? zero_code_of(cast, min, step) : GM_INT4_ZERO,
                           (float)scale};
}

uint32_t gm_int4_code(const gm_cast *cast, gm_int4_scale scale, float value) {
    const gm_element *element = cast->format->element;
    if (isnan(scale.divisor))
        return GM_CODE_UNDER_NAN;
    const float zero = (float)gm_decode(element, scale.zero_code);
    return gm_encode(element, rounded(cast, rounded(cast, value / scale.divisor) + zero));
}
