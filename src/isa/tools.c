#include "isa/tools.h"

#include "base/array.h"

// The longest prefix wins: "ppc64le" over "ppc64".
enum isa isa_of_kernel_name(struct text name, unsigned word_size)
{
    enum isa best = ISA_UNKNOWN;
    size_t longest = 0;
    for (enum isa isa = ISA_UNKNOWN; isa < ISA_COUNT; isa++) {
        const struct isa_objdump *objdump = isa_info(isa)->objdump;
        if (!objdump || isa_word_size(isa) != word_size)
            continue;
        for (size_t i = 0; i < COUNT_OF(objdump->kernel_names); i++) {
            const char *prefix = objdump->kernel_names[i];
            if (prefix && strlen(prefix) > longest && text_starts_with(name, prefix)) {
                best = isa;
                longest = strlen(prefix);
            }
        }
    }
    return best;
}
