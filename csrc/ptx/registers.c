/* The registers of a walk, as a history of writes. */
#include "walk.h"

void cs_recall(const cs_box *box, const cs_write *write, cs_value *value) {
    *value = write->value;
    if (value->knowledge != CS_KNOWN) return;
    for (int i = write->axes; i < box->count; i++) {
        int parent = box->axes[i].parent;
        value->steps[i] =
            parent < 0 ? 0 : value->steps[parent] * (uint64_t)(box->axes[i].scale / box->axes[parent].scale);
    }
    for (int i = 0; i < box->count; i++) {
        value->first += value->steps[i] * (uint64_t)box->axes[i].start;
        if (box->axes[i].extent == 1) value->steps[i] = 0;
    }
}

static void read_position(const cs_box *box, int dimension, cs_value *value) {
    value->first--;
    for (int i = 0; i < box->first_loop; i++) {
        const cs_axis *axis = &box->axes[i];
        if (axis->dimension != dimension) continue;
        value->first -= (uint64_t)(axis->start * axis->scale);
        if (axis->extent > 1) value->steps[i] = (uint64_t)-axis->scale;
    }
}

void cs_read_term(cs_walker *w, const cs_box *box, const cs_term *term, cs_value *value) {
    const cs_sizes *sizes = w->gathered.sizes;
    if (term->kind == CS_REGISTER) {
        cs_write *write = &w->writes[w->latest[term->index]];
        write->read_at = w->time;
        cs_recall(box, write, value);
    } else {
        *value = (cs_value){.knowledge = term->kind ? CS_KNOWN : CS_DEPENDS_ON_DATA};
    }
    if (term->kind == CS_VARIABLE) value->first = CS_VARIABLE_ADDRESS, value->base = (int16_t)~term->index;
    if (term->kind >= CS_POSITION)
        value->first = (term->index < 3 ? sizes->block : sizes->grid)[term->index % 3];
    if (term->kind == CS_POSITION) read_position(box, (int)term->index, value);
    value->first = (value->first + (uint64_t)term->number) ^ term->negated;
}

void cs_write_register(cs_walker *w, const cs_box *box, uint32_t name, const cs_value *value) {
    if (w->write_count == CS_MOST_WRITES) return (void)(w->ran_out = true);
    cs_write *write = &w->writes[w->write_count];
    *write = (cs_write){*value, name, w->latest[name], .axes = box->count};
    for (int i = 0; i < box->count; i++) write->value.first -= value->steps[i] * (uint64_t)box->axes[i].start;
    w->latest[name] = w->write_count++;
}

void cs_forget_outputs(cs_walker *w, const cs_instruction *x, int knowledge) {
    static const cs_box no_box;
    const cs_term *in = cs_inputs(&w->analysis->program, x);
    w->time += x->outputs / 8;
    for (const cs_term *out = in - x->outputs; out < in; out++)
        if (out->kind && w->writes[w->latest[out->index]].value.knowledge != knowledge)
            cs_write_register(w, &no_box, out->index, &(cs_value){.knowledge = (uint8_t)knowledge});
}

void cs_undo_writes(cs_walker *w, uint32_t count) {
    while (w->write_count > count) {
        const cs_write *write = &w->writes[--w->write_count];
        w->latest[write->name] = write->previous;
    }
}
