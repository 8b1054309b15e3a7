#include "cli/run_command_line.h"

#include "formats/tgt/targets.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *keep(struct qemu_command *command, const char *string)
{
    return arena_copy(&command->storage, string, strlen(string));
}

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

// As a shell would find the program.
static bool find_program(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/'))
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && access(path, F_OK) == 0;
    const char *variable = getenv("PATH");
    struct text folders = text_of(variable ? variable : "/usr/bin:/bin");
    for (struct text folder; text_take_until(&folders, ':', &folder);) {
        folder = folder.length > 0 ? folder : text_of(".");
        if (snprintf(path, PATH_MAX, "%.*s/%s", (int)folder.length, folder.start, name) <
                PATH_MAX &&
            is_file(path) && access(path, X_OK) == 0)
            return true;
    }
    return false;
}

static bool add_image(struct qemu_command *command, const char *path, struct error *error)
{
    char absolute[PATH_MAX];
    struct elf elf;
    if (!realpath(path, absolute))
        return error_system(error, path);
    if (!elf_open(&elf, absolute, error))
        return false;
    if (array_push(&command->images, elf))
        return true;
    elf_close(&elf);
    return error_no_memory(error);
}

// The file may as well be a raw image, or be missing, which is for QEMU to say.
static bool add_if_elf(struct qemu_command *command, const char *path, struct error *error)
{
    error->is_no_memory = false;
    return !is_file(path) || add_image(command, path, error) || !error->is_no_memory;
}

static bool is_option(const char *word, const char *name)
{
    return word[0] == '-' && strcmp(word + 1 + (word[1] == '-'), name) == 0;
}

// "loader,file=fw.elf,cpu-num=0", in which a path doubles its commas.
static bool add_loaded_file(struct qemu_command *command, const char *device, struct error *error)
{
    const char *at = strstr(device, "file=");
    if (!at || !strstr(device, "loader"))
        return true;
    char path[PATH_MAX];
    size_t length = 0;
    for (at += strlen("file="); *at && (*at != ',' || *++at == ',') && length + 1 < sizeof path;
         at++)
        path[length++] = *at;
    path[length] = '\0';
    return add_if_elf(command, path, error);
}

// The kernel comes first, since the first image counts as the program.
static bool add_firmware(struct qemu_command *command, struct error *error)
{
    const char *kernel = qemu_command_option(command, "kernel");
    const char *bios = qemu_command_option(command, "bios");
    bool done = (!kernel || add_if_elf(command, kernel, error)) &&
                (!bios || add_if_elf(command, bios, error));
    for (size_t i = 0; done && i + 1 < command->arguments.count; i++) {
        if (is_option(command->arguments.items[i], "device"))
            done = add_loaded_file(command, command->arguments.items[i + 1], error);
    }
    return done;
}

// How many of the arguments are QEMU's own. In user mode the guest's command follows them.
static size_t option_count(const struct qemu_command *command)
{
    static const char *const flags[] = {"singlestep",
                                        "one-insn-per-tb",
                                        "strace",
                                        "perfmap",
                                        "jitdump",
                                        "version",
                                        "help",
                                        "h",
                                        ""};
    const struct strings *words = &command->arguments;
    if (command->header.flags & TGT_SYSTEM_MODE)
        return words->count;
    size_t count = 0;
    while (count < words->count && words->items[count][0] == '-') {
        bool is_flag = false;
        for (size_t i = 0; i < COUNT_OF(flags); i++)
            is_flag |= is_option(words->items[count], flags[i]);
        count += is_flag || count + 1 == words->count ? 1 : 2;
    }
    return count;
}

const char *qemu_command_option(const struct qemu_command *command, const char *name)
{
    const struct strings *words = &command->arguments;
    for (size_t i = option_count(command); i-- > 0;) {
        if (is_option(words->items[i], name))
            return i + 1 < words->count ? words->items[i + 1] : "";
    }
    return NULL;
}

bool qemu_command_sets(const struct qemu_command *command, const char *name, const char *text)
{
    const char *value = qemu_command_option(command, name);
    return value && strstr(value, text);
}

