// The parts of the symbolizer that no command prints as they are, on tests/data/symbols.
#include "unit.h"

#include "base/process.h"
#include "program/program.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static const uint64_t bias = 0x7000000;
static struct error error;

// The file stays mapped after it is removed.
static struct program *build(const char *debug_flag)
{
    char path[] = "/tmp/tracegloss-unit-XXXXXX";
    close(mkstemp(path));
    const char *command[] = {"gcc",
                             "-O2",
                             debug_flag,
                             "-nostdlib",
                             "-static",
                             "-ffunction-sections",
                             "-freorder-blocks-and-partition",
                             "-Wl,-e,main,--gc-sections",
                             "tests/data/symbols/main.c",
                             "tests/data/symbols/sum.c",
                             "-o",
                             path,
                             NULL};
    struct buffer printed = {0};
    assert_true(process_capture(command, &printed, &error));
    buffer_free(&printed);
    struct program *program = program_create(&(struct program_options){0}, &error);
    assert_true(program_add_image(program, path, &bias, &error));
    unlink(path);
    return program;
}

struct symbol_search {
    const char *name;
    uint64_t starts[2];
    size_t count;
};

static bool note_symbol(void *context, const struct symbol *symbol)
{
    struct symbol_search *search = context;
    if (strcmp(symbol->name, search->name) == 0)
        search->starts[search->count++] = symbol->start;
    return search->count < COUNT_OF(search->starts);
}

static struct symbol_search find_symbols(struct program *program, const char *name)
{
    struct symbol_search search = {name};
    program_each_symbol(program, note_symbol, &search);
    return search;
}

static struct location locate(struct program *program, uint64_t address)
{
    struct location location;
    assert_true(program_locate(program, address, &location, &error));
    return location;
}

TEST(a_cold_part_has_the_name_and_entry_of_its_function)
{
    const char *debug_flags[] = {"-g", "-g0"};
    for (size_t i = 0; i < COUNT_OF(debug_flags); i++) {
        struct program *program = build(debug_flags[i]);
        struct symbol_search cold = find_symbols(program, "main.cold");
        assert_int_equal(cold.count, 1);
        struct location location = locate(program, cold.starts[0]);
        assert_string_equal(location.frames[location.depth - 1].function, "main");
        assert_int_equal(location.entry, find_symbols(program, "main").starts[0]);
        program_free(program);
    }
}

TEST(static_functions_of_one_name_differ_in_their_declarations)
{
    struct program *program = build("-g");
    struct symbol_search helpers = find_symbols(program, "helper");
    assert_int_equal(helpers.count, 2);
    struct location first = locate(program, helpers.starts[0]);
    struct location second = locate(program, helpers.starts[1]);
    assert_string_equal(basename(first.declared_path), "main.c");
    assert_int_equal(first.declared_line, 31);
    assert_string_equal(basename(second.declared_path), "sum.c");
    assert_int_equal(second.declared_line, 5);
    assert_int_equal(second.entry, helpers.starts[1]);
    program_free(program);
}

TEST(variables_are_found_by_name_field_and_index)
{
    static const struct {
        const char *name;
        uint64_t offset, size;
    } parts[] = {
        {"stats", 0, 44},
        {"stats.range.high", 6, 2},
        {"stats.mixed.bytes[3]", 11, 1},
        {"stats.inner", 12, 4},
        {"stats.level", 17, 1},
        {"stats.grid[1]", 30, 12},
        {"stats.grid[1][2].high", 40, 2},
        {"calls", 0, 4},
    };
    static const char *const refusals[][2] = {
        {"nothing.x", "no variable named 'nothing'"},
        {"stats.range.mid", "stats.range has no field 'mid'"},
        {"stats.grid[2]", "stats.grid has no element 2"},
        {"stats.count[0]", "stats.count has no element 0"},
        {"stats.grid[i]", "only .FIELD and [NUMBER]"},
        {"twin", "more than one variable"},
    };
    struct program *program = build("-g");
    struct variable named, at;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        assert_true(program_variable_named(program, parts[i].name, &named, &error));
        assert_int_equal(named.field_start - named.start, parts[i].offset);
        assert_int_equal(named.field_size, parts[i].size);
        assert_true(program_variable_at(program, named.field_start, &at, &error));
        assert_int_equal(at.start, named.start);
        assert_true(named.start > bias);
    }
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        assert_false(program_variable_named(program, refusals[i][0], &named, &error));
        assert_non_null(strstr(error.message, refusals[i][1]));
    }
    program_free(program);
}

struct line_survey {
    struct program *program;
    uint64_t statements; // a bit for each line of sum.c
    size_t disagreements;
};

static bool survey_line(void *context, const struct line_span *span)
{
    struct line_survey *survey = context;
    if (span->is_statement && strcmp(basename(span->path), "sum.c") == 0)
        survey->statements |= UINT64_C(1) << span->line;
    struct error unused;
    struct location location;
    if (span->end > span->start)
        survey->disagreements +=
            !program_locate(survey->program, span->end - 1, &location, &unused) ||
            location.frames[0].path != span->path || location.frames[0].line != span->line;
    return true;
}

static void *survey_lines(void *context)
{
    struct line_survey *survey = context;
    struct error unused;
    survey->disagreements += !program_each_line(survey->program, survey_line, survey, &unused);
    return NULL;
}

TEST(line_rows_are_the_live_ones_and_agree_with_look_ups_on_any_thread)
{
    struct program *program = build("-g");
    struct line_survey surveys[4];
    pthread_t threads[COUNT_OF(surveys)];
    for (size_t i = 0; i < COUNT_OF(surveys); i++) {
        surveys[i] = (struct line_survey){program};
        assert_int_equal(pthread_create(&threads[i], NULL, survey_lines, &surveys[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(surveys); i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(surveys[i].disagreements, 0);
        // Line 12 is in a function that nothing calls.
        assert_int_equal(surveys[i].statements & (1 << 7 | 1 << 12 | 1 << 19), 1 << 7 | 1 << 19);
    }
    program_free(program);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cold_part_has_the_name_and_entry_of_its_function),
        cmocka_unit_test(static_functions_of_one_name_differ_in_their_declarations),
        cmocka_unit_test(variables_are_found_by_name_field_and_index),
        cmocka_unit_test(line_rows_are_the_live_ones_and_agree_with_look_ups_on_any_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
