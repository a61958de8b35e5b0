#include "profile/engine/object_finder.h"

#include "common/base/hash.h"
#include "common/base/mix.h"
#include "profile/engine/allocators.h"
#include "profile/snapshot/call_site.h"
#include "profile/snapshot/objects.h"

namespace numatop {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostHints = 64, kMostPendingBlocks = 256;
// A review may load symbols, which only a busy process is worth unless its chains are wanted.
constexpr uint32_t kSamplesForReview = 8, kSamplesForReviewOfAny = 200;
// Reviews of one process come ever more seldom, until it is sampled somewhere new. All of them
// together take one part of the time in so many, and may run ahead for a while.
constexpr Time kShortestReviewRest = 100ms, kLongestReviewRest = 8s, kMostSavedReviewRest = 10s;
constexpr int kTimeForEachReviewed = 300;
// A younger process tends to end soon, and the lookup of its pages cannot wait for a review.
constexpr Time kLeastAgeForReview = 200ms;

// The same for a chain in every interval, as its id is not.
uint64_t serial_of_chain(StackTable& stacks, StackId chain) {
    uint64_t serial = 0;
    for (const FrameId frame : stacks.frames_of(chain)) {
        const auto [module, offset] = stacks[frame].location;
        serial = mix(serial, mix(module != nullptr ? module->serial() : 0, raw(offset)));
    }
    return serial;
}

// An interpreter has one chain for all the lines of its program.
bool has_own_code(StackTable& stacks, StackId chain) {
    return std::ranges::any_of(stacks.frames_of(chain), [&](FrameId frame) {
        const sym::Module* module = stacks[frame].location.module;
        return module != nullptr && !is_runtime_library(module->path());
    });
}

ObjectIndex list_object(Activity& activity, uint64_t serial, auto describe) {
    const auto [it, is_new] = activity.object_positions.try_emplace(
        serial, static_cast<ObjectIndex>(activity.objects.size()));
    if (is_new) {
        activity.objects.push_back(describe());
        activity.objects.back().serial = serial;
    }
    return it->second;
}

void charge_block(Access& access, const Block& block) {
    Activity& activity = *access.process->activity;
    access.key.object = list_object(activity, block.object, [&] {
        return Region{
            .name = "[anon]",
            .predates_attach = block.predates_attach,
            .object = ObjectFacts{.origin = block.origin,
                                  .may_be_reused = block.evidence == Block::Evidence::pooled}};
    });
    Region& object = activity.objects[raw(access.key.object)];
    if (block.range.size() >= object.range.size()) object.range = block.range;
    access.slice = slice_within(block.range, access.address);
}

// Its first touches are forgotten when the memory is mapped again.
void keep_first_touches(TrackedProcess& process, const Block* block) {
    if (block == nullptr || !process.activity) return;
    const auto row = process.activity->object_positions.find(block->object);
    if (row == process.activity->object_positions.end()) return;
    std::vector<FirstTouch>& touches = process.activity->objects[raw(row->second)].first_touches;
    if (touches.empty()) touches = process.first_touches.within(block->range, block->since);
}

// Whether the address was computed from this pointer, and is too far from it for a small object.
// Where the instruction does not say, it is so if no other register points into that memory.
bool is_reached_from(VirtualAddress pointer, VirtualAddress address, VirtualAddress array,
                     AddressRange memory, std::span<const uint64_t> registers) {
    constexpr uint64_t kLeastDistance = 64 << 10;
    if (address < pointer + kLeastDistance) return false;
    if (array != VirtualAddress{}) return array == pointer;
    return std::ranges::none_of(registers, [&](uint64_t word) {
        const VirtualAddress other{word};
        return other != pointer && memory.contains(other) && other <= address + kLeastDistance;
    });
}

void charge_group(Access& access, uint64_t serial, std::string_view name,
                  const ObjectFacts& facts) {
    access.key.object = list_object(*access.process->activity, serial, [&] {
        return Region{.name = std::string(name), .object = facts};
    });
}

void charge_role(Access& access, std::string_view name) {
    charge_group(access, stable_hash(bytes_of(name)), name, {.named_by = Naming::role});
}

}  // namespace

void ObjectFinder::on_allocation(TrackedProcess& process, const perf::Sample& call,
                                 const Allocation& allocation) {
    using Call = Allocation::Call;
    TrackedObjects& objects = process.objects;
    AddressRange memory = allocation.range;
    if (allocation.call == Call::brk) {
        const auto* heap = process.mappings->regions().last_ending_by(memory.end);
        if (heap == nullptr || heap->value->kind != RegionKind::heap) return;
        memory.start = heap->range.end;
        if (memory.size() < kLargestSmallBlock / 2) return;
    }
    Quality uncounted;
    perf::Sample in_user = call;
    in_user.mode = perf::CpuMode::user;
    const auto user = user_state_of(call, architecture_);
    if (!user) return;
    const StackId chain = chains_.read(*process.mappings, in_user, {}, user->pc, true, uncounted);
    chains_.take_stack_top();
    const Asker asker = asker_of(chains_.stacks(), chain);
    has_seen_tcmalloc_ |= asker == Asker::tcmalloc;
    // What glibc adds to its heap is for any request that comes.
    if (allocation.call == Call::brk && asker != Asker::tcmalloc) return;
    std::optional<Block> block = block_for_request(asker, memory, call);
    if (block) {
        block->origin = chain;
        block->object = has_own_code(chains_.stacks(), chain)
                            ? serial_of_chain(chains_.stacks(), chain)
                            : mix(raw(memory.start), memory.size());
    }
    if (allocation.call == Call::mmap) {
        if (objects.pending.size() >= kMostPendingBlocks) objects.pending.clear();
        objects.pending[call.tid] = {memory, block};
        return;
    }
    if (const Block* moved = objects.blocks.find(allocation.moved_from)) {
        keep_first_touches(process, moved);
        objects.blocks.remove(moved->range);
    }
    objects.blocks.remove(memory);
    if (block) objects.blocks.add(*block);
}

