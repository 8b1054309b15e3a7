// The symbolizer: the function, source line or variable at an address, in a system made of one or
// more ELF images.
//
// Addresses are those of the run, load bias included. Everything returned lives until
// program_free. Look-ups may come from any thread, also while one thread adds images.
//
// A program has one fixed view, in which no two images overlap: the later one is moved aside. Which
// of them a PC means at some moment of a run is for analysis/callstack/mappings.h to say.
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "isa/instruction.h"

struct module;
struct names;
struct program;

// How the paths of source files are given.
enum path_form {
    PATHS_AS_RECORDED,
    PATHS_TIDIED,   // without "dir/..", so that one file has one path
    PATHS_RESOLVED, // and without symbolic links, where the file is on this machine
};

struct program_options {
    const char *const *debug_dirs; // searched for separate debug files, before /usr/lib/debug
    size_t debug_dir_count;
    bool demangle;        // program_display_name demangles
    bool shortens_names;  // see labels.h
    bool qualifies_names; // "Uart::poll" where the debug info has only "poll"; addr2line does not
    bool names_plt_stubs; // as "printf@plt"; addr2line and nm do not
    bool splits_overlays; // sections that share an address become images of their own
    bool names_labels;    // a data label without a size is a variable
    enum path_form path_form;

    // For the runs of the program.
    bool finds_images;     // open those that a trace names or an image needs
    const char *sysroot;   // where they are looked for first, or NULL
    bool tolerates_misfit; // warn of a file whose code is not what ran, and do not refuse it

    struct warner warner;
};

// What callers may know of one ELF file.
struct image {
    const char *path;
    enum isa isa;
    unsigned address_size; // 4 or 8
    bool big_endian;
    bool position_independent;
    bool has_lines;
    bool placed;    // its bias is known; until then it is taken to be 0
    bool is_pinned; // by the linker or the user, so that no trace can place it elsewhere
    bool was_found; // the user did not give it: a trace names it, or another image needs it
    uint64_t bias;
    // Where another image lies at the same address, this one is moved aside. `bias` then includes
    // this distance, which is no part of the addresses that ran.
    uint64_t shift;
    const char *overlay; // the one section of the file that this image stands for, or NULL
    uint64_t entry, code_start, code_end; // as linked, without the bias
    uint64_t code_offset;                 // of `code_start` in the file
    struct text build_id;                 // raw bytes; may be empty
    struct text attributes; // the section in which the compiler lists the extensions that it used
    struct module *module;  // the symbolizer's own; NULL for a recalled image
};

// The bias with which the image really ran.
static inline uint64_t image_load_bias(const struct image *image)
{
    return image->bias - image->shift;
}

// A stretch of an image's code, as linked. Firmware may have several, far apart.
struct code_extent {
    uint64_t start, end;
};

// They are in order of address. Past the last, `end` is 0.
struct code_extent image_extent(const struct image *image, size_t index);

bool images_overlap(const struct image *a, uint64_t a_bias, const struct image *b, uint64_t b_bias);

// One function and the position in it. Unknown parts are NULL or 0.
struct frame {
    const char *function; // the source's name, not demangled: "main" also in "main.cold"
    const char *path;
    uint32_t line, column, discriminator;
    // Where the function is defined. With its name, this tells it from every other function.
    uint32_t declared_line;
    const char *declared_path;
};

// Stands between the names of functions that the linker has folded into one.
#define FOLDED_NAME_SEPARATOR " = "

struct location {
    const struct image *image; // NULL outside the code of every image
    const char *symbol;        // the symbol table's name for the code, not demangled, or NULL
    uint64_t symbol_start;
    // Innermost first, and at least one. Each further frame is the call that was inlined.
    const struct frame *frames;
    size_t depth;
    // Of the outermost frame's function, if it has one. "main.cold" has the entry of "main"; a
    // clone such as "f.constprop.0" has its own, but shares the declaration, where that is known.
    uint64_t entry;
    const char *declared_path;
    uint32_t declared_line;
};

// The options are copied; what they point to is borrowed.
struct program *program_create(const struct program_options *options, struct error *error);
void program_free(struct program *program);

// A copy with the same images, which another run can place at other biases. The two share all that
// is decoded, and may be used on different threads. The fork must be freed first.
struct program *program_fork(struct program *program, struct error *error);

// `bias` is NULL if the user gave none.
bool program_add_image(struct program *program, const char *path, const uint64_t *bias,
                       struct error *error);
// The same for the main program that a trace names.
bool program_add_found_program(struct program *program, const char *path, struct error *error);
// `bias` is the load bias, without a shift.
void program_place_image(struct program *program, size_t index, uint64_t bias);
// For an image that the run has not loaded, so that it claims none of the run's addresses.
void program_set_image_aside(struct program *program, size_t index);
const struct program_options *program_options(const struct program *program);
size_t program_image_count(const struct program *program);
const struct image *program_image(const struct program *program, size_t index);
// The image's index plus one; 0 for NULL, for which the program may be NULL too.
size_t program_image_number(const struct program *program, const struct image *image);

