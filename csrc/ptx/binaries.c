/* Takes the PTX out of a fatbin or a cubin. NVIDIA does not document the fatbin's layout. */
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ptx.h"

enum { WRAPPER_MAGIC = 0x466243B1, LZ4 = 0x2000, ZSTD = 0x8000 };
enum { FOR_ONE_GPU = 0x100000, FOR_ONE_FAMILY = 0x200000 }; /* as in sm_90a and sm_100f */
static const char fatbin_magic[] = "\x50\xED\x55\xBA", ptx_section[] = ".nv_debug_ptx_txt";

typedef struct {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
} fatbin_header;

typedef struct {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t compressed_size, unused[2], arch;
    uint64_t name, flags, reserved, plain_size;
} part_header;

/* A text may end before a whole magic number does. */
static bool starts_with(cs_bytes bytes, const char *magic) {
    return bytes.size >= 4 && !strncmp(bytes.at, magic, 4);
}

static bool lies_in(cs_bytes bytes, uint64_t offset, uint64_t size) {
    return offset <= bytes.size && size <= bytes.size - offset;
}

static bool copy_from(cs_bytes bytes, uint64_t offset, void *to, size_t size) {
    return lies_in(bytes, offset, size) && memcpy(to, bytes.at + offset, size);
}

static bool read_section(cs_bytes cubin, unsigned index, Elf64_Shdr *section) {
    Elf64_Ehdr header;
    return copy_from(cubin, 0, &header, sizeof header) && index < header.e_shnum &&
           copy_from(cubin, header.e_shoff + index * sizeof *section, section, sizeof *section);
}

const char *cs_next_section(cs_bytes cubin, const char *prefix, unsigned *index, cs_bytes *content) {
    Elf64_Ehdr header;
    Elf64_Shdr names, x;
    if (!copy_from(cubin, 0, &header, sizeof header) || !read_section(cubin, header.e_shstrndx, &names) ||
        !names.sh_size || !lies_in(cubin, names.sh_offset, names.sh_size) ||
        cubin.at[names.sh_offset + names.sh_size - 1])
        return NULL;
    while (read_section(cubin, (*index)++, &x)) {
        if (x.sh_name >= names.sh_size || !lies_in(cubin, x.sh_offset, x.sh_size)) continue;
        const char *name = cubin.at + names.sh_offset + x.sh_name;
        *content = (cs_bytes){cubin.at + x.sh_offset, x.sh_size};
        if (!strncmp(name, prefix, strlen(prefix))) return name + strlen(prefix);
    }
    return NULL;
}

/* Up to the end of what we read: the table of sections, and their names and contents. */
static size_t size_of_cubin(cs_bytes unbounded) {
    Elf64_Ehdr header;
    memcpy(&header, unbounded.at, sizeof header);
    size_t size = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
    Elf64_Shdr x;
    for (unsigned i = 0; read_section(unbounded, i, &x); i++)
        if ((x.sh_type == SHT_PROGBITS || x.sh_type == SHT_STRTAB) && x.sh_offset + x.sh_size > size)
            size = x.sh_offset + x.sh_size;
    return size;
}

cs_bytes cs_binary_at(const void *pointer, bool *lasting) {
    cs_bytes binary = {pointer, PTRDIFF_MAX};
    /* nvcc wraps a library's fatbin in a structure that points at it. */
    if ((*lasting = starts_with(binary, (const char *)&(uint32_t){WRAPPER_MAGIC})))
        memcpy(&binary.at, binary.at + 8, sizeof binary.at);
    fatbin_header header;
    if (starts_with(binary, fatbin_magic))
        memcpy(&header, binary.at, sizeof header), binary.size = header.header_size + header.size;
    else binary.size = starts_with(binary, ELFMAG) ? size_of_cubin(binary) : strlen(binary.at);
    return binary;
}

cs_bytes cs_read_binary(const char *path, size_t most) {
    struct stat facts = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char *content = file < 0 || fstat(file, &facts) || (size_t)facts.st_size > most
                        ? NULL
                        : calloc((size_t)facts.st_size + 1, 1);
    if (content && pread(file, content, (size_t)facts.st_size, 0) != facts.st_size)
        free(content), content = NULL;
    if (file >= 0) close(file);
    return (cs_bytes){content, (size_t)facts.st_size};
}

bool cs_may_have_ptx(cs_bytes binary) {
    cs_bytes section;
    return !starts_with(binary, ELFMAG) || cs_next_section(binary, ptx_section, &(unsigned){0}, &section);
}

