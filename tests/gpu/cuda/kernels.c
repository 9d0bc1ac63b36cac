/*
 * Interprets a module of PTX with one kernel, thread after thread and at once. It knows only what
 * examples/heat_gpu.c needs: a few instructions, no jump, and parameters of 64 bits.
 */
#include "tests/gpu/model/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_NAMES 64
#define MOST_INSTRUCTIONS 64
#define MOST_OPERANDS 4
#define SEPARATORS " \n\t,[]"

enum opcode {
    MOVE,
    MULTIPLY_ADD,
    ADD,
    SUBTRACT,
    DIVIDE,
    AT_LEAST,
    ADD_REAL,
    MULTIPLY_REAL,
    LOAD,
    STORE,
    RETURN
};

/* The first names. The kernel's parameters follow. */
enum { ALWAYS, BLOCK, THREADS, THREAD, FIRST_PARAMETER };

union word {
    uint64_t whole;
    double real;
    void *address;
};

/* Registers, parameters and constants all have a name and a word. */
struct module {
    char *text;
    const char *kernel, *names[MOST_NAMES];
    union word words[MOST_NAMES];
    unsigned name_count, parameter_count, instruction_count;
    struct instruction {
        enum opcode opcode;
        unsigned guard, operands[MOST_OPERANDS];
    } instructions[MOST_INSTRUCTIONS];
};

static enum opcode opcode_named(const char *name)
{
    static const struct {
        const char *name;
        enum opcode opcode;
    } known[] = {{"mov.u32", MOVE},
                 {"cvt.u64.u32", MOVE},
                 {"ld.param.u64", MOVE},
                 {"mad.wide.u32", MULTIPLY_ADD},
                 {"mad.lo.u64", MULTIPLY_ADD},
                 {"add.u64", ADD},
                 {"sub.u64", SUBTRACT},
                 {"div.u64", DIVIDE},
                 {"setp.ge.u64", AT_LEAST},
                 {"add.rn.f64", ADD_REAL},
                 {"mul.rn.f64", MULTIPLY_REAL},
                 {"ld.f64", LOAD},
                 {"st.f64", STORE},
                 {"ret", RETURN}};
    for (size_t i = 0; name && i < sizeof known / sizeof *known; i++)
        if (strcmp(known[i].name, name) == 0)
            return known[i].opcode;
    model_violation("the stand-in does not know the instruction %s", name ? name : "");
}

static unsigned place_of(struct module *module, const char *name)
{
    for (unsigned place = 0; place < module->name_count; place++)
        if (strcmp(module->names[place], name) == 0)
            return place;
    if (module->name_count == MOST_NAMES)
        model_violation("the kernel has too many names");
    bool is_real = strncmp(name, "0d", 2) == 0;
    module->words[module->name_count].whole =
        is_real ? strtoull(name + 2, NULL, 16) : strtoull(name, NULL, 10);
    module->names[module->name_count] = name;
    return module->name_count++;
}

static void parse_statement(struct module *module, char *statement)
{
    char *rest, *word = strtok_r(statement, SEPARATORS, &rest);
    if (!word || strcmp(word, ".reg") == 0 || *word == '}')
        return;
    if (module->instruction_count == MOST_INSTRUCTIONS)
        model_violation("the kernel is too long");
    struct instruction *instruction = &module->instructions[module->instruction_count++];
    if (*word == '@') {
        instruction->guard = place_of(module, word + 1);
        word = strtok_r(NULL, SEPARATORS, &rest);
    }
    instruction->opcode = opcode_named(word);
    for (unsigned i = 0; i < MOST_OPERANDS && (word = strtok_r(NULL, SEPARATORS, &rest)); i++)
        instruction->operands[i] = place_of(module, word);
}

static void parse(struct module *module)
{
    const char *const first_names[FIRST_PARAMETER] = {"1", "%ctaid.x", "%ntid.x", "%tid.x"};
    for (unsigned i = 0; i < FIRST_PARAMETER; i++)
        place_of(module, first_names[i]);
    for (char *comment = module->text; (comment = strstr(comment, "//"));)
        memset(comment, ' ', strcspn(comment, "\n"));
    char *head = strstr(module->text, ".entry"), *body = head ? strchr(head, '{') : NULL, *rest;
    if (!body)
        model_violation("the module has no kernel");
    *body++ = '\0';
    module->kernel = strtok_r(head + strlen(".entry"), SEPARATORS "(", &rest);
    for (const char *word; (word = strtok_r(NULL, SEPARATORS ")", &rest));)
        if (*word != '.')
            place_of(module, word);
    module->parameter_count = module->name_count - FIRST_PARAMETER;
    for (char *statement; (statement = strsep(&body, ";"));)
        parse_statement(module, statement);
}