// For a saved profile whose ELF file is missing: these add an image without a file, and the
// location of one address in it. program_locate knows only those addresses of such an image.
// Strings and frames are borrowed. False when memory runs out.
bool program_recall_image(struct program *program, const struct image *image);
bool program_recall_location(struct program *program, uint64_t address,
                             const struct location *location);

// The image that has code at the address, or NULL.
const struct image *program_image_at(const struct program *program, uint64_t address);

// Fails only when memory runs out. Damaged debug info costs its own unit and gives one warning.
bool program_locate(struct program *program, uint64_t address, struct location *location,
                    struct error *error);

typedef ARRAY(struct frame) frame_list;

// Like program_locate, for many addresses that are each asked once: nothing is cached, and the
// frames are valid only until the caller's list is used again.
bool program_locate_into(struct program *program, uint64_t address, frame_list *frames,
                         struct location *location, struct error *error);

// The name to show: demangled if the options ask for that and it can be. NULL gives NULL.
const char *program_display_name(struct program *program, const char *name);

// Whether text and pages are to show short names. The program may be NULL.
bool program_shortens_names(const struct program *program);

// Fails if an ELF file has been written to since it was opened.
bool program_check_files(struct program *program, struct error *error);

// That, and fails if a name has stayed mangled for lack of memory. Call it before a result is
// delivered.
bool program_check_names(struct program *program, struct error *error);

// The contents of the loaded section or segment from this address on; empty if there is none.
struct text program_bytes(const struct program *program, uint64_t address);

// Decodes the instruction at an address. Unlike an opcode, the file also shows a call that is made
// of two instructions, such as "mov lr, pc" and a jump.
struct instruction instruction_at(const struct program *program, enum isa isa, bool thumb,
                                  uint64_t address);

// Whether code is Thumb. Where no symbol tells, it is taken to be like the entry point.
bool program_is_thumb(const struct program *program, uint64_t address);

// A code symbol. Each alias is a symbol of its own.
struct symbol {
    const char *name;
    const struct image *image;
    uint64_t start, size; // without the Thumb bit; the size is 0 if the symbol table says so
    bool is_function;     // typed as one, not a bare label
    bool is_thumb, is_weak;
    bool is_resolver; // of an indirect function: see ifunc.h
};

// Calls `visit` for each code symbol of each image in order of address, until it returns false.
void program_each_symbol(struct program *program,
                         bool (*visit)(void *context, const struct symbol *symbol), void *context);

// The same for one image. False if `visit` was.
bool image_each_symbol(const struct image *image,
                       bool (*visit)(void *context, const struct symbol *symbol), void *context);

// Where the compiler or linker has folded several functions of the source into the one that starts
// at this address, lists them all, with their symbols as `function`. Else the list is left empty.
// False when memory runs out.
bool program_folded_at(struct program *program, uint64_t address, frame_list *functions);

// Adds the paths of the files in the line tables of the images that program_each_line visits.
bool program_list_source_paths(struct program *program, struct names *paths);

// A row of a line table: code that came from one source line.
struct line_span {
    const struct image *image;
    uint64_t start, end; // equal for a line that has no instruction of its own at this place
    const char *path;
    uint32_t line;     // never 0
    bool is_statement; // where a debugger would stop for the line
};

// Calls `visit` for each row of each image, until it returns false. Rows of code that the linker
// discarded are left out, and so are libraries that the user has not given. Fails only when memory
// runs out.
bool program_each_line(struct program *program,
                       bool (*visit)(void *context, const struct line_span *span), void *context,
                       struct error *error);

// The variable that holds a data address, and the innermost struct field in it.
struct variable {
    const char *name; // "g_stats", not demangled; NULL if no variable holds the address
    uint64_t start, size;
    const char *field; // ".count", ".range.low", or ""; the elements of an array are not told apart
    uint64_t field_start, field_size;
    const char *symbol; // the symbol table's name: "count.0" for a static "count"
};

// Calls `visit` for each data symbol, until it returns false. `field` is left empty.
bool program_each_variable(struct program *program,
                           bool (*visit)(void *context, const struct variable *variable),
                           void *context, struct error *error);

// Whether any variable has a byte from `first` to `last`.
bool program_has_variables_in(struct program *program, uint64_t first, uint64_t last, bool *has_any,
                              struct error *error);

bool program_variable_at(struct program *program, uint64_t address, struct variable *variable,
                         struct error *error);

// "g_stats", "ns::count", "g_stats.range.low" or "grid[2][3].x": `field_start` and `field_size` are
// the bytes meant. Fails if there is no such variable, field or element, or if several have the
// name.
bool program_variable_named(struct program *program, const char *name, struct variable *variable,
                            struct error *error);
