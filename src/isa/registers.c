#include "isa/registers.h"

static const struct register_family *families_of(enum isa isa)
{
    static const struct register_family none;
    return isa_info(isa)->registers ? isa_info(isa)->registers : &none;
}

// `number` is NULL to look for a whole name.
static bool find(const struct register_family *family, const char stem[REGISTER_MAX_STEM],
                 const uint64_t *number, uint32_t *id)
{
    for (; family->stem[0]; family++) {
        if (memcmp(family->stem, stem, REGISTER_MAX_STEM) != 0)
            continue;
        uint64_t index = number ? *number - family->first : 0;
        if (number ? index < family->count : family->count == 0) {
            *id = family->id + (uint32_t)index;
            return true;
        }
    }
    return false;
}

bool register_named(enum isa isa, struct text name, uint32_t *id)
{
    bool has_banks = isa_info(isa)->has_bank_suffixes;
    char whole[REGISTER_MAX_STEM] = {0}, stem[REGISTER_MAX_STEM] = {0};
    size_t length = 0, stem_length = 0;
    for (; length < name.length && !(has_banks && name.start[length] == '_'); length++) {
        char c = name.start[length];
        if (length == REGISTER_MAX_STEM || c == '\0')
            return false;
        whole[length] = (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
        if (stem_length == length && !is_digit(c))
            stem[stem_length++] = whole[length];
    }

    struct text digits = {name.start + stem_length, length - stem_length};
    uint64_t number;
    if (text_take_decimal(&digits, &number) && digits.length == 0 &&
        find(families_of(isa), stem, &number, id))
        return true;
    return find(families_of(isa), whole, NULL, id);
}

static void add_bank_and_number(struct buffer *buffer, uint32_t id)
{
    static const struct {
        const char *stem;
        uint32_t first_id;
    } banks[] = {
        {"csr", REGISTER_CONTROL}, {"flags", REGISTER_FLAGS}, {"v", REGISTER_VECTOR},
        {"f", REGISTER_FLOAT},     {"r", REGISTER_INTEGER},
    };
    size_t bank = 0;
    while (id < banks[bank].first_id)
        bank++;
    buffer_add(buffer, banks[bank].stem);
    buffer_add_decimal(buffer, id - banks[bank].first_id);
}

void register_add_name(struct buffer *buffer, enum isa isa, uint32_t id)
{
    for (const struct register_family *family = families_of(isa); family->stem[0]; family++) {
        uint32_t index = id - family->id;
        if (index == 0 || index < family->count) {
            buffer_add(buffer, family->stem);
            if (family->count > 0)
                buffer_add_decimal(buffer, family->first + index);
            return;
        }
    }
    add_bank_and_number(buffer, id);
}
