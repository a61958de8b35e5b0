#pragma once

#include <optional>
#include <string>
#include <vector>

namespace numatop::gpu {

// A MessagePack value. It is taken apart only as far as it is looked into, and all the rest is
// written back byte for byte.
class MetadataNode {
public:
    // Nothing unless `packed` starts with a whole value.
    static std::optional<MetadataNode> parse(std::string_view packed);
    static MetadataNode of_text(std::string_view text);
    static MetadataNode of_number(int64_t number);
    static MetadataNode of_flag(bool flag);

    bool is_map() const;
    bool is_array() const;
    bool is_flag() const;
    std::optional<uint64_t> as_count() const;
    std::optional<std::string> as_text() const;

    // Empty for anything but an array.
    std::vector<MetadataNode*> items();

    // Those whose key is text. Empty for anything but a map.
    std::vector<std::pair<std::string, MetadataNode*>> entries();

    // Null where this is no map, or lacks the key.
    MetadataNode* find(std::string_view key);

    // This must be a map. A new key goes last.
    void set(std::string_view key, MetadataNode value);

    std::string packed() const;

private:
    explicit MetadataNode(std::string packed) : packed_(std::move(packed)) {}
    std::vector<MetadataNode>& children();

    std::string packed_;
    std::optional<std::vector<MetadataNode>> children_;  // in a map, keys and values by turns
};

}  // namespace numatop::gpu
