gen_sources += \
	gen/hopper/cost.c \
	gen/hopper/emit.c \
	gen/hopper/hopper.h \
	gen/hopper/layout.c \
	gen/hopper/memory.c \
	gen/hopper/registers.c \
	gen/hopper/search.c \
	gen/hopper/traffic.c

templates += \
	templates/prelude/sm90.cu.m4 \
	templates/prelude/wgmma.cu.m4 \
	templates/hopper/layout.cu.m4 \
	templates/hopper/schedule.cu.m4 \
	templates/hopper/ring.cu.m4 \
	templates/hopper/ping_pong.cu.m4 \
	templates/hopper/tile_scales.cu.m4 \
	templates/hopper/sparse.cu.m4 \
	templates/hopper/producer.cu.m4 \
	templates/hopper/main_loop.cu.m4 \
	templates/hopper/codes.cu.m4 \
	templates/hopper/row_scales.cu.m4 \
	templates/hopper/expand.cu.m4 \
	templates/hopper/split_k.cu.m4 \
	templates/hopper/factors.cu.m4 \
	templates/hopper/boxes.cu.m4 \
	templates/hopper/store_staged.cu.m4 \
	templates/hopper/store_direct.cu.m4 \
	templates/hopper/kernel.cu.m4
