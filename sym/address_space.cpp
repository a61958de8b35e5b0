#include "sym/address_space.h"

#include "common/base/path_name.h"
#include "sym/elf_module.h"
#include "sym/moved_text.h"

namespace numatop::sym {
namespace {

bool is_file_backed(const os::MemoryMapping& mapping) {
    const std::string& path = mapping.path;
    // .NET maps its generated code twice, to write it and to run it.
    if (path.starts_with("/memfd:doublemapper")) return false;
    return path.starts_with('/') && !path.starts_with("//") && !path.starts_with("/dev/zero") &&
           !path.starts_with("/anon_hugepage") && !path.starts_with("/SYSV");
}

bool is_same_file(const os::MemoryMapping& a, const os::MemoryMapping& b) {
    return a.inode != 0 && b.inode != 0 ? a.inode == b.inode && a.device == b.device
                                        : a.path == b.path;
}

// What loading added to the image's link addresses, given a mapping of its code.
std::optional<uint64_t> load_bias(const ElfImage& image, const os::MemoryMapping& code) {
    const Range<FileOffset> mapped{code.offset, code.offset + code.range.size()};
    for (const Segment& segment : image.segments()) {
        // A page may hold the ends of two segments, which lie at different distances.
        if (segment.type == PT_LOAD && (segment.flags & PF_X) != 0 &&
            mapped.overlaps({segment.offset, segment.offset + segment.file_size})) {
            return raw(code.range.start) + (segment.offset - code.offset) - raw(segment.address);
        }
    }
    return std::nullopt;
}

}  // namespace

AddressSpace AddressSpace::forked(ProcessId child) const {
    AddressSpace copy = *this;
    copy.pid_ = child;
    copy.last_code_range_ = {};
    copy.jit_ = nullptr;
    copy.runtime_library_ = nullptr;
    copy.runtime_ = nullptr;
    return copy;
}

void AddressSpace::map(const os::MemoryMapping& mapping) {
    if (mapping.range.start >= mapping.range.end) return;
    last_code_range_ = {};
    const bool has_file = is_file_backed(mapping);
    (mapping.executable ? data_ : code_).erase(mapping.range);
    if (!mapping.executable && (!has_file || mapping.shared)) return data_.erase(mapping.range);
    Ranges& ranges = mapping.executable ? code_ : data_;
    const bool has_module = has_file || mapping.path == "[vdso]";
    Mapped mapped{mapping, pid_, !has_module, nullptr, mapping.executable};
    if (const auto* old =
            mapping.executable ? code_.first_ending_after(mapping.range.start) : nullptr;
        old != nullptr && old->range.overlaps(mapping.range) && !has_file) {
        mapped.covered = is_file_backed(old->value->mapping) ? old->value : old->value->covered;
    }
    ranges.assign(mapping.range, std::make_shared<Mapped>(std::move(mapped)));
    if (mapping.executable && !runtime_ && base_name(mapping.path).starts_with("libjvm.so"))
        runtime_library_ = code_.find(mapping.range.start)->value;
}

void AddressSpace::unmap(AddressRange range) {
    last_code_range_ = {};
    code_.erase(range);
    data_.erase(range);
}

void AddressSpace::map_module(AddressRange range, FileOffset offset,
                              std::shared_ptr<Module> module) {
    if (range.start >= range.end) return;
    last_code_range_ = {};
    code_.assign(range, std::make_shared<Mapped>(Mapped{
                            {.range = range, .offset = offset}, pid_, true, std::move(module)}));
}

Module* AddressSpace::module_of(Mapped& mapped) {
    if (!mapped.is_resolved) {
        const std::array pids{pid_, mapped.pid};
        mapped.module =
            store_->module_of(mapped.mapping, {pids.data(), pid_ == mapped.pid ? 1U : 2U});
        mapped.is_resolved = true;
    }
    return mapped.module.get();
}

// The copy may be anonymous, or a file of its own on hugetlbfs.
bool AddressSpace::restore_moved_text(const Ranges::Entry& code) {
    const Module* own = module_of(*code.value);
    if (own != nullptr && own->problem().empty()) return false;
    std::vector<std::shared_ptr<Mapped>> originals{code.value->covered};
    for (const auto* beside :
         {code_.last_ending_by(code.range.start), code_.first_ending_after(code.range.end),
          data_.last_ending_by(code.range.start), data_.first_ending_after(code.range.end)}) {
        if (beside != nullptr) originals.push_back(beside->value);
    }
    for (const std::shared_ptr<Mapped>& original : originals) {
        Module* module = original ? module_of(*original) : nullptr;
        ElfModule* elf = module ? module->as_elf() : nullptr;
        const auto text = elf ? moved_text_in(code.range, *elf->image(), original->mapping,
                                              store_->memory_of(pid_))
                              : std::nullopt;
        if (!text) continue;
        code_.assign(text->range,
                     std::make_shared<Mapped>(Mapped{*text, pid_, true, original->module}));
        return true;
    }
    return false;
}

bool AddressSpace::enter_code_at(VirtualAddress address) {
    const auto* entry = code_.find(address);
    if (!entry) return false;
    if (entry->value->may_be_moved_text) {
        // A child that shares the mapping must then look for itself.
        if (const auto mapped = entry->value; !restore_moved_text(*entry))
            mapped->may_be_moved_text = false;
        entry = code_.find(address);
    }
    last_code_range_ = entry->range;
    last_code_ = entry->value.get();
    if (module_of(*last_code_) != nullptr) return true;
    if (!jit_) {
        jit_ = store_->jit_module_of(pid_);
        code_.for_each(
            [&](const Ranges::Entry& code) { jit_->note_file(code.value->mapping.path); });
    }
    jit_->note_mapping(entry->range);
    return true;
}

Location AddressSpace::locate(VirtualAddress address) {
    if (!last_code_range_.contains(address) && !enter_code_at(address))
        return {nullptr, FileOffset{raw(address)}};
    const Mapped& mapped = *last_code_;
    if (!mapped.module) return {jit_.get(), FileOffset{raw(address)}};
    return {mapped.module.get(), mapped.mapping.offset + (address - mapped.mapping.range.start)};
}

Runtime* AddressSpace::runtime() {
    if (!runtime_library_) return runtime_.get();
    const auto library = std::exchange(runtime_library_, nullptr);
    Module* module = module_of(*library);
    ElfModule* elf = module ? module->as_elf() : nullptr;
    if (const auto bias = elf ? load_bias(*elf->image(), library->mapping) : std::nullopt)
        runtime_ = store_->jvm_of(pid_, *elf, *bias);
    return runtime_.get();
}

Runtime* AddressSpace::runtime_holding(Location generated) {
    if (runtime() == nullptr) return nullptr;
    if (runtime_->holds(VirtualAddress{raw(generated.offset)})) return runtime_.get();
    jit_->set_cause(runtime_->problem());
    return nullptr;
}

std::optional<AddressRange> AddressSpace::managed_heap() {
    return runtime() != nullptr ? runtime_->heap() : std::nullopt;
}

// A module's data lies right below or above its code.
AddressSpace::Mapped* AddressSpace::code_beside(const Ranges::Entry& data) const {
    const auto* below = code_.last_ending_by(data.range.start);
    const auto* above = code_.first_ending_after(data.range.start);
    const auto belongs = [&](const Ranges::Entry* code) {
        return code && is_same_file(code->value->mapping, data.value->mapping);
    };
    // Where one file is loaded twice, the order in the file tells which copy this is.
    if (belongs(below) &&
        (!belongs(above) || below->value->mapping.offset <= data.value->mapping.offset)) {
        return below->value.get();
    }
    return belongs(above) ? above->value.get() : nullptr;
}

bool AddressSpace::is_in_program(VirtualAddress address) const {
    const auto* data = data_.find(address);
    return data != nullptr ? code_beside(*data) != nullptr : code_.find(address) != nullptr;
}

std::optional<Variable> AddressSpace::variable_at(VirtualAddress address) {
    // .bss is anonymous, and follows the last page of the file's data.
    const auto* within = data_.find(address);
    const auto* data = within ? within : data_.last_ending_by(address);
    const auto* in_code = within ? nullptr : code_.find(address);  // constants, with some linkers
    Mapped* code = in_code ? in_code->value.get() : data ? code_beside(*data) : nullptr;
    Module* module = code ? module_of(*code) : nullptr;
    ElfModule* elf = module ? module->as_elf() : nullptr;
    const auto bias = elf ? load_bias(*elf->image(), code->mapping) : std::nullopt;
    if (!bias) return std::nullopt;

    const LinkAddress link{raw(address) - *bias};
    if (const auto offset = elf->image()->file_offset_of(link); offset && !in_code) {
        const os::MemoryMapping& mapping = data->value->mapping;
        if (!within || *offset != mapping.offset + (address - mapping.range.start)) return {};
    } else if (!offset && !elf->image()->loads(link)) {
        return std::nullopt;
    }
    auto symbol = elf->variable_at(link);
    if (!symbol) return std::nullopt;
    const VirtualAddress start{raw(symbol->start) + *bias};
    return Variable{std::move(symbol->name), {start, start + symbol->size}, module, symbol->start};
}

}  // namespace numatop::sym
