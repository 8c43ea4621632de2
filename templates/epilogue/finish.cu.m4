DEVICE float finish_result(float x, [[maybe_unused]] Position at) {
GM_FOR_EACH(«GM_RESULT_FUNCTIONS», «    x = $1(x, at);»)
    return x;
}

