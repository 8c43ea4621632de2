m4_divert(-1)
m4_changequote(«,»)
m4_changecom(«//»)

// The macro library. It is read first; then come gen/'s parameters, all named GM_SOMETHING, and then
// the pieces of one kernel. Macros are not expanded in comments.

// A template has no business with commands or files.
m4_undefine(«m4_syscmd», «m4_esyscmd», «m4_builtin», «m4_include», «m4_sinclude», «m4_undivert»,
            «m4_mkstemp», «m4_maketemp», «m4_debugfile»)

// GM_FAIL(message): stop with an error.
m4_define(«GM_FAIL», «m4_errprint(m4___file__:m4___line__: «$1»
)m4_m4exit(1)»)

// GM_IF(condition)
//     ...
// GM_ELSE
//     ...
// GM_END
// Keeps one branch. Each stands alone on its line, at the margin. They nest; GM_ELSE is optional.
// The condition is an integer expression of parameters, such as GM_SPARSE || GM_SPLITS > 1.
m4_define(«GM_IF», «m4_pushdef(«GM_OUTSIDE», m4_divnum)m4_dnl
m4_pushdef(«GM_TAKEN», m4_eval(«($1) != 0»))m4_dnl
m4_ifelse(GM_TAKEN, 0, «m4_divert(-1)»)m4_dnl»)
m4_define(«GM_INSIDE_IF», «m4_ifdef(«GM_TAKEN», , «GM_FAIL(«$1 without GM_IF»)»)»)
m4_define(«GM_ELSE», «GM_INSIDE_IF(«GM_ELSE»)m4_divert(m4_ifelse(GM_TAKEN, 0, GM_OUTSIDE, -1))m4_dnl»)
m4_define(«GM_END», «GM_INSIDE_IF(«GM_END»)m4_divert(GM_OUTSIDE)m4_dnl
m4_popdef(«GM_OUTSIDE», «GM_TAKEN»)m4_dnl»)
m4_m4wrap(«m4_ifdef(«GM_TAKEN», «GM_FAIL(«GM_IF without GM_END»)»)»)

// GM_LIST(n, item, per_line, break): item(0), item(1), ..., item(n-1), with break in place of the
// space after every per_line items. n is at least 1.
m4_define(«GM_LIST», «m4_ifelse(m4_eval(«$1 < 1»), 1, «GM_FAIL(«GM_LIST of $1 items»)»,
                                «GM_LIST_FROM(0, $@)»)»)
m4_define(«GM_LIST_FROM», «$3($1)«»m4_ifelse(m4_incr($1), «$2», ,
    «,m4_ifelse(m4_eval(«($1 + 1) % $4»), 0, «$5», « »)GM_LIST_FROM(m4_incr($1), m4_shift($@))»)»)

// GM_AWAIT_PREVIOUS_KERNEL, alone at the margin: the statement after which a kernel may touch global
// memory. On a target without programmatic dependent launch there is none.
m4_define(«GM_AWAIT_PREVIOUS_KERNEL», «m4_ifelse(GM_DEPENDENT_LAUNCH, 1, «    await_previous_kernel();
»)m4_dnl»)

// GM_ADD(a, b): a + b in an epilogue. A compiler may fuse a plain sum with the product before it in one
// kernel and not in another, which a batch-invariant GEMM forbids.
m4_define(«GM_ADD», «m4_ifelse(GM_BATCH_INVARIANT, 1, «add_unfused($1, $2)», «$1 + $2»)»)

// GM_FOR_EACH(«list», «line»)
// Writes the line once for each item of the list, whose fields are $1, $2 and so on. A list is a macro
// that holds GM_ITEM(fields) for each. It comes from gen/, or pieces add to it by GM_APPEND(«list», fields).
// One that is not defined is empty. Both macros stand alone on their lines, at the margin.
m4_define(«GM_FOR_EACH», «m4_define(«GM_ITEM», «$2
»)m4_ifdef(«$1», «$1»)«»m4_dnl»)
m4_define(«GM_APPEND», «m4_define(«$1», m4_ifdef(«$1», «m4_defn(«$1»)»)«GM_ITEM($2)»)m4_dnl»)

m4_divert(0)m4_dnl
