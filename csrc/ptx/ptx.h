/* Finds a kernel's PTX, and turns it into instructions. The simulator shares this, so it needs only
 * the C library. Nothing that it reads is trusted. */
#ifndef CS_PTX_H
#define CS_PTX_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How much of a launch was read, or why none was. */
enum cs_reading {
    CS_READ_WHOLLY,
    CS_READ_IN_PART,
    CS_HAS_NO_PTX,
    CS_LOADED_UNSEEN,
    CS_CODE_NOT_NAMED,
    CS_BAD_PTX,
    CS_HUGE_PTX,
    CS_NO_DECOMPRESSOR,
    CS_READING_COUNT
};

/* One access by one thread. Without 32-bit wraps, its offset from the pointer would be `lost` larger. */
typedef struct {
    int64_t offset, lost;
    unsigned thread[3], block[3];
    int bytes, line; /* the first is 0 if there is no such access; the second if PTX has no lines */
    bool writes;
    int spare; /* the bytes at the end of a read that the source may never have asked for */
} cs_witness;

enum { CS_NAME_SIZE = 96, CS_PATH_SIZE = 256 };

/* What the simulator can see a kernel do wrong. The kernel goes on after the first four. */
enum cs_mishap_kind {
    CS_READ_OUTSIDE,
    CS_WROTE_OUTSIDE,
    CS_RACED,
    CS_SPLIT_AT_BARRIER,
    CS_STRAYED, /* far from any array */
    CS_REACHED_HOST,
    CS_WAS_MISALIGNED,
    CS_DEADLOCKED,
    CS_TIMED_OUT,
    CS_MISHAP_KINDS
};

enum cs_space { CS_GENERIC, CS_GLOBAL, CS_SHARED, CS_LOCAL, CS_CONSTANT, CS_PARAMETERS };

/* The witnesses' offsets are from the start of the array, or from null if the space is CS_GENERIC. The second
 * is the other side of a race or a barrier. */
typedef struct {
    int kind, space, parameter; /* the last is the one that points to the array, or -1 */
    int is_dynamic, is_atomic[2], is_in_warp[2];
    cs_witness first, second;
    uint64_t address, size;
    char variable[CS_NAME_SIZE], file[CS_PATH_SIZE], kernel[256];
    unsigned grid[3], block[3], shared;
} cs_mishap;

/* Only C reads the rest. */

/* What the checks give the simulator. It calls the second with its lock held. */
typedef struct {
    void (*count_unsupported)(const char *what);
    double (*timeout)(void);           /* of the launch that this thread is inside, or 0 */
    bool (*report)(const cs_mishap *); /* true if the launch is refused for it */
} cs_listener;

enum { CS_LARGEST_PTX = 48 << 20, CS_MOST_INSTRUCTIONS = 1 << 16 };
enum { CS_MAX_PARAMETERS = 96, CS_PARAMETER_BYTES = 4096 };

/* binaries.c. A binary is what the driver loads: a fatbin, a cubin, or PTX as text. */
typedef struct {
    const char *at;
    size_t size;
} cs_bytes;

/* The code for one architecture. A cubin or a text is a binary's only part, and its `arch` is 0. */
typedef struct {
    cs_bytes stored;
    uint64_t plain_size, flags;
    int arch;
    bool is_ptx, is_cubin;
} cs_part;

/* Of a pointer that the driver has accepted. It is `lasting` if it is part of a loaded library. */
cs_bytes cs_binary_at(const void *pointer, bool *lasting);
/* The caller frees it. It is null if the file cannot be read, or is larger than `most`. */
cs_bytes cs_read_binary(const char *path, size_t most);
bool cs_may_have_ptx(cs_bytes binary);
bool cs_next_part(cs_bytes binary, size_t *position, cs_part *part);
void cs_load_decompressors(void); /* it calls dlopen, so hold no lock */
/* These give 0 or a cs_reading. The caller frees the result, which is followed by a zero byte. */
int cs_unpack(const cs_part *part, cs_bytes *plain);
int cs_find_ptx(cs_bytes binary, int virtual_arch, int real_arch, char **text);
/* The next section from `index` on whose name starts with `prefix`. Gives the rest of its name, or null. */
const char *cs_next_section(cs_bytes cubin, const char *prefix, unsigned *index, cs_bytes *content);

/* `kind` is b, u, s or f as in PTX, h for bfloat16, p for a predicate, and ? for any other. */
typedef struct {
    char kind;
    uint8_t bits, lanes;
} cs_type;

