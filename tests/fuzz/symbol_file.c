#include "formats/dynamorio/symbol_file.h"
#include "fuzz.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    struct symbol_file *file =
        symbol_file_parse("fuzz", (struct text){(const char *)data, size}, &error);
    if (!file)
        return 0;
    struct event sample = {.kind = EVENT_SAMPLE, .flags = HAS_PC, .pc = 0x71001004};
    sample.value = 1;
    struct symbol_matches matches = {0};
    symbol_file_name_samples(file, &(struct events){&sample, 1, 1}, &matches);
    if ((sample.text_length == 0) != (matches.unmatched_hits == 1))
        abort();
    symbol_file_free(file);
    return 0;
}
