/* cuRAND's host API. The statuses and faults are cuRAND's. The numbers are not: each is a hash of
 * the seed and of its place in the sequence, whatever the generator's type. */
#include <math.h>

#include "simulator.h"

enum {
    SUCCESS,
    NOT_INITIALIZED = 101,
    ALLOCATION_FAILED,
    TYPE_ERROR,
    OUT_OF_RANGE,
    LENGTH_NOT_MULTIPLE,
    LAUNCH_FAILURE = 201
};
enum {
    PSEUDO_DEFAULT = 100,
    XORWOW,
    MRG32K3A = 121,
    MTGP32 = 141,
    MT19937,
    PHILOX = 161,
    QUASI_DEFAULT = 200,
    SOBOL32,
    SCRAMBLED_SOBOL32,
    SOBOL64,
    SCRAMBLED_SOBOL64
};
enum { ORDER_BEST = 100, ORDER_SEEDED = 102, ORDER_DYNAMIC = 104, ORDER_QUASI = 201 };
enum { MOST_DIMENSIONS = 20000 };

struct generator {
    int type;
    bool on_host;
    unsigned dimensions;
    uint64_t seed, place;
    CUstream stream;
};

struct request {
    enum { BITS, UNIFORM, NORMAL, LOG_NORMAL, POISSON } distribution;
    void *output;
    size_t count, itemsize;
    double mean, deviation;
    size_t alignment;
    uint64_t seed, place;
};

static bool is_quasi(int type) { return type >= QUASI_DEFAULT && type <= SCRAMBLED_SOBOL64; }

static int create(struct generator **made, int type, bool on_host) {
    SIM_LOCK;
    if (type == PSEUDO_DEFAULT) type = XORWOW;
    SIM_REQUIRE(made, NOT_INITIALIZED);
    SIM_REQUIRE(type == XORWOW || type == MRG32K3A || type == MTGP32 || type == MT19937 || type == PHILOX ||
                    is_quasi(type),
                TYPE_ERROR);
    SIM_REQUIRE(*made = sim_handle_new(SIM_GENERATOR, sizeof **made), ALLOCATION_FAILED);
    **made = (struct generator){.type = type, .on_host = on_host, .dimensions = 1};
    return SUCCESS;
}

int curandCreateGenerator(struct generator **made, int type) { return create(made, type, false); }

int curandCreateGeneratorHost(struct generator **made, int type) { return create(made, type, true); }

/* cuRAND reads a destroyed generator's freed memory, and as a rule finds no type that it knows. */
#define ENTER(generator) \
    SIM_LOCK; \
    SIM_REQUIRE(generator, NOT_INITIALIZED); \
    SIM_REQUIRE(sim_handle_live(SIM_GENERATOR, generator), TYPE_ERROR)

int curandDestroyGenerator(struct generator *generator) {
    ENTER(generator);
    sim_handle_delete(SIM_GENERATOR, generator);
    return SUCCESS;
}

int curandSetStream(struct generator *generator, CUstream stream) {
    ENTER(generator);
    generator->stream = stream;
    return SUCCESS;
}

int curandSetPseudoRandomGeneratorSeed(struct generator *generator, unsigned long long seed) {
    ENTER(generator);
    SIM_REQUIRE(!is_quasi(generator->type), TYPE_ERROR);
    generator->seed = seed;
    return SUCCESS;
}

int curandSetGeneratorOffset(struct generator *generator, unsigned long long offset) {
    ENTER(generator);
    SIM_REQUIRE(generator->type != MTGP32 && generator->type != MT19937, TYPE_ERROR);
    generator->place = offset;
    return SUCCESS;
}

/* There is one order here, so the choice is only checked. */
int curandSetGeneratorOrdering(struct generator *generator, int order) {
    ENTER(generator);
    if (is_quasi(generator->type)) return order == ORDER_QUASI ? SUCCESS : OUT_OF_RANGE;
    SIM_REQUIRE(order != ORDER_SEEDED || generator->type == XORWOW, OUT_OF_RANGE);
    SIM_REQUIRE(order != ORDER_DYNAMIC || generator->type != MT19937, OUT_OF_RANGE);
    return order >= ORDER_BEST && order <= ORDER_DYNAMIC ? SUCCESS : OUT_OF_RANGE;
}

int curandSetQuasiRandomGeneratorDimensions(struct generator *generator, unsigned dimensions) {
    ENTER(generator);
    SIM_REQUIRE(is_quasi(generator->type), TYPE_ERROR);
    SIM_REQUIRE(dimensions && dimensions <= MOST_DIMENSIONS, OUT_OF_RANGE);
    generator->dimensions = dimensions;
    return SUCCESS;
}

/* There is no state to prepare. */
int curandGenerateSeeds(struct generator *generator) {
    ENTER(generator);
    return SUCCESS;
}

