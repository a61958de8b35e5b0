#pragma once

#include <linux/perf_event.h>

#include <optional>

#include "common/base/byte_cursor.h"
#include "common/base/result.h"
#include "common/perf/record.h"

namespace numatop::perf {

// The parts of an event's attr that decide how its records are laid out.
struct RecordLayout {
    uint64_t sample_type = 0;
    uint64_t read_format = 0;
    uint64_t branch_sample_type = 0;
    uint64_t user_register_mask = 0;
    uint64_t interrupt_register_mask = 0;
    bool sample_id_all = false;

    static RecordLayout of(const perf_event_attr& attr) {
        return {attr.sample_type,      attr.read_format,      attr.branch_sample_type,
                attr.sample_regs_user, attr.sample_regs_intr, attr.sample_id_all != 0};
    }
};

// In all of these, `record` is one whole record with its header, aligned to 8 bytes.

uint32_t type_of(Bytes record);

// Fills in `sample`, which must be new. False if the record is too short for its fields.
bool decode_sample(Bytes record, const RecordLayout& layout, Sample& sample);

// Any other record. Nothing, for a kind that numatop has no use for.
Result<std::optional<Record>> decode_side_record(Bytes record, const RecordLayout& layout);

// These read one field, so that records can be routed and ordered before they are decoded. Both
// yield 0 where the record lacks it, as those that perf makes up do.
uint64_t event_id_of(Bytes record, const RecordLayout& layout);
Time time_of(Bytes record, const RecordLayout& layout);

}  // namespace numatop::perf
