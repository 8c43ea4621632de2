emulator_sources = \
	harness/emulator/assemble.c harness/emulator/execute.c harness/emulator/instruction.h \
	harness/emulator/backend.c harness/emulator/emulator.h \
	harness/emulator/compiler.c harness/emulator/translate.c harness/emulator/compiler.h \
	harness/emulator/fiber.c harness/emulator/fiber.h \
	harness/emulator/global.c harness/emulator/shared.c harness/emulator/memory.h \
	harness/emulator/launch.c harness/emulator/launch.h \
	harness/emulator/machine.c harness/emulator/fault.c harness/emulator/machine.h \
	harness/emulator/order.h \
	harness/emulator/instructions/copy.c \
	harness/emulator/instructions/fragment.c \
	harness/emulator/instructions/mbarrier.c \
	harness/emulator/instructions/mma.c harness/emulator/instructions/mma.h \
	harness/emulator/instructions/scalar.c \
	harness/emulator/instructions/sync.c \
	harness/emulator/instructions/wave.c \
	harness/emulator/instructions/wgmma.c

# What a kernel is compiled against at check time. The command carries them.
emulator_headers = \
	harness/emulator/include/abi.h \
	harness/emulator/include/cuda.hh \
	harness/emulator/include/hip.hh \
	harness/emulator/include/kernel.hh \
	harness/emulator/include/math.hh

libharness_a_SOURCES += $(emulator_sources)
nodist_libharness_a_SOURCES = emulator_headers.c interval_header.c
CLEANFILES += emulator_headers.c
EXTRA_DIST += harness/emulator/embed $(emulator_headers)

emulator_headers.c: harness/emulator/embed $(emulator_headers) $(emulator_sources) reference/cxx.c
	$(AM_V_GEN)$(SHELL) $(srcdir)/harness/emulator/embed $(srcdir) $(emulator_headers) -- \
		$(emulator_sources) reference/cxx.c > $@.tmp
	$(AM_V_at)mv $@.tmp $@

# What GEMMILL_EMULATE runs Python's ops on. Only `make python` builds these. They have link lines
# of their own, because the usual one's OpenMP flag would add a dependency.
EXTRA_LIBRARIES = libhost.a
EXTRA_PROGRAMS = gemmill-emulator
CLEANFILES += libhost.a libgemmill-emulated.so gemmill-emulator
EXTRA_DIST += harness/emulator/host/exports.map

libhost_a_SOURCES = \
	harness/emulator/host/interface.c harness/emulator/host/job.c harness/emulator/host/job.h

# Of two definitions the first counts, so those in interface.c replace the library's own.
libgemmill-emulated.so: libhost.a libcore.la libharness.a harness/emulator/host/exports.map
	$(AM_V_CCLD)$(CCLD) $(CFLAGS) -shared $(LDFLAGS) -o $@ -Wl,--allow-multiple-definition \
		-Wl,--version-script=$(srcdir)/harness/emulator/host/exports.map \
		-Wl,--whole-archive libhost.a .libs/libcore.a -Wl,--no-whole-archive libharness.a \
		$(LIBS) -lm

gemmill_emulator_SOURCES = harness/emulator/host/runner.c
gemmill_emulator_DEPENDENCIES = libharness.a libcore.la
gemmill_emulator_LDADD = libharness.a .libs/libcore.a -lm
gemmill_emulator_LINK = $(CCLD) $(CFLAGS) $(LDFLAGS) -o $@
