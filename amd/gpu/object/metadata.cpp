// The metadata of a large library runs to hundreds of megabytes, nearly all of it about kernel
// arguments, so it is read as a stream of events and no tree is built.
#include <cstddef>  // msgpack's visitor header needs both, and includes neither
#include <cstdint>
#define MSGPACK_NO_BOOST
#include <msgpack/null_visitor.hpp>
#include <msgpack/unpack.hpp>

#include "amd/gpu/object/kernel.h"

namespace numatop::gpu {
namespace {

template <typename Value>
struct MetadataField {
    std::string_view key;
    std::optional<Value> KernelNeeds::* member;
};

constexpr MetadataField<uint32_t> kCountFields[] = {
    {".vgpr_count", &KernelNeeds::vgprs},
    {".agpr_count", &KernelNeeds::agprs},
    {".sgpr_count", &KernelNeeds::sgprs},
    {".vgpr_spill_count", &KernelNeeds::vgpr_spills},
    {".sgpr_spill_count", &KernelNeeds::sgpr_spills},
    {".group_segment_fixed_size", &KernelNeeds::lds_bytes},
    {".private_segment_fixed_size", &KernelNeeds::scratch_bytes},
    {".kernarg_segment_size", &KernelNeeds::kernarg_bytes},
    {".wavefront_size", &KernelNeeds::wavefront_size},
    {".max_flat_workgroup_size", &KernelNeeds::max_workgroup_size},
};
constexpr MetadataField<bool> kFlagFields[] = {
    {".uses_dynamic_stack", &KernelNeeds::dynamic_stack},
    {".workgroup_processor_mode", &KernelNeeds::workgroup_processor_mode},
};
constexpr MetadataField<Dimensions> kDimensionFields[] = {
    {".reqd_workgroup_size", &KernelNeeds::workgroup_size},
    {".cluster_dims", &KernelNeeds::cluster_dimensions},
};

class MetadataVisitor : public msgpack::null_visitor {
public:
    explicit MetadataVisitor(std::vector<KernelMetadata>& kernels) : kernels_(kernels) {}

    bool start_map(uint32_t /*size*/) {
        if (in_kernel_list_ && depth_ == kList) in_kernel_ = true;
        return descend();
    }
    bool end_map() {
        if (--depth_ == kList) finish_kernel();
        return true;
    }
    bool start_map_key() {
        if (depth_ == kTop || depth_ == kKernel) {
            key_ = {};
            in_key_ = true;
        }
        return true;
    }
    bool end_map_key() {
        in_key_ = false;
        return true;
    }
    bool start_array(uint32_t size) {
        if (depth_ == kTop) in_kernel_list_ = key_ == "amdhsa.kernels";
        if (depth_ == kKernel) dimensions_read_ = size == dimensions_.size() ? 0 : kNotDimensions;
        return descend();
    }
    bool end_array() {
        --depth_;
        if (depth_ == kTop) in_kernel_list_ = false;
        if (at_field() && dimensions_read_ == dimensions_.size())
            set(kDimensionFields, dimensions_);
        return true;
    }

    bool visit_str(const char* text, uint32_t size) {
        if (in_key_) {
            key_ = {text, size};
        } else if (at_field()) {
            if (key_ == ".name") kernel_.name = {text, size};
            if (key_ == ".symbol") kernel_.descriptor_symbol = {text, size};
        }
        return true;
    }
    bool visit_boolean(bool value) {
        if (at_field()) set(kFlagFields, value);
        return true;
    }
    bool visit_positive_integer(uint64_t value) {
        if (value > UINT32_MAX) return true;
        if (at_field()) {
            set(kCountFields, static_cast<uint32_t>(value));
            set(kFlagFields, value != 0);
        } else if (depth_ == kKernel + 1 && dimensions_read_ < dimensions_.size()) {
            dimensions_[dimensions_read_++] = value;
        }
        return true;
    }

    void finish_kernel() {
        if (!kernel_.name.empty() || !kernel_.descriptor_symbol.empty())
            kernels_.push_back(kernel_);
        kernel_ = {};
        in_kernel_ = false;
    }

private:
    // How many maps and arrays are open.
    static constexpr unsigned kTop = 1, kList = 2, kKernel = 3, kDeepest = 64;
    static constexpr size_t kNotDimensions = SIZE_MAX;

    bool descend() { return ++depth_ <= kDeepest; }
    bool at_field() const { return depth_ == kKernel && in_kernel_; }

    template <typename Value, size_t Count>
    void set(const MetadataField<Value> (&fields)[Count], const Value& value) {
        for (const auto& field : fields) {
            if (field.key == key_) kernel_.needs.*field.member = value;
        }
    }

    std::vector<KernelMetadata>& kernels_;
    KernelMetadata kernel_;
    std::string_view key_;
    Dimensions dimensions_{};
    size_t dimensions_read_ = kNotDimensions;
    unsigned depth_ = 0;
    bool in_key_ = false, in_kernel_list_ = false, in_kernel_ = false;
};

}  // namespace

bool parse_kernel_metadata(Bytes note, std::vector<KernelMetadata>& kernels) {
    MetadataVisitor visitor(kernels);
    const std::string_view text = text_of(note);
    const bool whole = msgpack::parse(text.data(), text.size(), visitor);
    visitor.finish_kernel();
    return whole;
}

}  // namespace numatop::gpu
