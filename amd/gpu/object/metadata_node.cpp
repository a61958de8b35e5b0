#include "amd/gpu/object/metadata_node.h"

#define MSGPACK_NO_BOOST
#include <msgpack/null_visitor.hpp>
#include <msgpack/pack.hpp>
#include <msgpack/sbuffer.hpp>
#include <msgpack/unpack.hpp>

namespace numatop::gpu {
namespace {

// Tells what a value starts with, and stops the parser where a map or array has its first child.
struct FirstToken : msgpack::null_visitor {
    explicit FirstToken(std::string_view packed) {
        msgpack::parse(packed.data(), packed.size(), *this);
    }
    bool start_map(uint32_t /*size*/) { return !(is_map = true); }
    bool start_array(uint32_t /*size*/) { return !(is_array = true); }
    bool visit_boolean(bool /*value*/) { return is_flag = true; }
    bool visit_positive_integer(uint64_t value) { return (count = value).has_value(); }
    bool visit_str(const char* start, uint32_t size) {
        text.emplace(start, size);
        return true;
    }

    bool is_map = false, is_array = false, is_flag = false;
    std::optional<uint64_t> count;
    std::optional<std::string_view> text;
};

struct DepthLimit : msgpack::null_visitor {
    static constexpr int kDeepest = 64;
    bool start_map(uint32_t /*size*/) { return ++depth <= kDeepest; }
    bool start_array(uint32_t /*size*/) { return ++depth <= kDeepest; }
    bool end_map() { return depth-- > 0; }
    bool end_array() { return depth-- > 0; }
    int depth = 0;
};

// The bytes before a map's or an array's children: its tag, and a 16- or 32-bit count if any.
size_t container_header_size(uint8_t tag) {
    constexpr uint8_t kArray16 = 0xdc;
    return tag < kArray16 ? 1 : tag % 2 == 0 ? 3 : 5;
}

template <typename Write>
std::string pack_with(Write write) {
    msgpack::sbuffer buffer(64);
    msgpack::packer packer(buffer);
    write(packer);
    return {buffer.data(), buffer.size()};
}

}  // namespace

std::optional<MetadataNode> MetadataNode::parse(std::string_view packed) {
    DepthLimit visitor;
    size_t size = 0;
    if (!msgpack::parse(packed.data(), packed.size(), size, visitor)) return std::nullopt;
    return MetadataNode(std::string(packed.substr(0, size)));
}

MetadataNode MetadataNode::of_text(std::string_view text) {
    return MetadataNode(pack_with(
        [&](auto& out) { out.pack_str(text.size()).pack_str_body(text.data(), text.size()); }));
}

MetadataNode MetadataNode::of_number(int64_t number) {
    return MetadataNode(pack_with([&](auto& out) { out.pack_int64(number); }));
}

MetadataNode MetadataNode::of_flag(bool flag) {
    return MetadataNode(pack_with([&](auto& out) { flag ? out.pack_true() : out.pack_false(); }));
}

bool MetadataNode::is_map() const {
    return FirstToken(packed_).is_map;
}

bool MetadataNode::is_array() const {
    return FirstToken(packed_).is_array;
}

bool MetadataNode::is_flag() const {
    return FirstToken(packed_).is_flag;
}

std::optional<uint64_t> MetadataNode::as_count() const {
    return FirstToken(packed_).count;
}

std::optional<std::string> MetadataNode::as_text() const {
    const auto text = FirstToken(packed_).text;
    return text ? std::optional(std::string(*text)) : std::nullopt;
}

std::vector<MetadataNode>& MetadataNode::children() {
    if (children_) return *children_;
    children_.emplace();
    auto rest = std::string_view(packed_).substr(container_header_size(packed_[0]));
    while (auto child = parse(rest)) {
        rest.remove_prefix(child->packed_.size());
        children_->push_back(*std::move(child));
    }
    return *children_;
}

std::vector<MetadataNode*> MetadataNode::items() {
    std::vector<MetadataNode*> items;
    if (!is_array()) return items;
    for (MetadataNode& child : children()) items.push_back(&child);
    return items;
}

std::vector<std::pair<std::string, MetadataNode*>> MetadataNode::entries() {
    std::vector<std::pair<std::string, MetadataNode*>> entries;
    if (!is_map()) return entries;
    std::vector<MetadataNode>& pairs = children();
    for (size_t index = 0; index + 1 < pairs.size(); index += 2) {
        if (auto key = pairs[index].as_text()) entries.emplace_back(*key, &pairs[index + 1]);
    }
    return entries;
}

MetadataNode* MetadataNode::find(std::string_view key) {
    if (!is_map()) return nullptr;
    std::vector<MetadataNode>& pairs = children();
    for (size_t index = 0; index + 1 < pairs.size(); index += 2) {
        if (FirstToken(pairs[index].packed_).text == key) return &pairs[index + 1];
    }
    return nullptr;
}

void MetadataNode::set(std::string_view key, MetadataNode value) {
    if (MetadataNode* existing = find(key)) {
        *existing = std::move(value);
        return;
    }
    children().push_back(of_text(key));
    children().push_back(std::move(value));
}

std::string MetadataNode::packed() const {
    if (!children_) return packed_;
    const size_t count = children_->size();
    std::string packed =
        pack_with([&](auto& out) { is_map() ? out.pack_map(count / 2) : out.pack_array(count); });
    for (const MetadataNode& child : *children_) packed += child.packed();
    return packed;
}

}  // namespace numatop::gpu
