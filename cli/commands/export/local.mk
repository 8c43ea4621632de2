libcli_a_SOURCES += \
	cli/commands/export/command.c \
	cli/commands/export/composite.c cli/commands/export/composite.h \
	cli/commands/export/package.c cli/commands/export/package.h
