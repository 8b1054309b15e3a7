#include "trace/detect.h"

#include "trace/cleaning.h"

#include <errno.h>
#include <sys/param.h>

enum {
    FIRST_LOOK = 32 << 10,
    LAST_LOOK = 8 << 20,
    CONVINCING_RECORDS = 16,
    GLANCED_LINES = 32,
    // A live pipe is judged by its first lines, and then by a quarter more each time.
    FIRST_LIVE_LINES = 8,
    LAST_LIVE_LINES = 4096,
    CONVINCING_LIVE_RECORDS = 8,
    // The search for a prefix tries stretches of the head.
    WINDOW_LINES = 48,
    MAX_WINDOWS = 32,
    MAX_CANDIDATES = 16, // from one line
};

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

static bool has_bare_returns(struct text head)
{
    return text_find(head, "\r") && !text_find(head, "\n");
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
    if (text_starts_with(head, "PERFILE2"))
        return "it is a perf.data; give what 'perf script --show-mmap-events' prints of it";
    if (text_starts_with(head, "BZh") || text_starts_with(head, "\x04\x22\x4d\x18") ||
        text_starts_with(head, "PK\3\4"))
        return "bzip2, lz4 and zip are not read; unpack it into a pipe and give '-'";
    if (has_bare_returns(head))
        return "its lines end in CR alone; convert it with \"tr '\\r' '\\n'\"";
    return NULL;
}

struct verdict {
    const struct format *best, *rival; // a rival fits just as well
    size_t records;
    size_t claimants; // formats that found any record
};

// Which formats to ask.
struct jury {
    const struct format *only; // or NULL
    unsigned serves;
    bool excludes_bare, excludes_binary;
};

// Above 0 if the format is a better choice than the best so far, and 0 if it is as good.
static int advantage_of(const struct format *format, size_t records, const struct verdict *verdict,
                        unsigned serves)
{
    const struct format *best = verdict->best;
    if (!best)
        return 1;
    int use = ((format->supplies & serves) != 0) - ((best->supplies & serves) != 0);
    // A chip's capture may hold the sources of two formats.
    bool are_both_there = !format_is_text(format) && !format_is_text(best) &&
                          MIN(records, verdict->records) >= CONVINCING_RECORDS;
    return records == verdict->records || (use && are_both_there)
               ? use
               : COMPARE(records, verdict->records);
}

static struct verdict judge_some(const struct line_index *head, struct jury jury, bool are_bare)
{
    const struct format *const alone[] = {jury.only, NULL};
    struct verdict verdict = {0};
    for (const struct format *const *each = jury.only ? alone : formats; *each; each++) {
        const struct format *format = *each;
        if (format->is_bare != are_bare || (jury.excludes_binary && !format_is_text(format)))
            continue;
        size_t records = format->detect ? format->detect(head) : 0;
        verdict.claimants += records > 0;
        if (records == 0)
            continue;
        int advantage = advantage_of(format, records, &verdict, jury.serves);
        if (advantage > 0)
            verdict = (struct verdict){format, NULL, records, verdict.claimants};
        else if (advantage == 0)
            verdict.rival = format;
    }
    return verdict;
}

// Any real trace wins over the numbers that its program printed.
static struct verdict judge(const struct line_index *head, struct jury jury)
{
    struct verdict verdict = judge_some(head, jury, false);
    return verdict.best || jury.excludes_bare ? verdict : judge_some(head, jury, true);
}

// Asking each format about every line would be half of the work on a small trace. It is needless
// where one alone knows the first lines, and knows most of the others too.
static struct verdict judge_quickly(const struct line_index *head, struct jury jury)
{
    if (jury.only)
        return judge(head, jury);
    struct line_index first = *head;
    first.ends.count = MIN(first.ends.count, GLANCED_LINES);
    struct verdict verdict = judge(&first, jury);
    if (verdict.claimants == 1 && !verdict.best->is_bare &&
        (verdict.records = verdict.best->detect(head)) > head->ends.count / 2)
        return verdict;
    return judge(head, jury);
}