bool cs_next_part(cs_bytes binary, size_t *position, cs_part *part) {
    enum { PTX = 1, CUBIN = 2 };
    fatbin_header whole;
    part_header x;
    if (!starts_with(binary, fatbin_magic)) {
        bool is_cubin = starts_with(binary, ELFMAG);
        *part = (cs_part){binary, binary.size, .is_ptx = !is_cubin, .is_cubin = is_cubin};
        return !(*position)++;
    }
    if (!copy_from(binary, 0, &whole, sizeof whole)) return false;
    size_t at = *position ? *position : whole.header_size;
    if (!copy_from(binary, at, &x, sizeof x) || x.header_size < sizeof x ||
        !lies_in(binary, at + x.header_size, x.size) || x.compressed_size > x.size)
        return false;
    bool is_packed = x.flags & (LZ4 | ZSTD);
    *part = (cs_part){.stored = {binary.at + at + x.header_size, is_packed ? x.compressed_size : x.size},
                      .plain_size = is_packed ? x.plain_size : x.size,
                      .flags = x.flags,
                      .arch = (int)x.arch,
                      .is_ptx = x.kind == PTX,
                      .is_cubin = x.kind == CUBIN};
    *position = at + x.header_size + x.size;
    return true;
}

/* A thunk cannot call Python, so these are the system's libraries, which its package manager needs too. */
static size_t (*_Atomic zstd)(void *to, size_t room, const void *from, size_t size);
static int (*_Atomic lz4)(const char *from, char *to, int size, int room);

static void *function_of(const char *soname, const char *name) {
    void *library = dlopen(soname, RTLD_LAZY), *function = library ? dlsym(library, name) : NULL;
    if (!function) dlerror();
    return function;
}

void cs_load_decompressors(void) {
    if (!zstd) zstd = function_of("libzstd.so.1", "ZSTD_decompress");
    if (!lz4) lz4 = function_of("liblz4.so.1", "LZ4_decompress_safe");
}

int cs_unpack(const cs_part *part, cs_bytes *plain) {
    size_t size = part->plain_size, made = size;
    cs_bytes from = part->stored;
    if ((part->flags & ZSTD && !zstd) || (part->flags & LZ4 && !lz4)) return CS_NO_DECOMPRESSOR;
    char *to = size <= CS_LARGEST_PTX && from.size <= CS_LARGEST_PTX ? malloc(size + 1) : NULL;
    if (!to) return CS_HUGE_PTX;
    if (part->flags & ZSTD) made = zstd(to, size, from.at, from.size);
    else if (part->flags & LZ4) made = (size_t)lz4(from.at, to, (int)from.size, (int)size);
    else memcpy(to, from.at, size);
    if (made != size) return free(to), CS_BAD_PTX;
    to[size] = 0;
    *plain = (cs_bytes){to, size};
    return 0;
}

/* -lineinfo puts the PTX into the cubin, with a zero byte after each line. A linked cubin has a section
 * for each source file. This frees the cubin. */
static int take_text_of(cs_bytes cubin, char **text) {
    size_t length = 0;
    cs_bytes section;
    char *all = malloc(cubin.size + 1);
    for (unsigned i = 0; all && cs_next_section(cubin, ptx_section, &i, &section);)
        for (size_t at = 0; at < section.size && length < cubin.size; at++)
            all[length++] = section.at[at] ? section.at[at] : '\n';
    free((void *)cubin.at);
    if (!length) return free(all), CS_HAS_NO_PTX;
    all[length] = 0;
    *text = all;
    return 0;
}

/* sm_90 and sm_90a have one number, and differ in their code. The driver runs the more special. */
static uint64_t speciality(const cs_part *x, int real_arch) {
    if (x->flags & FOR_ONE_GPU) return x->arch == real_arch ? 3 : 0;
    return x->flags & FOR_ONE_FAMILY ? (x->arch / 10 == real_arch / 10 ? 2 : 0) : 1;
}

/* __CUDA_ARCH__ can change a kernel, so only the PTX that the running code was compiled from will do. */
int cs_find_ptx(cs_bytes binary, int virtual_arch, int real_arch, char **text) {
    cs_part x, ptx = {0}, cubin = {0};
    for (size_t at = 0; cs_next_part(binary, &at, &x);) {
        cs_part *best = x.is_ptx ? &ptx : &cubin;
        bool fits = !x.arch || x.arch == (x.is_ptx ? virtual_arch : real_arch);
        if (fits && (x.is_ptx || x.is_cubin) &&
            speciality(&x, real_arch) > (best->stored.at ? speciality(best, real_arch) : 0))
            *best = x;
    }
    bool is_source =
        ptx.is_ptx && (!cubin.is_cubin || speciality(&ptx, real_arch) == speciality(&cubin, real_arch));
    if (!is_source && !cubin.is_cubin) return CS_HAS_NO_PTX;
    cs_bytes plain;
    int failure = cs_unpack(is_source ? &ptx : &cubin, &plain);
    if (failure || !is_source) return failure ? failure : take_text_of(plain, text);
    *text = (char *)plain.at;
    return 0;
}
