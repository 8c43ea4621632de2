m4_dnl The places at which cast/row_sums enters a kernel, as they are without it.
m4_dnl
m4_dnl What loads a tile's values in the step that reads x first, and in the one that quantizes tiles.
m4_define(«GM_FIRST_LOAD», «load_values»)m4_dnl
m4_define(«GM_CASTING_LOAD», «load_values»)m4_dnl
m4_dnl A kernel that holds rows has these around its first read of one, and as the last argument of its loads.
m4_define(«GM_BEGIN_SUMS», «m4_dnl»)m4_dnl
m4_define(«GM_STORE_SUMS», «m4_dnl»)m4_dnl
m4_define(«GM_AND_SUMS», «»)m4_dnl
