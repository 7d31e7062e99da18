/* NCCL, between the threads or processes of one machine. Each message is a file in the temporary
 * folder. A call, or its group, first sends all that it has, and then waits for what it needs. */
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "blas.h"

enum { SUCCESS, CUDA_FAILED, SYSTEM_ERROR, INVALID_ARGUMENT = 4, INVALID_USAGE };
enum { INT8, UINT8, INT32, UINT32, INT64, UINT64, FLOAT16, FLOAT32, FLOAT64, BFLOAT16 };
enum { COPY = -1, SUM, PRODUCT, MAXIMUM, MINIMUM, AVERAGE };
enum { VERSION = 22809, TYPE_COUNT = 12, MOST_RANKS = 16, MOST_STEPS = 256, EVERY_RANK = -1 };
static const size_t item_sizes[TYPE_COUNT] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};

typedef struct {
    char path[128];
} unique_id;

struct communicator {
    unique_id id;
    int rank, ranks, device;
    unsigned sent[MOST_RANKS], received[MOST_RANKS];
};

/* One message. What is received replaces what is there, or is combined with it. */
struct step {
    struct communicator *communicator;
    CUstream stream;
    uintptr_t address;
    size_t bytes;
    int peer, type, operation;
    bool sends;
    char *contents;
};

static _Thread_local struct {
    int depth, count;
    struct step *steps;
} group;

#define ENTER(communicator) \
    SIM_LOCK; \
    SIM_REQUIRE(sim_handle_live(SIM_COMMUNICATOR, communicator), INVALID_ARGUMENT)

static int unsupported(const char *reason) { return sim_unsupported("NCCL", reason, INVALID_USAGE); }

int ncclGetVersion(int *version) { return *version = VERSION, SUCCESS; }

const char *ncclGetErrorString(int status) {
    return status == INVALID_ARGUMENT ? "invalid argument" : status ? "failed" : "no error";
}

const char *ncclGetLastError(void) { return ""; }

/* Aliases for profilers. The generated stubs return a status, but these must return text. */
const char *pncclGetErrorString(int status) { return ncclGetErrorString(status); }
const char *pncclGetLastError(void) { return ncclGetLastError(); }

int ncclGetUniqueId(unique_id *id) {
    const char *folder = getenv("TMPDIR");
    unsigned long long number;
    SIM_REQUIRE(getrandom(&number, sizeof number, 0) == sizeof number, SYSTEM_ERROR);
    *id = (unique_id){""};
    int length = snprintf(id->path, sizeof id->path, "%s/nccl-%llx", folder ? folder : "/tmp", number);
    return length < (int)sizeof id->path ? SUCCESS : SYSTEM_ERROR;
}

static int create(struct communicator **made, int ranks, unique_id id, int rank, int device) {
    SIM_LOCK;
    SIM_REQUIRE(made && rank >= 0 && rank < ranks, INVALID_ARGUMENT);
    SIM_REQUIRE(ranks <= MOST_RANKS, unsupported("more than 16 ranks"));
    SIM_REQUIRE(sim_primary_context(device), CUDA_FAILED);
    SIM_REQUIRE(*made = sim_handle_new(SIM_COMMUNICATOR, sizeof **made), SYSTEM_ERROR);
    **made = (struct communicator){.id = id, .rank = rank, .ranks = ranks, .device = device};
    return SUCCESS;
}

int ncclCommInitRank(struct communicator **made, int ranks, unique_id id, int rank) {
    SIM_LOCK;
    SIM_REQUIRE(!sim_bind_context(), CUDA_FAILED);
    return create(made, ranks, id, rank, sim_current_context()->device);
}

int ncclCommInitAll(struct communicator **made, int ranks, const int *devices) {
    SIM_LOCK;
    unique_id id;
    SIM_REQUIRE(!sim_bind_context(), CUDA_FAILED);
    SIM_TRY(ncclGetUniqueId(&id));
    for (int i = 0; i < ranks; i++) SIM_TRY(create(made + i, ranks, id, i, devices ? devices[i] : i));
    return SUCCESS;
}

int ncclCommDestroy(struct communicator *communicator) {
    SIM_LOCK;
    return !communicator || sim_handle_delete(SIM_COMMUNICATOR, communicator) ? SUCCESS : INVALID_ARGUMENT;
}

int ncclCommFinalize(struct communicator *communicator) {
    ENTER(communicator);
    return SUCCESS;
}

int ncclCommAbort(struct communicator *communicator) { return ncclCommDestroy(communicator); }