/* SplitMix64. */
static uint64_t next_bits(uint64_t *state) {
    uint64_t x = *state += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

/* Above 0, and at most 1. */
static double next_uniform(uint64_t *state) { return ((next_bits(state) >> 11) + 1) * 0x1p-53; }

static double next_normal(uint64_t *state, double mean, double deviation) {
    double radius = sqrt(-2 * log(next_uniform(state)));
    return mean + deviation * radius * cos(2 * M_PI * next_uniform(state));
}

/* Counts arrivals, unless there are so many that the normal distribution serves. */
static uint32_t next_poisson(uint64_t *state, double mean) {
    if (mean > 100) return (uint32_t)fmin(next_normal(state, mean, sqrt(mean)) + 0.5, UINT32_MAX);
    uint32_t count = 0;
    for (double time = 0; (time -= log(next_uniform(state))) < mean;) count++;
    return count;
}

static void store_one(const struct request *request, uint64_t state, char *place) {
    bool wide = request->itemsize == 8;
    if (request->distribution == BITS || request->distribution == POISSON) {
        uint64_t whole =
            request->distribution == BITS ? next_bits(&state) : next_poisson(&state, request->mean);
        memcpy(place, wide ? (void *)&whole : &(uint32_t){(uint32_t)whole}, request->itemsize);
        return;
    }
    double real = request->distribution == UNIFORM ? next_uniform(&state)
                                                   : next_normal(&state, request->mean, request->deviation);
    if (request->distribution == LOG_NORMAL) real = exp(real);
    memcpy(place, wide ? (void *)&real : &(float){(float)real}, request->itemsize);
}

static void store_all(const struct request *request, char *data) {
    uint64_t seed = request->seed, start = next_bits(&seed) + request->place;
    for (size_t i = 0; i < request->count; i++)
        store_one(request, next_bits(&(uint64_t){start + i}), data + i * request->itemsize);
}

static CUresult run(CUcontext context, const void *arguments) {
    const struct request *request = arguments;
    uintptr_t address = (uintptr_t)request->output;
    SIM_REQUIRE(address % request->alignment == 0, CUDA_ERROR_MISALIGNED_ADDRESS);
    SIM_REQUIRE(request->count <= SIZE_MAX / request->itemsize, CUDA_ERROR_ILLEGAL_ADDRESS);
    char *data = sim_kernel_span(context, address, request->count * request->itemsize, SIM_WRITE);
    SIM_REQUIRE(data, CUDA_ERROR_ILLEGAL_ADDRESS);
    store_all(request, data);
    return CUDA_SUCCESS;
}

static int generate(struct generator *generator, struct request request) {
    static const struct sim_work work = {"generate", run, NULL, sizeof request};
    ENTER(generator);
    if (!request.count) return SUCCESS;
    bool has_64_bits = generator->type >= SOBOL64;
    SIM_REQUIRE(request.distribution != BITS || has_64_bits == (request.itemsize == 8), TYPE_ERROR);
    SIM_REQUIRE(request.distribution != POISSON || request.mean > 0, OUT_OF_RANGE);
    /* These two types make normal numbers in pairs, and store each pair with one instruction. */
    bool in_pairs = (request.distribution == NORMAL || request.distribution == LOG_NORMAL) &&
                    (generator->type == XORWOW || generator->type == MRG32K3A);
    SIM_REQUIRE(request.count % (in_pairs ? 2 : generator->dimensions) == 0, LENGTH_NOT_MULTIPLE);
    request.alignment = request.itemsize * (in_pairs ? 2 : 1);
    request.seed = generator->seed;
    request.place = generator->place;
    generator->place += request.count;
    if (generator->on_host) { /* a device address crashes here, as it does in cuRAND */
        store_all(&request, request.output);
        return SUCCESS;
    }
    bool failed = sim_bind_context() || sim_submit(generator->stream, &work, &request);
    return failed ? LAUNCH_FAILURE : SUCCESS;
}

#define DEFINE(name, Element, kind, average, spread, ...) \
    int curandGenerate##name(struct generator *generator, Element *output, size_t count, ##__VA_ARGS__) { \
        return generate(generator, (struct request){.distribution = kind, \
                                                    .output = output, \
                                                    .count = count, \
                                                    .itemsize = sizeof *output, \
                                                    .mean = average, \
                                                    .deviation = spread}); \
    }

DEFINE(, unsigned, BITS, 0, 0)
DEFINE(LongLong, unsigned long long, BITS, 0, 0)
DEFINE(Uniform, float, UNIFORM, 0, 0)
DEFINE(UniformDouble, double, UNIFORM, 0, 0)
DEFINE(Normal, float, NORMAL, mean, deviation, float mean, float deviation)
DEFINE(NormalDouble, double, NORMAL, mean, deviation, double mean, double deviation)
DEFINE(LogNormal, float, LOG_NORMAL, mean, deviation, float mean, float deviation)
DEFINE(LogNormalDouble, double, LOG_NORMAL, mean, deviation, double mean, double deviation)
DEFINE(Poisson, unsigned, POISSON, lambda, 0, double lambda)
DEFINE(PoissonMethod, unsigned, POISSON, lambda, 0, double lambda, int method)
