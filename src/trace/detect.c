#include "trace/detect.h"

#include <sys/param.h>

enum {
    FIRST_LOOK = 32 << 10,
    LAST_LOOK = 8 << 20,
    CONVINCING_RECORDS = 16,
    GLANCED_LINES = 32,
};

size_t byte_order_mark_length(struct text text)
{
    return text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
}

static bool look(struct input *input, size_t size, struct head *head, bool *is_whole,
                 struct error *error)
{
    struct text bytes;
    if (!input_peek(input, size, &bytes, error))
        return false;
    *is_whole = bytes.length < size;
    bytes = text_after(bytes, byte_order_mark_length(bytes));
    head->copy.length = 0;
    buffer_add_text(&head->copy, bytes);
    buffer_add_repeated(&head->copy, '\0', LINES_PADDING);
    if (head->copy.failed ||
        !line_index_build(&head->lines, (struct text){head->copy.bytes, bytes.length}, false))
        return error_no_memory(error);
    if (!*is_whole && !text_ends_with(bytes, "\n"))
        head->lines.ends.count--;
    return true;
}

static bool is_utf16(struct text head)
{
    if (text_starts_with(head, "\xff\xfe") || text_starts_with(head, "\xfe\xff"))
        return true;
    // Without a byte-order mark: every other byte is 0.
    const size_t sample = 16;
    if (head.length < sample)
        return false;
    for (size_t i = 0; i < sample; i += 2) {
        if ((head.start[i] == 0) != (head.start[0] == 0) || !head.start[i] == !head.start[i + 1])
            return false;
    }
    return true;
}

static const char *why_unreadable(struct text head)
{
    if (head.length == 0)
        return "it is empty";
    if (is_utf16(head))
        return "it is UTF-16 text; convert it with 'iconv -f UTF-16 -t UTF-8'";
    if (text_starts_with(head, "\177ELF"))
        return "it is an ELF file, which must be a plain file, not compressed or piped";
    if (head.length > 2 && head.start[0] == '\x1e' && head.start[2] == '\0')
        return "it is PyPy's JIT log, which 'tracegloss jit' reads";
    if (text_starts_with(head, "\xc2\x3e\ntracegloss"))
        return "it is a pprof profile, which top, calls --edges, export and report read";
    if (text_starts_with(head, "BZh") || text_starts_with(head, "\x04\x22\x4d\x18") ||
        text_starts_with(head, "PK\3\4"))
        return "bzip2, lz4 and zip are not read; unpack it into a pipe and give '-'";
    if (text_find(head, "\r") && !text_find(head, "\n"))
        return "its lines end in CR alone; convert it with \"tr '\\r' '\\n'\"";
    if (text_find(head, "\033[0m") || text_find(head, "\033[m"))
        return "it has a terminal's colours; remove them with \"sed 's/\\x1b\\[[0-9;]*[mK]//g'\"";
    return NULL;
}

struct verdict {
    const struct format *best, *rival; // a rival fits just as well
    size_t records;
    size_t claimants; // formats that found any record
};

static struct verdict judge(const struct line_index *head, unsigned serves)
{
    struct verdict verdict = {0};
    for (const struct format *const *each = formats; *each; each++) {
        const struct format *format = *each;
        size_t records = format->detect ? format->detect(head) : 0;
        verdict.claimants += records > 0;
        if (records == 0 || records < verdict.records)
            continue;
        int advantage = records > verdict.records ? 1
                                                  : ((format->supplies & serves) != 0) -
                                                        ((verdict.best->supplies & serves) != 0);
        if (advantage > 0)
            verdict = (struct verdict){format, NULL, records, verdict.claimants};
        else if (advantage == 0)
            verdict.rival = format;
    }
    return verdict;
}

// Asking each format about every line would be half of the work on a small trace. It is needless
// where one alone knows the first lines, and knows most of the others too.
static struct verdict judge_quickly(const struct line_index *head, unsigned serves)
{
    struct line_index first = *head;
    first.ends.count = MIN(first.ends.count, GLANCED_LINES);
    struct verdict verdict = judge(&first, serves);
    if (verdict.claimants == 1 &&
        (verdict.records = verdict.best->detect(head)) > head->ends.count / 2)
        return verdict;
    return judge(head, serves);
}

// Damage near the start of a compressed file garbles all that follows, so its error says more than
// that the content is unknown. This consumes the head.
static bool is_damaged(struct input *input, struct error *error)
{
    struct text bytes;
    if (!input_facts(input)->compression || !input_peek(input, LAST_LOOK, &bytes, error))
        return false;
    input_skip(input, bytes.length);
    return !input_peek(input, 1, &bytes, error);
}

const struct format *detect_format(struct input *input, const struct trace_options *options,
                                   struct head *head, struct error *error)
{
    const struct format *given = options->format;
    struct verdict verdict = {0};
    bool is_whole = false;
    for (size_t size = FIRST_LOOK; size <= LAST_LOOK && !is_whole; size *= 16) {
        if (!look(input, size, head, &is_whole, error))
            return NULL;
        // A given format looks as far as detection would, for `open` to see the same head.
        if (given && (!given->detect || given->detect(&head->lines) >= CONVINCING_RECORDS))
            break;
        if (!given &&
            (verdict = judge_quickly(&head->lines, options->serves)).records >= CONVINCING_RECORDS)
            break;
    }

    const char *name = input_facts(input)->name;
    const char *reason = why_unreadable(head->lines.block);
    if (given && (given->read || !is_utf16(head->lines.block)))
        return given;
    if (verdict.rival)
        error_format(error, "%s: this could be '%s' (%s) or '%s' (%s); choose with --trace-format",
                     name, verdict.best->name, verdict.best->summary, verdict.rival->name,
                     verdict.rival->summary);
    else if (verdict.best &&
             (!format_is_text(verdict.best) || !(reason && head->lines.ends.count == 1)))
        return verdict.best;
    else if (is_damaged(input, error))
        return NULL;
    else if (input_was_cut(input))
        error_format(error, "%s: the compressed file is cut short before its first event", name);
    else if (reason)
        error_format(error, "%s: cannot be read as a trace: %s", name, reason);
    else
        error_format(error,
                     "%s: not a trace in any known format; 'tracegloss --help' lists them, and "
                     "--trace-format chooses one",
                     name);
    return NULL;
}

void head_free(struct head *head)
{
    buffer_free(&head->copy);
    line_index_free(&head->lines);
}
