/* Changing bytes seldom turns one valid word into another, or puts a number at a limit. So half of
 * the mutations replace a whole word or number, and the others are libFuzzer's. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "gen/core/parse.h"
#include "tests/fuzz/fuzz.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

/* A power of two, or a neighbour of one. */
static gm_value draw_number(unsigned *seed) {
    const int limit = rand_r(seed) % 8 ? 32 : 64;
    const uint64_t power = UINT64_C(1) << rand_r(seed) % limit;
    gm_value number = {""};
    gm_append(number.text, sizeof number.text, "%" PRIu64, power + (uint64_t)rand_r(seed) % 3 - 1);
    return number;
}

/* From the dictionary that tests/fuzz/run leaves in the working folder: a quoted word a line. */
static gm_value draw_word(unsigned *seed) {
    static gm_text words;
    require(words.size > 0 || (gm_read_file("words.dict", SIZE_MAX, &words) == 0 && words.size));
    const char *line = words.data + (size_t)rand_r(seed) % words.size;
    while (line > words.data && line[-1] != '\n')
        line--;
    gm_value word = {""};
    gm_append(word.text, sizeof word.text, "%.*s", (int)strcspn(line + 1, "\"\n"), line + 1);
    return word;
}

static bool belongs(int character, bool to_number) {
    return to_number ? isdigit(character)
                     : isalnum(character) || character == '_' || character == '-';
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    if (size == 0 || rand_r(&seed) % 2)
        return LLVMFuzzerMutate(data, size, most);
    const bool number = rand_r(&seed) % 2;
    size_t start = (size_t)rand_r(&seed) % size;
    while (start < size && !belongs(data[start], number))
        start++;
    size_t end = start;
    while (end < size && belongs(data[end], number))
        end++;
    while (start > 0 && belongs(data[start - 1], number))
        start--;
    const gm_value fresh = number ? draw_number(&seed) : draw_word(&seed);
    const size_t length = strlen(fresh.text);
    if (size - (end - start) + length > most)
        return LLVMFuzzerMutate(data, size, most);
    memmove(data + start + length, data + end, size - end);
    memcpy(data + start, fresh.text, length);
    return size - (end - start) + length;
}
