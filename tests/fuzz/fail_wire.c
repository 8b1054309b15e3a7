// The fast path of the FAIL* decoder must agree with the general one on any bytes, and with the
// split step on where the whole records end.
#include "formats/fail/wire.h"
#include "fuzz.h"

static bool is_same(const struct fail_record *a, const struct fail_record *b)
{
    return a->ip == b->ip && a->address == b->address && a->data == b->data &&
           a->time_delta == b->time_delta && a->width == b->width && a->has_ip == b->has_ip &&
           a->is_access == b->is_access && a->is_write == b->is_write &&
           a->has_extension == b->has_extension && a->is_beside_ram == b->is_beside_ram;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    // What follows a block is not always zeros.
    char *padded = malloc(size + LINES_PADDING);
    if (!padded)
        return 0;
    memset(mempcpy(padded, data, size), size > 0 ? data[size - 1] : 0, LINES_PADDING);
    struct text block = {padded, size};
    struct fail_records fast = fail_records_of(block, fail_is_unframed(block)), general = fast;
    for (bool has_next = true; has_next;) {
        struct fail_record ours, expected;
        has_next = fail_next(&fast, &ours);
        if (has_next != fail_next_in_any_form(&general, &expected) || fast.at != general.at ||
            fast.damage != general.damage || (has_next && !is_same(&ours, &expected)))
            abort();
        struct fail_details details = has_next ? fail_details_of(&ours) : (struct fail_details){0};
        for (struct fail_detail detail; has_next && fail_next_detail(&details, &detail);) {
            if (!ours.has_extension)
                abort();
        }
    }
    if (!fast.damage && (const char *)fast.at != padded + fail_whole_records(block, fast.unframed))
        abort();
    free(padded);
    return 0;
}
