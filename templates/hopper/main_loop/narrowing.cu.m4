// A group seldom fills its last tile. So there is code for several widths, and a tile takes the narrowest
// that covers its tokens. The other accumulators stay zero.
DEVICE u32 tokens_in(Work work) { return work.col_end - min_u32(work.col, work.col_end); }

m4_dnl GM_AT_WIDTH(function, «arguments»), alone at the margin: calls the function for the width that `tokens` needs,
m4_dnl and returns.
m4_define(«GM_AT_WIDTH», «m4_define(«GM_CALL», «$1<$»«1>($2);»)m4_dnl
GM_FOR_EACH(«GM_WIDER», «    if (tokens > $»«2)
        return GM_CALL($»«1)»)
    GM_CALL(GM_NARROWEST)»)m4_dnl
m4_define(«GM_WIDTH_BY_CHUNK», m4_eval(GM_DEQUANTIZES && !GM_PROMOTE))m4_dnl
GM_IF(GM_WIDTH_BY_CHUNK)
// The main loop chooses for each chunk. With a loop for each width, ptxas would run out of registers.
template <class Loop> DEVICE void multiply_narrowest(u32 tokens, Accumulators &acc, Fragments &fragments, u64 y, u32 first_k) {
GM_AT_WIDTH(Loop::template multiply, «acc, fragments, y, first_k»)
}
GM_ELSE
template <class Loop>
DEVICE void run_narrowest(Loop &loop, Accumulators &acc, Pipeline &pipeline, Output &output, const Scheduler &scheduler) {
    const u32 tokens = tokens_in(scheduler.work());
GM_AT_WIDTH(loop.template run, «acc, pipeline, output, scheduler»)
}
GM_END
m4_ifelse(GM_WIDTH_BY_CHUNK, 0, «m4_define(«GM_RUN_MAIN_LOOP», «run_narrowest(main_loop, acc, pipeline, output, scheduler)»)»)m4_dnl

