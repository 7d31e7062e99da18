#include "image.h"

#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core.h"

/* Other libraries' data holds the sanitizers' red zones, and changes under us. */
#define RAW_MEMORY __attribute__((no_sanitize("address", "thread")))

enum { MOST_DATA = 32 << 20 };

/* The GNU hash table does not state the number of symbols: it ends with the last chain. */
static size_t count_symbols(const uint32_t *table) {
    uint32_t bucket_count = table[0], first = table[1], last = 0;
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
    for (uint32_t i = 0; i < bucket_count; i++)
        if (buckets[i] > last) last = buckets[i];
    if (last < first) return first;
    while (!(buckets[bucket_count + last - first] & 1)) last++;
    return last + 1;
}

/* The value of an entry in the dynamic section, or 0. */
static uintptr_t dynamic_value(const cs_image *image, ElfW(Sxword) tag) {
    for (int i = 0; i < image->segment_count; i++) {
        if (image->segments[i].p_type != PT_DYNAMIC) continue;
        const ElfW(Dyn) *entry = (void *)(image->base + image->segments[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
}

/* glibc has made these addresses absolute, except where the section is read-only. */
static void *dynamic_table(const cs_image *image, ElfW(Sxword) tag) {
    uintptr_t at = dynamic_value(image, tag);
    return (void *)(at && at < image->base ? image->base + at : at);
}

void cs_image_read_symbols(cs_image *image) {
    const uint32_t *hash = dynamic_table(image, DT_HASH);
    const uint32_t *gnu_hash = dynamic_table(image, DT_GNU_HASH);
    image->symbols = dynamic_table(image, DT_SYMTAB);
    image->names = dynamic_table(image, DT_STRTAB);
    image->symbol_count = hash ? hash[1] : gnu_hash ? count_symbols(gnu_hash) : 0;
}

/* The kernel leaves the gap between the loader's code and its data free, and other libraries come to lie
 * there: on RHEL 8 it is 2 MiB. So the loader's range ends with its code. */
static cs_image outline(const struct dl_phdr_info *info) {
    cs_image image = {.path = info->dlpi_name,
                      .base = info->dlpi_addr,
                      .low = UINTPTR_MAX,
                      .segments = info->dlpi_phdr,
                      .segment_count = info->dlpi_phnum};
    for (int i = 0; i < image.segment_count; i++) {
        const ElfW(Phdr) *segment = &image.segments[i];
        uintptr_t start = image.base + segment->p_vaddr;
        if (segment->p_type != PT_LOAD) continue;
        if (start < image.low) image.low = start;
        if (start + segment->p_memsz > image.high) image.high = start + segment->p_memsz;
        if (segment->p_flags & PF_X && image.base && image.base == getauxval(AT_BASE)) break;
    }
    return image;
}

/* glibc does not release dl_iterate_phdr's lock in a forked child, whose next dlopen would then
 * hang, so a fork waits for our walks. No other lock of ours is taken inside one: registered
 * first, this handler runs last. */
static pthread_mutex_t walking = PTHREAD_MUTEX_INITIALIZER;

static void lock(void) { pthread_mutex_lock(&walking); }
static void unlock(void) { pthread_mutex_unlock(&walking); }

__attribute__((constructor(101))) static void watch_forks(void) { pthread_atfork(lock, unlock, unlock); }

static int walk(int (*step)(struct dl_phdr_info *, size_t, void *), void *data) {
    lock();
    int result = dl_iterate_phdr(step, data);
    unlock();
    return result;
}

typedef struct {
    void (*visit)(const cs_image *, void *);
    void *context;
} visitor;

static int visit_one(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    cs_image image = outline(info);
    cs_image_read_symbols(&image);
    ((visitor *)data)->visit(&image, ((visitor *)data)->context);
    return 0;
}

void cs_each_image(void (*visit)(const cs_image *, void *), void *context) {
    walk(visit_one, &(visitor){visit, context});
}

static int find_one(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    cs_image *wanted = data;
    if (info->dlpi_addr > wanted->low) return 0;
    cs_image image = outline(info);
    if (wanted->low < image.low || wanted->low >= image.high) return 0;
    *wanted = image;
    return 1;
}

bool cs_image_at(uintptr_t address, cs_image *image) {
    image->low = address;
    return walk(find_one, image);
}

uintptr_t cs_image_function(const cs_image *image, size_t symbol) {
    const ElfW(Sym) *entry = &image->symbols[symbol];
    bool defined = entry->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(entry->st_info) == STT_FUNC;
    return defined ? image->base + entry->st_value : 0;
}

void *cs_image_lookup(const cs_image *image, const char *name) {
    for (size_t i = 0; i < image->symbol_count; i++)
        if (cs_image_function(image, i) && !strcmp(image->names + image->symbols[i].st_name, name))
            return (void *)cs_image_function(image, i);
    return NULL;
}

bool cs_image_imports(const cs_image *image, const char *name) {
    for (size_t i = 0; i < image->symbol_count; i++)
        if (image->symbols[i].st_shndx == SHN_UNDEF &&
            !strcmp(image->names + image->symbols[i].st_name, name))
            return true;
    return false;
}

RAW_MEMORY bool cs_image_has_text(const cs_image *image, const char *start, bool (*accept)(const char *)) {
    enum { MOST_CONSTANTS = 64 << 20, LONGEST_TEXT = 32 };
    size_t length = strlen(start);
    for (int i = 0; i < image->segment_count; i++) {
        const ElfW(Phdr) *segment = &image->segments[i];
        if (segment->p_type != PT_LOAD || (segment->p_flags & (PF_R | PF_W)) != PF_R) continue;
        /* Where code has a segment of its own, the constants lie in another. */
        if (segment->p_flags & PF_X && segment->p_offset) continue;
        const char *at = (const char *)(image->base + segment->p_vaddr);
        const char *end = at + (segment->p_filesz < MOST_CONSTANTS ? segment->p_filesz : MOST_CONSTANTS);
        for (; at + length <= end; at++) {
            if (at[0] != start[0] || at[length - 1] != start[length - 1]) continue;
            char text[LONGEST_TEXT + 1] = "";
            for (int n = 0; n < LONGEST_TEXT && at + n < end && (text[n] = at[n]); n++) continue;
            if (!strncmp(text, start, length) && accept(text)) return true;
        }
    }
    return false;
}

const char *cs_image_function_at(const cs_image *found, uintptr_t address) {
    cs_image image = *found;
    cs_image_read_symbols(&image);
    for (size_t i = 0; i < image.symbol_count; i++) {
        uintptr_t start = cs_image_function(&image, i);
        if (start && address - start < image.symbols[i].st_size)
            return image.names + image.symbols[i].st_name;
    }
    return NULL;
}

static int protection_at(const cs_image *image, uintptr_t address, uintptr_t page_size) {
    int protection = PROT_READ;
    for (int i = 0; i < image->segment_count; i++) {
        const ElfW(Phdr) *segment = &image->segments[i];
        uintptr_t start = image->base + segment->p_vaddr, end = start + segment->p_memsz;
        /* The loader protects the whole pages of the RELRO range, rounding both ends down. */
        if (segment->p_type == PT_GNU_RELRO && address >= (start & -page_size) &&
            address < (end & -page_size))
            return PROT_READ;
        if (segment->p_type == PT_LOAD && address >= start && address < end)
            protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                         (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

RAW_MEMORY bool cs_image_store(const cs_image *image, uintptr_t *word, uintptr_t value) {
    uintptr_t page_size = (uintptr_t)getpagesize();
    void *page = (void *)((uintptr_t)word & -page_size);
    int protection = protection_at(image, (uintptr_t)word, page_size);
    bool locked = !(protection & PROT_WRITE);
    /* Never writable and executable at once, which hardened systems forbid. */
    if (locked && mprotect(page, page_size, PROT_READ | PROT_WRITE)) return false;
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    return !locked || !mprotect(page, page_size, protection);
}

RAW_MEMORY bool cs_image_redirect(const cs_image *image, const char *name, uintptr_t function) {
    static const ElfW(Sxword) tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    bool found = false;
    for (int table = 0; table < 2; table++) {
        const ElfW(Rela) *entries = dynamic_table(image, tables[table][0]);
        size_t count = dynamic_value(image, tables[table][1]) / sizeof *entries;
        for (size_t i = 0; i < count; i++) {
            const ElfW(Sym) *symbol = &image->symbols[ELF64_R_SYM(entries[i].r_info)];
            if (strcmp(image->names + symbol->st_name, name)) continue;
            uintptr_t *slot = (uintptr_t *)(image->base + entries[i].r_offset);
            if (*slot != function && !cs_image_store(image, slot, function)) return false;
            found = true;
        }
    }
    return found;
}

static bool untouched(uintptr_t page) {
    unsigned char resident = 0;
    return mincore((void *)page, 1, &resident) || !(resident & 1);
}

RAW_MEMORY bool cs_image_replace(const cs_image *image, uintptr_t low, uintptr_t high,
                                 uintptr_t (*replacement)(const cs_image *, uintptr_t)) {
    uintptr_t page_size = (uintptr_t)getpagesize();
    bool complete = true;
    for (int i = 0; i < image->segment_count; i++) {
        const ElfW(Phdr) *segment = &image->segments[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W)) continue;
        uintptr_t start = image->base + segment->p_vaddr, end = start + segment->p_memsz;
        for (uintptr_t at = (start + 7) & ~(uintptr_t)7; at + 8 <= end;) {
            uintptr_t page = at & -page_size;
            uintptr_t stop = page + page_size < end ? page + page_size : end;
            /* Neither zero-filled data that was never written, nor the GPU code that makes some
             * segments huge, holds a pointer. A library may also have guard pages in its data. */
            bool zero_filled = page >= start + segment->p_filesz;
            bool skip = zero_filled ? untouched(page) : at - start > MOST_DATA;
            skip = skip || !cs_readable(at);
            for (; !skip && at + 8 <= stop; at += 8) {
                uintptr_t value = *(volatile uintptr_t *)at;
                if (value - low <= high - low && (value = replacement(image, value)))
                    complete &= cs_image_store(image, (uintptr_t *)at, value);
            }
            at = page + page_size;
        }
    }
    return complete;
}