struct prefix_search {
    struct jury jury;
    struct line_index window, stripped;
    struct buffer copy;
    struct prefix best;
    size_t best_records;
    bool failed;
};

static bool is_common(const struct prefix *prefix, const struct line_index *lines)
{
    size_t count = 0;
    for (size_t i = 0; i < lines->ends.count; i++)
        count += prefix_length_in(prefix, line_index_get(lines, i)) > 0;
    return 4 * count >= lines->ends.count && count >= MIN(lines->ends.count, 2);
}

// Of prefixes that uncover as many records, the shortest wins: a longer one takes a column of the
// trace too.
static void try_starts_of(struct prefix_search *search, struct text line)
{
    struct prefix prefix = {0};
    for (size_t i = 0; i < MAX_CANDIDATES && prefix_next_candidate(&prefix, line); i++) {
        if (!is_common(&prefix, &search->window))
            continue;
        if (!clean_lines(&search->window, &prefix, false, &search->copy, &search->stripped)) {
            search->failed = true;
            return;
        }
        struct jury jury = search->jury;
        jury.excludes_bare |= !jury.only && !prefix_is_marked(&prefix);
        struct verdict verdict = judge(&search->stripped, jury);
        // The end of many a record is a list of addresses, which therefore counts for less.
        size_t records = verdict.best && !verdict.best->is_bare ? verdict.records * WINDOW_LINES
                                                                : verdict.records;
        if (records > search->best_records) {
            search->best = prefix;
            search->best_records = records;
        }
    }
}

// Leaves the prefix that uncovers the most records in `search->best`.
static void search_prefix(struct prefix_search *search, const struct line_index *head,
                          size_t windows)
{
    size_t count = head->ends.count, stride = MAX(count / windows, WINDOW_LINES);
    for (size_t first = 0; first < count && !search->failed &&
                           search->best_records < (size_t)CONVINCING_RECORDS * WINDOW_LINES;
         first += stride) {
        size_t lines = MIN(count - first, WINDOW_LINES);
        const char *end = head->block.start + head->ends.items[first + lines - 1];
        struct text window =
            text_between(line_index_get(head, first).start, MIN(end + 1, text_end(head->block)));
        search->failed = !line_index_build(&search->window, window, false);
        // A prompt may stand before every other line.
        for (size_t i = (lines - 1) / 2; i < MIN(lines, lines / 2 + 2) && !search->failed; i++)
            try_starts_of(search, line_index_get(&search->window, i));
    }
    line_index_free(&search->window);
    line_index_free(&search->stripped);
    buffer_free(&search->copy);
}

static bool is_clearly_better(const struct verdict *stripped, const struct verdict *plain)
{
    if (stripped->best && plain->best && plain->best->is_bare && !stripped->best->is_bare)
        return true;
    return 2 * stripped->records > 3 * plain->records;
}

// Judges the head as it is and, where that leaves many lines unexplained, without a prefix. False
// when memory runs out.
static bool judge_cleaned(struct head *head, struct jury jury, struct verdict *verdict)
{
    const struct prefix none = {0};
    *verdict = judge_quickly(&head->lines, jury);
    const struct format *format = jury.only ? jury.only : verdict->best;
    if (format && (!format_is_text(format) || !format->supplies))
        return true;
    // Only text is cleaned, and some binary formats are costly to ask.
    jury.excludes_binary = true;
    if (memchr(head->lines.block.start, '\033', head->lines.block.length)) {
        if (!head_clean(head, &none))
            return false;
        *verdict = judge_quickly(&head->lines, jury);
    }
    bool is_known = verdict->records >= CONVINCING_RECORDS;
    bool is_bare = verdict->best && verdict->best->is_bare && !jury.only;
    if ((!is_bare && 3 * verdict->records >= 2 * head->lines.ends.count) ||
        (jury.only && !jury.only->detect))
        return true;
    struct prefix_search search = {.jury = jury};
    search.jury.only = is_known && !is_bare ? verdict->best : jury.only;
    search.jury.excludes_bare = is_known && is_bare;
    search_prefix(&search, &head->lines, is_known ? 1 : MAX_WINDOWS);
    if (search.failed || search.best.length == 0)
        return !search.failed;
    if (!head_clean(head, &search.best))
        return false;
    struct verdict stripped = judge_quickly(&head->lines, jury);
    if (!is_clearly_better(&stripped, verdict))
        return head_clean(head, &none);
    *verdict = stripped;
    return true;
}