/* The parser writes the rarer integer instructions in terms of these, and a guard as a branch. */
enum cs_operation {
    /* These take one or two integers; see integers.h. */
    CS_MOVE,
    CS_ADD,
    CS_SUBTRACT,
    CS_MULTIPLY,
    CS_SHIFT_LEFT,
    CS_AND,
    CS_OR,
    CS_XOR,
    /* So do these, and they first cut or extend each to the type `from`. */
    CS_EXTEND,
    CS_MULTIPLY_WIDE,
    CS_MULTIPLY_HIGH,
    CS_DIVIDE,
    CS_REMAINDER,
    CS_SHIFT_RIGHT,
    CS_MINIMUM,
    CS_MAXIMUM,
    CS_COMPARE,
    CS_COUNT_ONES, /* these two take one */
    CS_COUNT_LEADING_ZEROS,
    /* The rest are not arithmetic. */
    CS_SELECT,
    CS_UNPACK,
    CS_LOAD, /* the first input of these three is the address */
    CS_STORE,
    CS_ATOMIC,
    CS_BRANCH, /* where its input is true */
    CS_TRAP,
    CS_PACK,
    CS_OTHER,        /* its results are not known */
    CS_OTHER_ACCESS, /* nor is what it does through its inputs */
    CS_OTHER_CALL,   /* nor is anything that it does */
    /* These are only in a whole program. A call takes a function, `target` results, and the arguments. */
    CS_CALL,
    CS_RETURN
};

enum { CS_LESS = 1, CS_EQUAL = 2, CS_GREATER = 4 };
enum cs_term_kind { CS_NO_TERM, CS_REGISTER, CS_NUMBER, CS_VARIABLE, CS_POSITION, CS_DIMENSION };

/* An operand, plus `number`. The index of a position or a dimension counts x, y and z of the thread,
 * and then of the block. That of a word which is no term, such as a float, is its place in the text. */
typedef struct {
    uint8_t kind, bits;
    bool negated;
    uint32_t index;
    int64_t number;
} cs_term;

typedef struct {
    uint8_t operation, space;
    uint8_t true_if; /* of a comparison: the outcomes, as bits */
    cs_type type, from;
    bool is_flag;  /* volatile, relaxed, acquiring or releasing, or an atomic that can poll */
    bool releases; /* it is a fence, or has one of its own */
    uint16_t outputs, inputs, bytes;
    uint8_t unused; /* the bytes at the end of a load that go into registers which nothing reads */
    uint32_t terms, target, line; /* its outputs, and then its inputs, start at the first */
    uint32_t source;              /* the place of its opcode in the module's text */
} cs_instruction;

/* Variable 0 is the kernel's parameters. Dynamic shared memory has a size of -1. */
typedef struct {
    int space;
    int64_t alignment, size;
    char name[CS_NAME_SIZE];
    uint32_t source; /* the place of its whole name in the module's text */
} cs_variable;

/* Its registers and variables end where the next one's begin. Its results and parameters come first. */
typedef struct {
    uint32_t source, start, first_register, first_variable, parameter_count;
} cs_function;

typedef struct {
    uint32_t count, term_count, variable_count, register_count; /* a branch to `count` ends the thread */
    cs_instruction *code;
    cs_term *terms;
    cs_variable *variables;
    int parameter_count;
    struct {
        int offset, size;
        cs_type type; /* its kind is 0 for a structure */
    } parameters[CS_MAX_PARAMETERS];
    char file[CS_PATH_SIZE];
    unsigned bounds[3], cluster[3]; /* as it was compiled, or zeros */
    uint32_t function_count;        /* of a whole program, with the kernel first and one more at the end */
    cs_function *functions;
} cs_program;

/* module.c. It takes over the text, which must come from malloc. Null if memory has run out. */
typedef struct cs_ptx cs_ptx;
cs_ptx *cs_index_ptx(char *text);
bool cs_has_kernel(cs_ptx *ptx, const char *name);
void cs_free_ptx(cs_ptx *ptx);

/* parse.c. It gives 0 or a cs_reading. A whole program is for running: it keeps its calls and barriers. Any
 * other has each function in the place of its call, and needs the text no more. */
int cs_parse_kernel(cs_ptx *ptx, const char *name, bool is_whole, cs_program *program);
void cs_free_program(cs_program *program);

static inline cs_term *cs_inputs(const cs_program *program, const cs_instruction *x) {
    return program->terms + x->terms + x->outputs;
}

#endif