#define GETTER(name, value) \
    int ncclComm##name(struct communicator *communicator, int *answer) { \
        ENTER(communicator); \
        return *answer = value, SUCCESS; \
    }

GETTER(Count, communicator->ranks)
GETTER(UserRank, communicator->rank)
GETTER(CuDevice, communicator->device)
GETTER(GetAsyncError, SUCCESS)

#define COMBINED(a, b) \
    (how == PRODUCT   ? a * b \
     : how == MAXIMUM ? (a < b ? b : a) \
     : how == MINIMUM ? (a < b ? a : b) \
     : divides        ? (a + b) / (__typeof__(a))ranks \
                      : a + b)
#define COMBINE(code, Number) \
    case code: \
        for (size_t at = 0; at < step->bytes; at += sizeof(Number)) { \
            Number a, b; \
            memcpy(&a, memory + at, sizeof a), memcpy(&b, step->contents + at, sizeof b); \
            a = COMBINED(a, b); \
            memcpy(memory + at, &a, sizeof a); \
        } \
        break;

static CUresult run(CUcontext context, const void *arguments) {
    const struct step *step = arguments;
    char *memory = sim_kernel_span(context, step->address, step->bytes, step->sends ? SIM_READ : SIM_WRITE);
    SIM_REQUIRE(memory, CUDA_ERROR_ILLEGAL_ADDRESS);
    int how = step->operation, ranks = step->communicator->ranks;
    bool divides = how == AVERAGE && step->peer == ranks - 1;
    if (step->sends) memcpy(step->contents, memory, step->bytes);
    else if (how == COPY) memcpy(memory, step->contents, step->bytes);
    else switch (step->type) {
            COMBINE(INT8, int8_t)
            COMBINE(UINT8, uint8_t)
            COMBINE(INT32, int32_t)
            COMBINE(UINT32, uint32_t)
            COMBINE(INT64, int64_t)
            COMBINE(UINT64, uint64_t)
            COMBINE(FLOAT32, float)
            COMBINE(FLOAT64, double) default : for (size_t at = 0; at < step->bytes; at += 2) {
                cudaDataType type = step->type == FLOAT16 ? CUDA_R_16F : CUDA_R_16BF;
                double a = creal(sim_load(memory + at, type)), b = creal(sim_load(step->contents + at, type));
                sim_store(memory + at, type, COMBINED(a, b));
            }
        }
    return CUDA_SUCCESS;
}

/* The files are passed on at once, so a graph cannot hold this work. */
static int touch_memory(const struct step *step) {
    static const struct sim_work work = {"communicate", run, NULL, sizeof *step};
    SIM_LOCK;
    CUstreamCaptureStatus capturing = CU_STREAM_CAPTURE_STATUS_NONE;
    CUcontext context = sim_primary_context(step->communicator->device);
    SIM_REQUIRE(!cuCtxPushCurrent_v2(context), CUDA_FAILED);
    bool failed =
        cuStreamIsCapturing(step->stream, &capturing) || capturing || sim_submit(step->stream, &work, step);
    cuCtxPopCurrent_v2(&context);
    return capturing ? unsupported("a call in a graph capture") : failed ? CUDA_FAILED : SUCCESS;
}

/* A message gets its name only when it is whole. */
static int pass_on(const struct step *step) {
    struct communicator *its = step->communicator;
    char name[192], draft[200];
    snprintf(name, sizeof name, "%.127s-%d-%d-%u", its->id.path, step->sends ? its->rank : step->peer,
             step->sends ? step->peer : its->rank, (step->sends ? its->sent : its->received)[step->peer]++);
    snprintf(draft, sizeof draft, "%s-draft", name);
    if (step->sends) SIM_TRY(touch_memory(step));
    else
        while (access(name, F_OK)) usleep(1000);
    FILE *file = step->sends ? fopen(draft, "wx") : fopen(name, "r");
    SIM_REQUIRE(file, SYSTEM_ERROR);
    bool whole = step->sends ? fwrite(step->contents, step->bytes, 1, file)
                             : fread(step->contents, step->bytes, 1, file) && fgetc(file) == EOF;
    SIM_REQUIRE(!fclose(file) && !(step->sends ? rename(draft, name) : unlink(name)), SYSTEM_ERROR);
    SIM_REQUIRE(whole, INVALID_USAGE);
    return step->sends ? SUCCESS : touch_memory(step);
}

int ncclGroupStart(void) { return group.depth++, SUCCESS; }

