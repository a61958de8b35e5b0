#include "sym/hotspot/inlining.h"

#include <algorithm>

#include "sym/hotspot/compressed.h"

namespace numatop::sym::hotspot {
namespace {

constexpr size_t kMaxInliningDepth = 256;
constexpr uint64_t kScopeHeadBytes = 15;
constexpr uint32_t kNoBytecodeIndex = UINT32_MAX;

void append_innermost_first(std::span<const Scope> chain, std::vector<Location>& frames) {
    for (size_t level = chain.size(); level-- > 0;) frames.push_back(chain[level].location);
}

}  // namespace

// A scope starts with its caller's scope, its method's number from 1, and its bytecode index + 1.
std::vector<Scope> Inlining::read_chain(const Blob& blob, uint32_t scope) {
    std::vector<Scope> chain;
    if (scope == 0) chain.push_back({blob.method, kNoBytecodeIndex});
    while (scope != 0) {
        if (!blob.scopes.contains(blob.scopes.start + scope) || chain.size() == kMaxInliningDepth)
            return {};
        const auto head = memory_.some_bytes(blob.scopes.start + scope, kScopeHeadBytes);
        ByteCursor in(head);
        scope = read_unsigned5(in, layout_.excluded_bytes());
        const uint32_t number = read_unsigned5(in, layout_.excluded_bytes());
        const uint32_t index = read_unsigned5(in, layout_.excluded_bytes());
        if (!in.ok() || number == 0 || number > blob.metadata.size() / 8) return {};
        chain.push_back({memory_.get(blob.metadata.start + uint64_t{8} * (number - 1)),
                         std::max(index, 1U) - 1});
    }
    if (chain.back().method != blob.method) return {};
    std::ranges::reverse(chain);
    for (Scope& level : chain) {
        const Method* method = methods_.find_present(level.method);
        if (method == nullptr) return {};
        level.location = method->at(level.bytecode_index);
    }
    return chain;
}

const std::vector<Scope>& Inlining::chain_of(Blob& blob, uint32_t scope) {
    std::vector<Scope>& chain = blob.scope_chains[scope];
    if (chain.empty() && !blob.is_dropped) {
        unloading_.look();
        chain = read_chain(blob, scope);
        if (!code_cache_.is_present(blob) && blob.is_dropped) chain.clear();
        code_cache_.charge((chain.size() + 2) * sizeof(Scope));
    }
    return chain;
}

bool Inlining::add_recorded(Blob& blob, const Record& record, std::vector<Location>& frames) {
    const std::vector<Scope>& chain = chain_of(blob, record.scope);
    append_innermost_first(chain, frames);
    return !chain.empty();
}

bool Inlining::add_between_records(Blob& blob, VirtualAddress pc, std::vector<Location>& frames) {
    if (!blob.nearest && !blob.is_dropped && !blob.record_list.empty()) {
        if (const auto code = memory_.object(blob.code.start, blob.code.size())) {
            blob.nearest.emplace(code->bytes, blob.record_list);
            code_cache_.charge(blob.nearest->memory_bytes());
        }
    }
    auto scopes =
        blob.nearest ? blob.nearest->around(pc - blob.code.start) : NearestRecords::Scopes{};
    // The line is that of the record ahead or, on the way out, of the one behind.
    if (scopes.after == 0) std::swap(scopes.before, scopes.after);
    const std::vector<Scope> other = chain_of(blob, scopes.before);
    const std::vector<Scope>& chain = chain_of(blob, scopes.after);
    if (chain.empty()) return false;
    size_t agreed = 1;
    while (agreed < std::min(chain.size(), other.size()) &&
           chain[agreed - 1].bytecode_index == other[agreed - 1].bytecode_index &&
           chain[agreed].method == other[agreed].method) {
        ++agreed;
    }
    append_innermost_first(std::span(chain).first(agreed), frames);
    return true;
}

}  // namespace numatop::sym::hotspot
