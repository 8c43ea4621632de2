/* The list that `--config -` reads. */
#include <stdio.h>
#include <string.h>

#include "cli/input/config_list.h"
#include "gen/choose.h"
#include "tests/fuzz/fuzz.h"

static gemmill_status read_list(const char *text, size_t size, gm_config_list *list) {
    require(freopen(fuzz_file(text, size), "r", stdin));
    return gm_config_list_read(list, &fuzz_error);
}

/* On a line of its own, a valid config is read as it stands. */
static void check_alone(const char *config) {
    gm_config_list list = {0};
    require_ok(read_list(config, strlen(config), &list));
    require(list.count == 1);
    require_same(list.items->text, config);
    gm_config_list_free(&list);
}

void fuzz_config_list(const char *text, size_t size) {
    gm_config_list list = {0};
    if (accepted(read_list(text, size, &list))) {
        require(list.count > 0);
        for (size_t i = 0; i < list.count; i++) {
            const gm_listed_config *item = &list.items[i];
            require(item->line > (i ? item[-1].line : 0));
            require(*item->text && !strpbrk(item->text, " \t\n\""));
            gm_pins pins;
            if (accepted(gm_pins_parse(item->text, &pins, &fuzz_error)))
                check_alone(item->text);
        }
    }
    gm_config_list_free(&list);
}