void ObjectFinder::on_mmap(TrackedProcess& process, const perf::Mmap& mmap) const {
    TrackedObjects& objects = process.objects;
    const os::MemoryMapping& mapping = mmap.mapping;
    const auto pending = objects.pending.extract(mmap.tid);
    if (contents_of(mapping) != kAnonymous || !mapping.writable) {
        objects.blocks.remove(mapping.range);
    } else if (pending && mapping.range.contains(pending.mapped().memory)) {
        const auto& [memory, block] = pending.mapped();
        keep_first_touches(process, objects.blocks.find(memory.end - 1));
        objects.blocks.remove(memory);
        if (block) objects.blocks.add(*block);
    } else if (mapping.path != "[heap]") {
        const auto freed = objects.blocks.note_mapping(mapping.range, mmap.time <= missed_until_);
        if (!freed) return;
        keep_first_touches(process, &*freed);
        process.first_touches.forget(freed->range);
    }
}

void ObjectFinder::place(Access& access, const perf::Sample& sample,
                         const MappingTracker::Entry& entry, VirtualAddress array) {
    TrackedProcess& process = *access.process;
    if (probe_ == nullptr || !is_nameless(process.activity->regions[raw(access.key.region)]))
        return;
    TrackedObjects& objects = process.objects;
    const VirtualAddress address = access.address;
    // The runtime's own pointers to its heap are no names.
    if (objects.managed_heap.contains(address)) return;
    if (objects.blocks.find(address) == nullptr) {
        ReviewHints& hints = objects.hints;
        if (hints.unexplained.size() < kMostHints)
            hints.unexplained.insert(
                std::max(entry.range.start, address - raw(address) % kArenaBytes));
        for (const uint64_t word : sample.registers.values) {
            const VirtualAddress value{word};
            if (value > address || value < entry.range.start - kSmallestPage) continue;
            if (word % kSmallestPage == kChunkHeaderBytes && hints.chunks.size() < kMostHints)
                hints.chunks.insert(value);
            if (objects.blocks.is_static_pointer(value) &&
                is_reached_from(value, address, array, entry.range, sample.registers.values)) {
                objects.blocks.reach(value, address, *process.mappings);
            }
        }
    }
    const Block* block = objects.blocks.find(address);
    if (block != nullptr && block->since <= access.time) charge_block(access, *block);

    const uint64_t place = block != nullptr ? block->object : entry.value->serial;
    if (objects.sampled.size() < kMostPendingBlocks && objects.sampled.insert(place).second)
        objects.rest = kShortestReviewRest;
    const uint32_t enough = sample.stack.empty() ? kSamplesForReviewOfAny : kSamplesForReview;
    const Time earliest =
        std::max(process.started_at + kLeastAgeForReview, objects.reviewed_at + objects.rest);
    if (++objects.samples >= enough && access.time >= earliest) due_.insert(process.key);
}

bool ObjectFinder::review(TrackedProcess& process) {
    TrackedObjects& objects = process.objects;
    const Time now = probe_->now();
    if (objects.review || process.ended_at || process.leader_exited || now < paid_until_)
        return false;
    objects.review = review_memory(*probe_, ThreadId{raw(process.key.pid)}, *process.mappings,
                                   objects.blocks, std::exchange(objects.hints, {}));
    objects.reviewed_at = objects.review->ended;
    objects.rest = std::min(2 * objects.rest, kLongestReviewRest);
    objects.samples = 0;
    objects.managed_heap = process.mappings->space().managed_heap().value_or(AddressRange{});
    paid_until_ = std::max(paid_until_, now - kMostSavedReviewRest) +
                  kTimeForEachReviewed * objects.review->cost;
    return true;
}

void ObjectFinder::catch_up(TrackedProcess& process, Time time) {
    TrackedObjects& objects = process.objects;
    if (!objects.review || objects.review->ended > time) return;
    if (!process.ended_at)
        objects.blocks.apply(*objects.review, *process.mappings, process.complete_since);
    objects.review.reset();
}

void settle_object(Access& access) {
    TrackedProcess& process = *access.process;
    TallyKey& key = access.key;
    const Region* region =
        key.region != kNoRegion ? &process.activity->regions[raw(key.region)] : nullptr;
    if (region == nullptr || !is_nameless(*region)) {
        key.object = kNoObject;
        access.slice.reset();
    }
    if (region == nullptr || key.object != kNoObject) return;
    access.slice = slice_within(region->range, access.address);
    if (!is_nameless(*region)) return;

    const Block* block = process.objects.blocks.find(access.address);
    if (process.objects.managed_heap.contains(access.address)) {
        charge_role(access, kJavaHeap);
    } else if (block != nullptr && block->since <= access.time) {
        charge_block(access, *block);
    } else if (const auto toucher = process.first_touches.toucher_of(access.address, access.time)) {
        charge_group(access, mix(raw(*toucher)), region->name,
                     {.named_by = Naming::first_touch, .origin = toucher});
    } else if (process.objects.blocks.is_in_arena(access.address)) {
        charge_role(access, "[malloc arena]");
    }
}

}  // namespace numatop
