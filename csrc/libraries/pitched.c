/* Turns a box in pitched memory into an access. */
#include "pitched.h"

#include <string.h>

static int64_t saturated(uint64_t size) { return size > CS_HUGE ? CS_HUGE : (int64_t)size; }

static bool is_empty(cudaExtent box) { return !box.width || !box.height || !box.depth; }

static void name_part(cs_access *access, const cs_pitched *memory, int field) {
    if (memory->listed) access->entry = memory->entry;
    if (memory->in_structure) access->attribute = memory->writes * CS_FIELDS_OF_AN_END + field;
}

static cs_data data_of(const cs_pitched *memory, cudaExtent box) {
    int64_t pitch = saturated(memory->pitch);
    return (cs_data){.rows = saturated(box.width),
                     .cols = saturated(box.height),
                     .step = pitch,
                     .batch = saturated(box.depth),
                     .stride = cs_multiply(pitch, saturated(memory->height)),
                     .argument = memory->argument,
                     .ld = -1,
                     .type = CS_TYPE_BYTES,
                     .side = memory->side,
                     .alignment = memory->alignment,
                     .writes = memory->writes,
                     .labelled = memory->labelled};
}

static cs_access *add_access(cs_call *call, const cs_pitched *memory, const cs_data *data) {
    uint64_t offset = (memory->z * memory->height + memory->y) * memory->pitch + memory->x;
    cs_access *access = cs_add_block(call, data, memory->address + offset);
    if (access) name_part(access, memory, CS_ADDRESS_FIELD);
    return access;
}

/* The pitch means nothing to a single row, nor the height to a single slice. */
void cs_add_box(cs_call *call, const cs_pitched *memory, cudaExtent box) {
    if (is_empty(box)) return;
    cs_data data = data_of(memory, box);
    bool rows_fit = box.height == 1 || memory->pitch >= box.width;
    if (rows_fit && (box.depth == 1 || memory->height >= box.height)) {
        add_access(call, memory, &data);
        return;
    }
    cs_fault *fault = rows_fit ? cs_add_fault(call, CS_BAD_DIMENSION, memory->argument)
                               : cs_refuse_ld(call, &data, memory->pitch_argument);
    if (rows_fit) fault->value = saturated(memory->height), fault->least = data.cols;
    fault->access.region =
        (cs_region){memory->address, data.rows, {data.cols, data.batch}, {data.step, data.stride}};
    fault->access.itemsize = 1;
    name_part(&fault->access, memory, rows_fit ? CS_HEIGHT_FIELD : CS_PITCH_FIELD);
}

void cs_add_first_byte(cs_call *call, const cs_pitched *memory, cudaExtent box) {
    if (is_empty(box)) return;
    cs_data data = data_of(memory, (cudaExtent){1, 1, 1});
    cs_access *access = add_access(call, memory, &data);
    if (access) access->sized = false;
}

bool cs_add_list(cs_call *call, int argument, uint64_t count, size_t item_bytes) {
    cs_data list = cs_one_element(argument, CS_TYPE_BYTES, CS_ON_HOST, false);
    list.rows = cs_multiply(saturated(count), (int64_t)item_bytes);
    list.partial = true;
    uint64_t address = (uint64_t)call->values[argument];
    /* Most are the caller's locals, which no pass could find fault with. */
    if (cs_on_own_stack(address) && cs_on_own_stack(address + (uint64_t)list.rows - 1)) return true;
    cs_access *access = cs_add_block(call, &list, address);
    cs_validate(call);
    return access && !access->refused;
}

void cs_read_item(const cs_call *call, int argument, uint64_t index, void *item, size_t item_bytes) {
    memcpy(item, (const char *)(uintptr_t)call->values[argument] + index * item_bytes, item_bytes);
}
