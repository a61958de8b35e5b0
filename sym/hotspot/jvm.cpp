#include "sym/hotspot/jvm.h"

#include "common/os/process_memory.h"
#include "sym/exports.h"
#include "sym/hotspot/frame_walker.h"

namespace numatop::sym::hotspot {
namespace {

constexpr Time kHeapLookInterval = std::chrono::milliseconds(100);
constexpr int kMaxHeapLooks = 50;

class Jvm final : public Runtime {
public:
    // With a `problem`, nothing is read.
    Jvm(ReadMemory read, FindExport find_export, std::shared_ptr<JavaNames> names,
        std::string problem = {})
        : memory_(std::move(read)),
          find_export_(std::move(find_export)),
          names_(std::move(names)),
          problem_(std::move(problem)) {}

    bool holds(VirtualAddress pc) override {
        // Generated code has run, so a failure is not for having come too early.
        if (!walker_ && problem_.empty()) problem_ = load();
        return walker_ && walker_->holds(pc);
    }

    Location innermost_at(VirtualAddress pc, Time time) override {
        memory_.start_question();
        return walker_->innermost_at(pc, time);
    }

    std::optional<Frame> cross(const StackSample& sample, Frame frame,
                               std::vector<Location>& frames) override {
        memory_.start_question();
        return walker_->cross(sample, frame, frames);
    }

    std::optional<AddressRange> heap() override {
        if (heap_ || !problem_.empty() || heap_looks_ == kMaxHeapLooks ||
            monotonic_now() < next_heap_look_) {
            return heap_;
        }
        ++heap_looks_;
        next_heap_look_ = monotonic_now() + kHeapLookInterval;
        if (!walker_ && !load().empty()) return std::nullopt;
        memory_.start_question();
        const VirtualAddress region = memory_.get(layout_.heap.instance) + layout_.heap.reserved,
                             start = memory_.get(region + layout_.heap.start),
                             end = start + 8 * memory_.get<uint64_t>(region + layout_.heap.words);
        if (raw(start) != 0 && start < end) heap_ = {start, end};
        return heap_;
    }

    const std::string& problem() const override { return problem_; }

private:
    // Yields why it failed.
    std::string load() {
        memory_.start_question();
        const auto layout = read_layout(memory_, find_export_);
        if (memory_.is_gone()) return "its JVM had exited before it could be read";
        if (memory_.is_refused()) return "reading its JVM needs root or CAP_SYS_PTRACE";
        if (!layout) return layout.error().message;
        layout_ = *layout;
        walker_.emplace(memory_, layout_, *names_);
        return {};
    }

    Memory memory_;
    FindExport find_export_;
    std::shared_ptr<JavaNames> names_;
    std::string problem_;
    Layout layout_;
    std::optional<FrameWalker> walker_;
    std::optional<AddressRange> heap_;
    Time next_heap_look_{};
    int heap_looks_ = 0;
};

}  // namespace

std::shared_ptr<Runtime> open_jvm(ReadMemory read, FindExport find_export,
                                  std::shared_ptr<JavaNames> names) {
    return std::make_shared<Jvm>(std::move(read), std::move(find_export), std::move(names));
}

std::shared_ptr<Runtime> open_jvm(ProcessId pid, ElfImage::Ptr library, uint64_t bias,
                                  std::shared_ptr<JavaNames> names) {
    const bool is_x86_64 = library->machine() == EM_X86_64 && library->is_64_bit();
    return std::make_shared<Jvm>(
        std::bind_front(os::read_process_memory, pid),
        [library = std::move(library), bias](std::string_view name) {
            const auto entry = find_export(library, name);
            return entry ? std::optional(VirtualAddress{raw(entry->address) + bias}) : std::nullopt;
        },
        std::move(names), is_x86_64 ? "" : "numatop reads a JVM only on x86-64");
}

}  // namespace numatop::sym::hotspot