bool qemu_command_add(struct qemu_command *command, const char *name, const char *value,
                      struct error *error)
{
    struct strings *words = &command->arguments;
    if (!value || !(value = keep(command, value)) || !array_reserve(words, 2))
        return error_no_memory(error);
    memmove(words->items + 2, words->items, words->count * sizeof *words->items);
    words->items[0] = name;
    words->items[1] = value;
    words->count += 2;
    return true;
}

static bool lacks_qemu(const char *name, struct error *error)
{
    return error_set(error, "%s is not installed; on Debian and Ubuntu it is in the package %s",
                     name, tgt_package_of_qemu(text_of(name)));
}

static bool take_qemu(struct qemu_command *command, const char *qemu, struct error *error)
{
    char path[PATH_MAX];
    if (!find_program(qemu, path))
        return strchr(qemu, '/') ? error_system(error, qemu) : lacks_qemu(qemu, error);
    command->qemu = qemu;
    struct text name = text_of(basename(qemu));
    bool is_system = text_find(name, "-system") || text_find(name, "-kvm");
    command->header.flags = is_system ? TGT_SYSTEM_MODE : 0;
    size_t program = option_count(command);
    if (is_system ? !add_firmware(command, error)
                  : program < command->arguments.count &&
                        !add_if_elf(command, command->arguments.items[program], error))
        return false;
    // The file knows better: qemu-system-aarch64 also runs 32-bit firmware.
    command->header = command->images.count > 0 ? tgt_header_of_elf(&command->images.items[0])
                                                : tgt_header_of_qemu(name);
    command->header.flags = is_system ? TGT_SYSTEM_MODE : 0;
    return true;
}

static bool is_script(const char *path)
{
    char start[2];
    FILE *file = fopen(path, "re");
    bool is = file && fread(start, sizeof start, 1, file) == 1 && memcmp(start, "#!", 2) == 0;
    if (file)
        fclose(file);
    return is;
}

static bool choose_user_mode(struct qemu_command *command, const char *program, struct error *error)
{
    const char *target = tgt_target_name(&command->header);
    if (!target)
        return error_set(error, "%s: its machine is not known here; put QEMU's name before it",
                         program);
    char name[64], path[PATH_MAX];
    snprintf(name, sizeof name, "qemu-%s-static", target);
    bool has_static = find_program(name, path);
    snprintf(name, sizeof name, "qemu-%s", target);
    char plain[PATH_MAX];
    bool has_plain = find_program(name, plain);
    if (!has_plain && !has_static)
        return lacks_qemu(name, error);
    command->qemu = keep(command, has_plain ? plain : path);
    return command->qemu || error_no_memory(error);
}

static bool take_program(struct qemu_command *command, const char *program, struct error *error)
{
    char path[PATH_MAX];
    if (!find_program(program, path))
        return strchr(program, '/')
                   ? error_system(error, program)
                   : error_set(error,
                               "%s: no such program in PATH; for one in this folder write ./%s",
                               program, program);
    if (is_script(path))
        return error_set(error, "%s is a script; put its interpreter before it", program);
    if (!add_image(command, path, error))
        return false;
    command->header = tgt_header_of_elf(&command->images.items[0]);
    // The guest sees its name as it was typed.
    return choose_user_mode(command, program, error) &&
           ((command->arguments.items[0] = keep(command, path)) || error_no_memory(error)) &&
           qemu_command_add(command, "-0", program, error);
}

bool qemu_command_of(struct qemu_command *command, const struct strings *words, struct error *error)
{
    *command = (struct qemu_command){0};
    const char *first = words->items[0];
    bool is_qemu = text_starts_with(text_of(basename(first)), "qemu-");
    for (size_t i = is_qemu; i < words->count; i++) {
        if (!array_push(&command->arguments, words->items[i]))
            return error_no_memory(error);
    }
    return is_qemu ? take_qemu(command, first, error) : take_program(command, first, error);
}

void qemu_command_free(struct qemu_command *command)
{
    for (size_t i = 0; i < command->images.count; i++)
        elf_close(&command->images.items[i]);
    free(command->images.items);
    free(command->arguments.items);
    arena_free(&command->storage);
}
