ACLOCAL_AMFLAGS = -I autotools
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/include $(JANSSON_CFLAGS) $(CMOCKA_CFLAGS)
# No fused multiply-add: the cost model must rank configs alike on every machine.
# Position-independent, because the Python package has the emulator in a shared library.
AM_CFLAGS = -std=c11 -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR) \
	-ffp-contract=off -fPIC -fno-semantic-interposition $(OPENMP_CFLAGS)

noinst_LIBRARIES = libharness.a libcli.a
libharness_a_SOURCES =
libcli_a_SOURCES =
command_libraries = libcli.a libharness.a libcore.la
system_libraries = $(JANSSON_LIBS) $(CSV_LIBS) $(MAGIC_LIBS) -lm
# The default is for the tests, which are most of the programs.
LDADD = libtest.a $(command_libraries) $(system_libraries) $(CMOCKA_LIBS)
CLEANFILES = embedded.c
ARFLAGS = cr
AR_FLAGS = cr
EXTRA_DIST = templates build-aux CHANGELOG.md LICENSE docs quickstart ruff.toml

include gen/local.mk
include runtime/local.mk
include reference/local.mk
include harness/local.mk
include harness/tune/local.mk
include cli/local.mk
include python/local.mk
include tests/local.mk
include examples/local.mk
include benchmarks/local.mk

# What a compiled kernel depends on, besides the templates.
generator = $(gen_sources) $(compiler_sources)

# Every template is built in. A folder changes when one is added to it or removed.
templates = $(sort $(shell cd $(srcdir) && find templates -name '*.m4'))

embedded.c: build-aux/embed $(templates) $(sort $(dir $(templates))) $(generator)
	$(AM_V_GEN)$(SHELL) $(srcdir)/build-aux/embed $(srcdir) $(templates) -- $(generator) > $@.tmp
	$(AM_V_at)mv $@.tmp $@

# The command and the tests link the library's insides; other programs see only gemmill_*.
noinst_LTLIBRARIES = libcore.la
libcore_la_SOURCES = $(gen_sources) $(estimate_sources) $(runtime_sources)
nodist_libcore_la_SOURCES = embedded.c

lib_LTLIBRARIES = libgemmill.la
libgemmill_la_SOURCES =
libgemmill_la_LIBADD = libcore.la
libgemmill_la_LDFLAGS = -version-info 0:0:0 -no-undefined -export-symbols-regex '^gemmill_'
# Not the usual link line, whose OpenMP flag would add a dependency.
libgemmill_la_LINK = $(LIBTOOL) $(AM_V_lt) --tag=CC --mode=link $(CCLD) $(CFLAGS) \
	$(libgemmill_la_LDFLAGS) $(LDFLAGS) -o $@
include_HEADERS = include/gemmill.h
pkgconfig_DATA = gemmill.pc

bin_PROGRAMS = gemmill
gemmill_SOURCES = cli/main.c
gemmill_LDADD = $(command_libraries) $(system_libraries)
# Where ./quickstart puts the vendors' libraries on a machine that has none, and a wheel its own.
gemmill_LDFLAGS = -Wl,-rpath,'$$ORIGIN/tools/lib:$$ORIGIN/lib'

man1_MANS = gemmill.1
CLEANFILES += gemmill.1
gemmill.1: build-aux/manual gemmill
	$(AM_V_GEN)$(SHELL) $(srcdir)/build-aux/manual ./gemmill $(srcdir)/docs/command-line.md > $@.tmp
	$(AM_V_at)mv $@.tmp $@

.PHONY: generated
generated: gemmill
	$(AM_V_GEN)$(srcdir)/build-aux/generate ./gemmill $(srcdir)/generated/manifest $(srcdir)/generated

# Not in EXTRA_DIST, where its name would mean the target above.
dist-hook:
	cp -R $(srcdir)/generated $(distdir)
