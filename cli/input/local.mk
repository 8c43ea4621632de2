libcli_a_SOURCES += \
	cli/input/config_list.c cli/input/config_list.h \
	cli/input/model/attention.c cli/input/model/config.c cli/input/model/feed_forward.c \
	cli/input/model/converted.c cli/input/model/converted.h \
	cli/input/model/family.c cli/input/model/family.h \
	cli/input/model/model.c cli/input/model/model.h \
	cli/input/model/tokens.c cli/input/model/tokens.h \
	cli/input/presets.c \
	cli/input/shape_cell.c cli/input/shape_cell.h \
	cli/input/shape_columns.c cli/input/shape_columns.h \
	cli/input/shape_file.c \
	cli/input/shape_list.c cli/input/shape_list.h \
	cli/input/sheet.c cli/input/sheet.h \
	cli/input/source_file.c cli/input/source_file.h \
	cli/input/text_file.c cli/input/text_file.h