int ncclGroupEnd(void) {
    SIM_REQUIRE(group.depth, INVALID_USAGE);
    if (--group.depth) return SUCCESS;
    int status = SUCCESS;
    for (int sends = 1; sends >= 0; sends--)
        for (int i = 0; !status && i < group.count; i++) {
            struct step step = group.steps[i];
            if (step.sends != sends) continue;
            status = (step.contents = calloc(1, step.bytes)) ? pass_on(&step) : SYSTEM_ERROR;
            free(step.contents);
        }
    free(group.steps);
    group.steps = NULL, group.count = 0;
    return status;
}

/* The peers of one side of a call, and whether each has its own part of the buffer. */
struct side {
    const void *buffer;
    int peer;
    bool takes_part, in_parts;
};

static int queue(struct communicator *its, size_t count, int type, int operation, CUstream stream,
                 struct side from, struct side to) {
    ENTER(its);
    SIM_REQUIRE(type >= 0 && type < TYPE_COUNT, INVALID_ARGUMENT);
    if (operation != COPY && its->ranks > 1) {
        SIM_REQUIRE(operation <= AVERAGE, unsupported("an operator that the program made"));
        SIM_REQUIRE(type <= BFLOAT16, unsupported("a reduction of 8-bit floats"));
    }
    SIM_REQUIRE(group.count + 2 * its->ranks <= MOST_STEPS, unsupported("so large a group"));
    SIM_REQUIRE(group.steps || (group.steps = calloc(MOST_STEPS, sizeof *group.steps)), SYSTEM_ERROR);
    size_t bytes = count * item_sizes[type];
    for (int peer = 0; bytes && peer < its->ranks; peer++)
        for (int sends = 0; sends < 2; sends++) {
            struct side side = sends ? from : to;
            if (!side.takes_part || (side.peer != EVERY_RANK && side.peer != peer)) continue;
            uintptr_t address = (uintptr_t)side.buffer + (side.in_parts ? (size_t)peer * bytes : 0);
            group.steps[group.count++] =
                (struct step){its, stream, address, bytes, peer, type, peer ? operation : COPY, sends, NULL};
        }
    return SUCCESS;
}

#define NOTHING ((struct side){0})
#define WITH(buffer, peer) ((struct side){buffer, peer, true, false})
#define WITH_ALL(buffer) WITH(buffer, EVERY_RANK)
#define IN_PARTS(buffer) ((struct side){buffer, EVERY_RANK, true, true})
#define AT_ROOT(side) (rank == root ? side : NOTHING)
#define LIST(...) __VA_ARGS__
#define TRANSFER(name, parameters, named_rank, operation, from, to) \
    int nccl##name(LIST parameters, struct communicator *its, CUstream stream) { \
        int rank, ranks; \
        SIM_TRY(ncclCommUserRank(its, &rank) || ncclCommCount(its, &ranks) ? INVALID_ARGUMENT : 0); \
        SIM_REQUIRE(named_rank >= 0 && named_rank < ranks, INVALID_ARGUMENT); \
        ncclGroupStart(); \
        int queued = queue(its, count, type, operation, stream, from, to), ended = ncclGroupEnd(); \
        return queued ? queued : ended; \
    }
#define BOTH const void *send, void *receive, size_t count, int type
#define ONE void *buffer, size_t count, int type

TRANSFER(AllReduce, (BOTH, int op), 0, op, WITH_ALL(send), WITH_ALL(receive))
TRANSFER(Reduce, (BOTH, int op, int root), root, op, WITH(send, root), AT_ROOT(WITH_ALL(receive)))
TRANSFER(ReduceScatter, (BOTH, int op), 0, op, IN_PARTS(send), WITH_ALL(receive))
TRANSFER(Broadcast, (BOTH, int root), root, COPY, AT_ROOT(WITH_ALL(send)), WITH(receive, root))
TRANSFER(Bcast, (ONE, int root), root, COPY, AT_ROOT(WITH_ALL(buffer)), WITH(buffer, root))
TRANSFER(AllGather, (BOTH), 0, COPY, WITH_ALL(send), IN_PARTS(receive))
TRANSFER(AlltoAll, (BOTH), 0, COPY, IN_PARTS(send), IN_PARTS(receive))
TRANSFER(Gather, (BOTH, int root), root, COPY, WITH(send, root), AT_ROOT(IN_PARTS(receive)))
TRANSFER(Scatter, (BOTH, int root), root, COPY, AT_ROOT(IN_PARTS(send)), WITH(receive, root))
TRANSFER(Send, (ONE, int peer), peer, COPY, WITH(buffer, peer), NOTHING)
TRANSFER(Recv, (ONE, int peer), peer, COPY, NOTHING, WITH(buffer, peer))
