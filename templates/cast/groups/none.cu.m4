m4_dnl The places at which groups enter a kernel, as they are without groups. The other pieces of this
m4_dnl folder follow this one, and define some of them again.
m4_dnl
m4_dnl The name of a kernel's argument.
m4_define(«GM_ARGUMENT», «params»)m4_dnl
m4_dnl These make `params` from it, and stand alone at the margin. The first is for a kernel that has as many
m4_dnl blocks for one group as for another, and the second for one that has a block for each tile.
m4_define(«GM_ENTER_GROUP», «m4_dnl»)m4_dnl
m4_define(«GM_ENTER_TILE», «GM_ENTER_GROUP»)m4_dnl
m4_dnl This block among those of its group, and how many those are.
m4_define(«GM_BLOCK_INDEX», «block_index()»)m4_dnl
m4_define(«GM_BLOCK_COUNT», «block_count()»)m4_dnl
m4_dnl The tile of this block among those of its group, and what counts tiles.
m4_define(«GM_TILE_INDEX», «GM_BLOCK_INDEX»)m4_dnl
m4_define(«GM_TILE_SCHEDULER», «TileScheduler»)m4_dnl
m4_dnl How far the codes of the orientation O reach.
m4_define(«GM_CODE_EXTENTS», «extents_of(params)»)m4_dnl
