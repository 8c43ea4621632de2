# libFuzzer comes with clang, so only tests/fuzz/run builds this. It links the libraries of the build
# that it is in, whichever compiler made them.
fuzz_sources = tests/fuzz/config.c tests/fuzz/config_list.c tests/fuzz/expression.c \
	tests/fuzz/fuzz.c tests/fuzz/model.c tests/fuzz/mutate.c tests/fuzz/problem.c \
	tests/fuzz/safetensors.c tests/fuzz/shapes.c tests/fuzz/tuning.c
EXTRA_DIST += $(fuzz_sources) tests/fuzz/fuzz.h tests/fuzz/run tests/fuzz/seeds tests/fuzz/words.dict
CLEANFILES += tests/fuzz/fuzzer

tests/fuzz/fuzzer: $(fuzz_sources) tests/fuzz/fuzz.h $(command_libraries)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && clang $(AM_CPPFLAGS) $(filter-out $(OPENMP_CFLAGS),$(AM_CFLAGS)) \
		$(CFLAGS) -fsanitize=fuzzer -o $@ $(filter %.c %.a,$^) .libs/libcore.a $(system_libraries)