static void *on_device(void *address)
{
    if (!allocation_of(address, sizeof(double)))
        model_violation("the kernel has touched %p, which is not the device's", address);
    return address;
}

static void run_thread(struct module *module)
{
    union word *words = module->words;
    for (unsigned i = 0; i < module->instruction_count; i++) {
        const struct instruction *instruction = &module->instructions[i];
        const unsigned *operands = instruction->operands;
        union word *to = &words[operands[0]], a = words[operands[1]], b = words[operands[2]];
        if (!words[instruction->guard].whole)
            continue;
        // clang-format off
        switch (instruction->opcode) {
        case MOVE:          *to = a; break;
        case MULTIPLY_ADD:  to->whole = a.whole * b.whole + words[operands[3]].whole; break;
        case ADD:           to->whole = a.whole + b.whole; break;
        case SUBTRACT:      to->whole = a.whole - b.whole; break;
        case DIVIDE:        to->whole = b.whole ? a.whole / b.whole : UINT64_MAX; break;
        case AT_LEAST:      to->whole = a.whole >= b.whole; break;
        case ADD_REAL:      to->real = a.real + b.real; break;
        case MULTIPLY_REAL: to->real = a.real * b.real; break;
        case LOAD:          model_move(to, on_device(a.address), sizeof *to, 0); break;
        case STORE:         model_move(on_device(to->address), &a, sizeof a, 0); break;
        case RETURN:        return;
        }
        // clang-format on
    }
}

static void save_for_ptxas(const char *ptx)
{
    const char *path = getenv("GPU_STAND_IN_PTX");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (path && (!file || fputs(ptx, file) < 0 || fclose(file) != 0))
        model_violation("cannot write %s: %m", path);
}

static unsigned load(void **loaded, const char *ptx)
{
    struct module *module = calloc(1, sizeof *module);
    if (!module || !(module->text = strdup(ptx))) {
        free(module);
        return DRIVER_OUT_OF_MEMORY;
    }
    save_for_ptxas(ptx);
    parse(module);
    *loaded = module;
    return DRIVER_SUCCESS;
}

static unsigned unload(struct module *module)
{
    free(module->text);
    free(module);
    return DRIVER_SUCCESS;
}

static unsigned find(void **kernel, struct module *module, const char *name)
{
    *kernel = module;
    return strcmp(module->kernel, name) == 0 ? DRIVER_SUCCESS : DRIVER_INVALID_VALUE;
}

static unsigned run(struct module *module, unsigned blocks, unsigned threads, void **arguments)
{
    union word *words = module->words;
    for (unsigned i = 0; i < module->parameter_count; i++)
        memcpy(&words[FIRST_PARAMETER + i], arguments[i], sizeof *words);
    words[THREADS].whole = threads;
    for (words[BLOCK].whole = 0; words[BLOCK].whole < blocks; words[BLOCK].whole++)
        for (words[THREAD].whole = 0; words[THREAD].whole < threads; words[THREAD].whole++)
            run_thread(module);
    return blocks && threads ? DRIVER_SUCCESS : DRIVER_INVALID_VALUE;
}

unsigned cuModuleLoadData(void **module, const void *ptx)
{
    return MODEL_CALL(NEEDS_RELAXED, load(module, ptx));
}

unsigned cuModuleUnload(void *module)
{
    return MODEL_RELEASE(unload(module));
}

unsigned cuModuleGetFunction(void **kernel, void *module, const char *name)
{
    return MODEL_CALL(NEEDS_HEALTH, find(kernel, module, name));
}

unsigned cuLaunchKernel(void *kernel, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                        unsigned threads_x, unsigned threads_y, unsigned threads_z,
                        unsigned shared_bytes, void *stream, void **arguments, void **extra)
{
    bool is_simple =
        blocks_y * blocks_z * threads_y * threads_z == 1 && !shared_bytes && !stream && !extra;
    return MODEL_CALL(NEEDS_HEALTH, is_simple ? run(kernel, blocks_x, threads_x, arguments)
                                              : DRIVER_NOT_SUPPORTED);
}