// Reads more and more of the head until it tells the format. A given format looks as far as
// detection would, for `open` to see the same head. How far depends on the bytes alone, never on
// when they arrive.
static bool look(struct input *input, const struct trace_options *options, struct head *head,
                 struct verdict *verdict, struct error *error)
{
    struct jury jury = {options->format, options->serves};
    size_t lines = options->is_live && !input_facts(input)->is_file ? FIRST_LIVE_LINES : 0;
    const struct format *const given[] = {jury.only, NULL};
    // Settings that describe the layout leave nothing to be found.
    bool is_described = jury.only && !jury.only->is_bare && jury.only->propose &&
                        settings_select_format(options->settings, given);
    for (size_t size = FIRST_LOOK; size <= LAST_LOOK;) {
        bool is_whole;
        if (!head_read(head, input, size, lines, &is_whole, error))
            return false;
        if (is_described)
            return head_clean(head, &(struct prefix){0}) || error_no_memory(error);
        bool is_short = lines > 0 && head->copy.length < size;
        if (!judge_cleaned(head, jury, verdict))
            return error_no_memory(error);
        if (is_whole || (jury.only && !jury.only->detect) ||
            (!verdict->rival && is_short && verdict->records >= CONVINCING_LIVE_RECORDS) ||
            (!is_short && verdict->records >= CONVINCING_RECORDS))
            break;
        lines = is_short && lines < LAST_LIVE_LINES ? lines + lines / 4 : 0;
        size *= is_short ? 1 : 16;
    }
    return true;
}

static const struct format *detect_folder(struct input *folder, const struct format *given,
                                          struct error *error)
{
    if (given && given->folder_mark)
        return given;
    for (const struct format *const *format = formats; *format && !given; format++) {
        struct input *mark = (*format)->folder_mark
                                 ? input_open_member(folder, (*format)->folder_mark, error)
                                 : NULL;
        input_close(mark);
        if (mark)
            return *format;
    }
    error_format(error, "%s: %s", input_facts(folder)->name, strerror(EISDIR));
    return NULL;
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
    if (input_facts(input)->is_folder)
        return detect_folder(input, given, error);
    if (!look(input, options, head, &verdict, error))
        return NULL;

    const char *name = input_facts(input)->name;
    struct text bytes = {head->copy.bytes, head->copy.length - LINES_PADDING};
    const char *reason = why_unreadable(bytes);
    // A pattern that skips the rest of its line would take such a file for one instruction.
    bool is_one_line =
        given && given->propose &&
        has_bare_returns(text_between(bytes.start, text_end(bytes) - (bytes.length > 0)));
    if (given && (given->read || !is_utf16(bytes)) && !is_one_line)
        return given;
    if (verdict.rival)
        error_format(error, "%s: this could be '%s' (%s) or '%s' (%s); choose with --trace-format",
                     name, verdict.best->name, verdict.best->summary, verdict.rival->name,
                     verdict.rival->summary);
    else if (verdict.best && !given &&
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

void detect_propose(const struct input *input, const struct trace_options *options,
                    struct head *head, bool is_unknown, struct error *error)
{
    if (options->format || !options->program || error->is_no_memory || head->lines.ends.count < 2)
        return;
    // The settings are for whole lines, and so must describe a prefix too.
    if (head->prefix.length > 0 && !head_clean(head, &(struct prefix){0}))
        return;
    struct buffer proposed = {0};
    for (const struct format *const *format = formats; *format && proposed.length == 0; format++) {
        if ((*format)->propose)
            (*format)->propose(&head->lines, options->program, is_unknown, &proposed);
    }
    if (proposed.length > 0) {
        error_format(error,
                     "%s: not a trace in any known format, but one of its columns has addresses "
                     "of the program",
                     input_facts(input)->name);
        settings_propose(options->settings, &proposed, error);
    }
    buffer_free(&proposed);
}
